"""One timed run, real or simulated. A real one is this module, started afresh under mpiexec."""

from __future__ import annotations

import dataclasses
import gc
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpisearch.cluster.layout import Layout
from mpisearch.cluster.pool import RankPool
from mpisearch.cluster.protocol import MESSAGES
from mpisearch.cluster.run import Run
from mpisearch.cluster.start import world
from mpisearch.cluster.start.launch import launch_command, launch_environment
from mpisearch.cluster.transports.simulator import Costs, simulated_cluster
from mpisearch.errors import ClusterError, InputError, describe_failure
from mpisearch.experiments import machine
from mpisearch.experiments.bench import TINY_JOB_NODES, MasterSpeed, measure_master
from mpisearch.experiments.workload import Workload
from mpisearch.formats.measurements import PROCESSOR_SEPARATOR, STRONG, WEAK, Measurement
from mpisearch.games.board import Board
from mpisearch.results import Answer
from mpisearch.runs.batch import solve_many
from mpisearch.runs.best import Limits, MoveSearch
from mpisearch.runs.context import Context, OpenPool, open_context
from mpisearch.runs.settings import Settings
from mpisearch.runs.solve import solve
from mpisearch.schedule.queries.classic import SPLIT_DEPTH

MARK = "mpisearch-trial "  # a launcher may add lines of its own
CALIBRATION_JOB_NODES = 20_000


@dataclass(frozen=True)
class Trial:
    workload: Workload
    settings: Settings

    def launch(self, ranks: int, hostfile: Path | None) -> Measurement:
        return Measurement(**_launch(dataclasses.asdict(self), ranks, hostfile))

    def run_here(self, ranks: int) -> Measurement:
        return self._measure(world.job_pool, ranks, simulated=False)

    def simulate(self, workers: int, workers_per_host: int | None, costs: Costs) -> Measurement:
        def open_pool(layout: Layout) -> RankPool:
            return RankPool(simulated_cluster(costs, layout, workers=workers, hosts=hosts), layout)

        hosts = -(-workers // (workers_per_host or workers))
        gc.disable()  # or one master would pay for collecting the garbage of all ranks
        try:
            return self._measure(open_pool, workers, simulated=True)
        finally:
            gc.enable()

    def _search(self, context: Context, ranks: int) -> int:
        load = self.workload
        if load.is_batch:
            answers = solve_many(
                context, load.board, load.lines(ranks), weak=load.weak, zero_based=load.zero_based
            )
            return sum(answer.score for answer in answers if isinstance(answer, Answer))
        position = load.position()
        if load.depth is None:
            return solve(context, position, weak=load.weak).score
        return MoveSearch(context, position, Limits(load.depth)).choose(use_book=False).value

    def _variant(self) -> str:
        settings = self.settings
        notes = {
            settings.algorithm: settings.is_classic,
            f"split depth {settings.split_depth}": settings.split_depth not in (None, SPLIT_DEPTH),
            settings.transport: settings.transport != MESSAGES,
            "dedicated master": settings.dedicated_master,
            "no sharing": not settings.share_bounds,
            "one level": settings.levels == 1,
            "two levels": settings.levels == 2 and not settings.group_size,
            f"groups of {settings.group_size}": bool(settings.group_size),
        }
        return ", ".join(note for note, applies in notes.items() if applies)

    def _measure(self, open_pool: OpenPool, ranks: int, *, simulated: bool) -> Measurement:
        with open_context(self.settings, open_pool) as context:
            runs = context.pool.history = list[Run]()
            score = self._search(context, ranks)
        cost, workers = runs[-1].cost, context.pool.workers
        crowds = Counter(info.host for info in workers)
        return Measurement(
            workload=str(self.workload),
            scaling=WEAK if self.workload.lines_per_rank else STRONG,
            variant=self._variant(),
            simulated=simulated,
            ranks=ranks,
            workers=len(workers),
            tables=len({info.table for info in workers}),
            oversubscribed=any(crowds[info.host] > info.cores for info in workers),
            score=score,
            seconds=cost.seconds,
            nodes=cost.nodes,
            jobs=sum(load.jobs for load in cost.by_worker),
            busy_seconds=sum(load.busy_seconds for load in cost.by_worker),
            busiest_seconds=max(load.busy_seconds for load in cost.by_worker),
            master_seconds=cost.master_seconds,
            leaders=len(context.pool.leaders),
            leader_seconds=sum(cost.leader_seconds.values()),
        )


def calibrate(hostfile: Path | None) -> Costs:
    """The costs of a job and of a message here, from real runs. A node's is left at 0."""
    flooded = MasterSpeed(**_launch({"job_nodes": TINY_JOB_NODES}, 3, hostfile))
    paired = MasterSpeed(**_launch({"job_nodes": CALIBRATION_JOB_NODES}, 2, hostfile))
    job_seconds = flooded.worker_seconds / flooded.jobs
    return Costs(0.0, job_seconds, flooded.notice_seconds, max(paired.latency, 0.0))


def _launch(request: dict[str, Any], ranks: int, hostfile: Path | None) -> Any:
    arguments = ["-m", __name__, str(ranks), json.dumps(request)]
    lone = ranks == 1 and hostfile is None
    command = [sys.executable, *arguments] if lone else launch_command(ranks, arguments, hostfile)
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=launch_environment(), text=True, **pipes) as process:
        try:
            output, _ = process.communicate()
        finally:
            process.terminate()
    for line in output.splitlines():
        if line.startswith(MARK):
            reply = json.loads(line.removeprefix(MARK))
            if "input_error" in reply:
                raise InputError(reply["input_error"])
            if "failure" in reply:
                raise ClusterError(reply["failure"])
            return reply
    raise ClusterError(f"the run on {ranks} ranks failed with status {process.returncode}")


def _main(words: Sequence[str]) -> None:
    world.relax_garbage_collector()
    ranks, request = int(words[0]), json.loads(words[1])
    try:
        processor = PROCESSOR_SEPARATOR.join(machine.gather_processors())
        world.join(ours_alone=True)
        if "job_nodes" in request:
            reply = measure_master(**request)._asdict()
        else:
            load = request["workload"]
            sides = load["sides"] and tuple(load["sides"])
            workload = Workload(**load | {"board": Board(**load["board"]), "sides": sides})
            run = Trial(workload, Settings(**request["settings"])).run_here(ranks)
            reply = dataclasses.asdict(run) | {"processor": processor, "mpi": machine.mpi_library()}
    except InputError as error:
        reply = {"input_error": str(error)}
    except ClusterError as error:
        reply = {"failure": str(error)}
    except Exception as error:  # in a user's game, say
        reply = {"failure": describe_failure(0, error)}
    except KeyboardInterrupt:
        return
    print(f"\n{MARK}{json.dumps(reply)}", flush=True)  # a user's game may have begun a line


if __name__ == "__main__":
    _main(sys.argv[1:])
