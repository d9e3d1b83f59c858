"""One timed run, real or simulated. A real one is this module, started afresh under mpiexec."""

from __future__ import annotations

import dataclasses
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpisearch.cluster.crew import crew, relax_garbage_collector
from mpisearch.cluster.launch import launch_command, launch_environment
from mpisearch.cluster.master import Master
from mpisearch.cluster.simulator import Costs, VirtualTransport
from mpisearch.cluster.tables import room_for_table, table_size
from mpisearch.errors import ClusterError, InputError
from mpisearch.experiments.bench import TINY_JOB_NODES, MasterSpeed, measure_master
from mpisearch.experiments.workload import Workload
from mpisearch.formats.measurements import Measurement
from mpisearch.games.board import Board
from mpisearch.games.connect import rules
from mpisearch.games.position import Position
from mpisearch.kernel.engines import ExactEngine
from mpisearch.schedule.speculative import Speculative
from mpisearch.schedule.study import Study
from mpisearch.solver import Solver

MARK = "mpisearch-trial "  # a launcher may add lines of its own
CALIBRATION_JOB_NODES = 20_000


@dataclass(frozen=True)
class Trial:
    workload: Workload
    memory: int | None = None
    dedicated_master: bool = False
    share_bounds: bool = True

    def launch(self, ranks: int, hostfile: Path | None) -> Measurement:
        return Measurement(**_launch(dataclasses.asdict(self), ranks, hostfile))

    def run_here(self, ranks: int) -> Measurement:
        load = self.workload
        with Solver(
            memory=self.memory,
            dedicated_master=self.dedicated_master,
            share_bounds=self.share_bounds,
        ) as solver:
            if load.is_batch:
                answers = solver.solve_many(
                    load.lines(ranks), board=load.board, weak=load.weak, zero_based=load.zero_based
                )
                score = sum(answer.score for answer in answers)
            else:
                position = Position.from_moves(load.moves, load.board, zero_based=load.zero_based)
                score = solver.solve(position, weak=load.weak).score
            assert crew.current is not None
            return self._measure(crew.current.master, ranks, score, simulated=False)

    def simulate(self, workers: int, workers_per_host: int | None, costs: Costs) -> Measurement:
        load, engine = self.workload, ExactEngine(self.workload.board)
        hosts = -(-workers // (workers_per_host or workers))
        room = room_for_table(1)
        share = room._replace(
            size=room.size // hosts, place=f"each of {hosts} shares of {room.place}"
        )
        transport = VirtualTransport(
            engine,
            costs,
            workers=workers,
            hosts=hosts,
            table_bytes=table_size(engine, self.memory, share),
            share_bounds=self.share_bounds,
        )
        master, game = Master(transport), rules(load.board)
        master.wait_until_ready()
        state = game.parse(load.moves, zero_based=load.zero_based)
        study = Study(game, state, weak=load.weak, analyze=False, line_length=1)
        policy = Speculative(affinity=hosts > 1 and self.share_bounds)
        study.start(policy)
        for _ in master.drive(master.new_run(policy)):
            pass
        master.drain()
        transport.close()
        return self._measure(master, workers, study.bounds()[0], simulated=True)

    def _measure(self, master: Master, ranks: int, score: int, *, simulated: bool) -> Measurement:
        run, seats = master.latest_run, master.seats
        assert run is not None
        crowds = Counter(seat.host for seat in seats)
        return Measurement(
            workload=str(self.workload),
            scaling="weak" if self.workload.lines_per_rank else "strong",
            variant=", ".join(
                ["dedicated master"] * self.dedicated_master
                + ["no sharing"] * (not self.share_bounds)
            ),
            simulated=simulated,
            ranks=ranks,
            workers=len(seats),
            tables=len({seat.table for seat in seats}),
            oversubscribed=any(crowds[seat.host] > seat.cores for seat in seats),
            score=score,
            seconds=run.seconds,
            nodes=run.nodes,
            jobs=sum(load.jobs for load in run.loads),
            busy_seconds=sum(load.busy_seconds for load in run.loads),
            master_seconds=run.master_seconds,
        )


def calibrate(sequential: Measurement, hostfile: Path | None) -> Costs:
    """The costs on this machine, from real runs: sequential, flooded, and with one worker."""
    flooded = MasterSpeed(**_launch({"job_nodes": TINY_JOB_NODES}, 3, hostfile))
    paired = MasterSpeed(**_launch({"job_nodes": CALIBRATION_JOB_NODES}, 2, hostfile))
    return Costs(
        sequential.seconds / max(sequential.nodes, 1), flooded.cost, max(paired.latency, 0.0)
    )


def _launch(request: dict[str, Any], ranks: int, hostfile: Path | None) -> Any:
    arguments = ["-m", __name__, str(ranks), json.dumps(request)]
    lone = ranks == 1 and hostfile is None
    command = [sys.executable, *arguments] if lone else launch_command(ranks, arguments, hostfile)
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=launch_environment(), text=True, **pipes) as job:
        try:
            output, _ = job.communicate()
        finally:
            job.terminate()
    for line in output.splitlines():
        if line.startswith(MARK):
            reply = json.loads(line.removeprefix(MARK))
            if "input_error" in reply:
                raise InputError(reply["input_error"])
            return reply
    raise ClusterError(f"the run on {ranks} ranks failed with status {job.returncode}")


def _main(words: Sequence[str]) -> None:
    relax_garbage_collector()
    ranks, request = int(words[0]), json.loads(words[1])
    try:
        if "job_nodes" in request:
            reply = measure_master(**request)._asdict()
        else:
            load = request.pop("workload")
            workload = Workload(**load | {"board": Board(**load["board"])})
            reply = dataclasses.asdict(Trial(workload, **request).run_here(ranks))
    except InputError as error:
        reply = {"input_error": str(error)}
    except ClusterError as error:
        sys.exit(f"mpisearch: {error}")
    except KeyboardInterrupt:
        return
    print(MARK + json.dumps(reply), flush=True)


if __name__ == "__main__":
    _main(sys.argv[1:])
