"""One timed run, real or simulated. A real one is this module, started afresh under mpiexec."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpisearch.cluster.crew import crew, relax_garbage_collector
from mpisearch.cluster.host_table import room_for_table, table_size
from mpisearch.cluster.launch import launch_command, launch_environment
from mpisearch.cluster.master import Master
from mpisearch.cluster.protocol import MESSAGES
from mpisearch.cluster.transports.simulator import Costs, VirtualTransport
from mpisearch.errors import ClusterError, InputError
from mpisearch.experiments.bench import TINY_JOB_NODES, MasterSpeed, measure_master
from mpisearch.experiments.workload import Workload
from mpisearch.formats.measurements import Measurement
from mpisearch.games.board import Board
from mpisearch.games.position import Position, stones_of
from mpisearch.kernel.engines import Engine
from mpisearch.results import Answer
from mpisearch.runs import batch as many
from mpisearch.runs import solve as exact
from mpisearch.runs.best import Limits, MoveSearch
from mpisearch.runs.runner import Runner
from mpisearch.runs.settings import Settings
from mpisearch.schedule.queries.classic import SEQUENTIAL, SPLIT_DEPTH

MARK = "mpisearch-trial "  # a launcher may add lines of its own
CALIBRATION_JOB_NODES = 20_000


class _SimulatedRunner(Runner):
    """For one search, on virtual workers."""

    master: Master

    def __init__(self, settings: Settings, costs: Costs, workers: int, hosts: int) -> None:
        super().__init__(settings)
        self._costs, self._workers, self._hosts = costs, workers, hosts

    @contextlib.contextmanager
    def session(self, engine: Engine) -> Iterator[Master]:
        room, hosts = room_for_table(1), self._hosts
        place = f"each of {hosts} shares of {room.place}"
        share = room._replace(size=room.size // hosts, place=place)
        transport = VirtualTransport(
            engine,
            self._costs,
            workers=self._workers,
            hosts=hosts,
            table_bytes=table_size(engine, self.settings.memory, share),
            share_bounds=self.settings.share_bounds,
        )
        self.master = Master(transport)
        self.master.wait_until_ready()
        yield self.master
        transport.close(0)


@dataclass(frozen=True)
class Trial:
    workload: Workload
    settings: Settings

    def launch(self, ranks: int, hostfile: Path | None) -> Measurement:
        return Measurement(**_launch(dataclasses.asdict(self), ranks, hostfile))

    def run_here(self, ranks: int) -> Measurement:
        with Runner(self.settings) as runner:
            score = self._search(runner, ranks)
            assert crew.current is not None
            return self._measure(crew.current.master, ranks, score, simulated=False)

    def simulate(self, workers: int, workers_per_host: int | None, costs: Costs) -> Measurement:
        hosts = -(-workers // (workers_per_host or workers))
        runner = _SimulatedRunner(self.settings, costs, workers, hosts)
        score = self._search(runner, workers)
        return self._measure(runner.master, workers, score, simulated=True)

    def _search(self, runner: Runner, ranks: int) -> int:
        load = self.workload
        if load.is_batch:
            items = [
                line if isinstance(line, str) else stones_of(line) for line in load.lines(ranks)
            ]
            answers = many.solve_many(
                runner, load.board, items, weak=load.weak, zero_based=load.zero_based
            )
            return sum(answer.score for answer in answers if isinstance(answer, Answer))
        position = Position.from_moves(load.moves, load.board, zero_based=load.zero_based)
        if load.depth is None:
            return exact.solve(runner, position, load.weak).score
        search = MoveSearch(runner, position, Limits(load.depth), None, None)
        return search.choose(use_book=False).value

    def _variant(self) -> str:
        settings = self.settings
        splits = settings.is_classic and settings.algorithm not in SEQUENTIAL
        notes = {
            settings.algorithm: settings.is_classic,
            f"split depth {settings.split_depth}": splits and settings.split_depth != SPLIT_DEPTH,
            settings.transport: settings.transport != MESSAGES,
            "dedicated master": settings.dedicated_master,
            "no sharing": not settings.share_bounds,
        }
        return ", ".join(note for note, applies in notes.items() if applies)

    def _measure(self, master: Master, ranks: int, score: int, *, simulated: bool) -> Measurement:
        run, workers = master.latest_run, master.workers
        assert run is not None
        crowds = Counter(info.host for info in workers)
        return Measurement(
            workload=str(self.workload),
            scaling="weak" if self.workload.lines_per_rank else "strong",
            variant=self._variant(),
            simulated=simulated,
            ranks=ranks,
            workers=len(workers),
            tables=len({info.table for info in workers}),
            oversubscribed=any(crowds[info.host] > info.cores for info in workers),
            score=score,
            seconds=run.seconds,
            nodes=run.nodes,
            jobs=sum(load.jobs for load in run.loads),
            busy_seconds=sum(load.busy_seconds for load in run.loads),
            busiest_seconds=max(load.busy_seconds for load in run.loads),
            master_seconds=run.master_seconds,
        )


def calibrate(hostfile: Path | None) -> Costs:
    """The master's and a message's costs here, from real runs. A node's is left at 0."""
    flooded = MasterSpeed(**_launch({"job_nodes": TINY_JOB_NODES}, 3, hostfile))
    paired = MasterSpeed(**_launch({"job_nodes": CALIBRATION_JOB_NODES}, 2, hostfile))
    return Costs(0.0, flooded.cost, flooded.notice_seconds, max(paired.latency, 0.0))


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
            load = request["workload"]
            workload = Workload(**load | {"board": Board(**load["board"])})
            reply = dataclasses.asdict(
                Trial(workload, Settings(**request["settings"])).run_here(ranks)
            )
    except InputError as error:
        reply = {"input_error": str(error)}
    except ClusterError as error:
        sys.exit(f"mpisearch: {error}")
    except KeyboardInterrupt:
        return
    print(MARK + json.dumps(reply), flush=True)


if __name__ == "__main__":
    _main(sys.argv[1:])
