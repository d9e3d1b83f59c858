"""One timed run of a workload, real or simulated. A real one has ranks of its own."""

import dataclasses
import functools
import gc
import inspect
import itertools
import platform
import random
import re
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from mpisearch.analysis.settings import Settings
from mpisearch.batch.source import Source
from mpisearch.batch.survey import error_in
from mpisearch.cluster.meter import Reading
from mpisearch.cluster.protocol import WorkerInfo
from mpisearch.cluster.run import Run
from mpisearch.cluster.start import joining, world
from mpisearch.cluster.start.launch import LaunchedJob, Parent
from mpisearch.cluster.start.sources import Connect
from mpisearch.errors import InputError
from mpisearch.formats.lines import open_input
from mpisearch.formats.prose import printable
from mpisearch.positions.any_position import AnyPosition
from mpisearch.positions.game_position import GamePosition
from mpisearch.positions.marking import Marking
from mpisearch.positions.position import Position
from mpisearch.rules.board import Board
from mpisearch.rules.catalog import game_named
from mpisearch.rules.connect import rules
from mpisearch.rules.notation import EMPTY_BOARD, write_moves
from mpisearch.solver import Solver
from mpisearch.study.bench import TINY_JOB_NODES, MasterSpeed, measure_master
from mpisearch.study.measurements import PROCESSOR_SEPARATOR, STRONG, WEAK, Measurement
from mpisearch.study.simulator import Costs, simulated_cluster

CALIBRATION_JOB_NODES = 20_000
# A virtual machine may give many generations one name. ARM gives numbers only.
_MODEL_NUMBERS = "cpu family", "model", "CPU implementer", "CPU part"


@dataclass(frozen=True)
class Workload:
    """One position; or a batch, from a file or at random, that may grow with the ranks."""

    board: Board
    moves: str = ""
    file: str | None = None
    lines_per_rank: int | None = None
    zero_based: bool = False
    weak: bool = False
    depth: int | None = None  # a heuristic search, not a solve
    game: str | None = None  # as `--game` names it, if it is not connect-k on `board`
    sides: tuple[int, int] | None = None  # of that game
    first_mark: str | None = None  # of the grids in `file`

    @property
    def is_batch(self) -> bool:
        return self.file is not None or self.lines_per_rank is not None

    def __str__(self) -> str:
        """Its name, which has all that changes the work, since runs with one name are compared."""
        if not self.is_batch:
            start = "start" if self.game else "empty"
            what = start if self.moves in ("", EMPTY_BOARD) else f"after {self.moves}"
            what += " counted from 0" * (self.zero_based and what != start)
        else:
            what = Path(self.file).name if self.file else "random positions"
            what += f" begun by {self.first_mark}" * bool(self.first_mark)
        if self.lines_per_rank:
            what += f", {self.lines_per_rank} a rank"
        if self.depth:
            what += f", depth {self.depth}"
        return printable(f"{self._game_title()}, {what}") + ", outcome only" * self.weak

    def _game_title(self) -> str:
        if self.game is None:
            return str(self.board)
        game = game_named(self.game, self.sides)
        title, kind = str(game), type(game)
        if self.sides and (sides := "{}x{}".format(*self.sides)) not in title:
            title = f"{sides} {title}"
        if ":" in self.game:  # two versions of a user's game may well share a name
            file = Path(getattr(inspect.getmodule(kind), "__file__", None) or kind.__module__).name
            title += f" ({file})" if str(game) == kind.__name__ else f" ({file}:{kind.__name__})"
        return title if title[:1].isalnum() else f"game {title}"  # or it could be a formula

    def position(self) -> AnyPosition:
        if self.game is None:
            return Position.from_moves(self.moves, self.board, zero_based=self.zero_based)
        return GamePosition.from_moves(game_named(self.game, self.sides), self.moves)

    def lines(self, ranks: int) -> list[str | Position]:
        count = self.lines_per_rank and self.lines_per_rank * ranks
        source = self._read(self.file) if self.file else self._generate()
        lines: list[str | Position] = list(itertools.islice(source, count))
        if len(lines) < (count or 1):
            raise InputError(f"{self.file} has {len(lines)} positions, and {count or 1} are needed")
        return lines

    def _read(self, name: str) -> Iterator[str | Position]:
        with open_input(name) as stream:
            marking = Marking.of(self.first_mark)
            source = Source(stream, self.board, zero_based=self.zero_based, marking=marking)
            for record in source:
                if error := error_in(record, source.reading):
                    raise InputError(f"{name}, line {record.line}: {error}")
                assert not isinstance(record.item, InputError)
                yield record.item

    def _generate(self) -> Iterator[str]:
        """Random games, the same each time, stopped early enough to need a search."""
        game, chooser = rules(self.board), random.Random(0)
        plies = max(game.size // 3, game.size - 28)
        while True:
            state, moves = (0, 0), []
            for _ in range(plies):
                move = chooser.choice(game.moves(state))
                if game.final_score(after := game.play(state, move)) is None:
                    state = after
                    moves.append(move)
            yield write_moves(moves, self.board.width, zero_based=self.zero_based)


@dataclass(frozen=True)
class Trial:
    workload: Workload
    settings: Settings
    variant: str = ""  # the name of its settings

    def launch(self, ranks: int, hostfile: Path | None) -> Measurement:
        program = functools.partial(self._run_on_rank_zero, ranks)
        return cast(Measurement, LaunchedJob(ranks, hostfile, program).result())

    def _run_on_rank_zero(self, ranks: int, parent: Parent) -> Measurement:
        parent.relay_signals()
        joined = world.join()
        first, *others = joined.gather(processor_name) if joined else [processor_name()]
        processor = PROCESSOR_SEPARATOR.join([first, *sorted(set(others) - {first})])
        run = self._measure(world.connect, ranks, simulated=False)
        return dataclasses.replace(run, processor=processor, mpi=joining.mpi_library())

    def simulate(self, workers: int, workers_per_host: int | None, costs: Costs) -> Measurement:
        hosts = -(-workers // (workers_per_host or workers))
        connect = functools.partial(simulated_cluster, costs, workers=workers, hosts=hosts)
        gc.disable()  # or one master would pay for collecting the garbage of all ranks
        try:
            return self._measure(connect, workers, simulated=True)
        finally:
            gc.enable()

    def _search(self, solver: Solver, ranks: int) -> int:
        load = self.workload
        if load.is_batch:
            answers = solver.solve_many(
                load.lines(ranks), board=load.board, weak=load.weak, zero_based=load.zero_based
            )
            return sum(answer.score for answer in answers)
        if load.depth is None:
            return solver.solve(load.position(), weak=load.weak).score
        return solver.best(load.position(), depth=load.depth).value

    def _measure(self, connect: Connect, ranks: int, *, simulated: bool) -> Measurement:
        with Solver(**self.settings.keywords()).open(connect) as solver:
            pool = solver.context.pool
            runs = pool.history = list[Run]()
            pool.metered = True
            score = self._search(solver, ranks)
        cost, workers = runs[-1].cost, pool.workers
        readings = list(cost.readings.values())
        if simulated:  # as in `core_seconds`
            masters = {0, *pool.leaders}
            readings = [r._replace(idle=0.0) if r.rank in masters else r for r in readings]
        run = Measurement(
            workload=str(self.workload),
            scaling=WEAK if self.workload.lines_per_rank else STRONG,
            variant=self.variant,
            simulated=simulated,
            ranks=ranks,
            workers=len(workers),
            tables=len({info.table for info in workers}),
            oversubscribed=not simulated and is_oversubscribed([*workers, *pool.transport.workers]),
            score=score,
            seconds=cost.seconds,
            nodes=cost.nodes,
            jobs=sum(load.jobs for load in cost.by_worker),
            busy_seconds=sum(load.busy_seconds for load in cost.by_worker),
            busiest_seconds=max(load.busy_seconds for load in cost.by_worker),
            master_seconds=cost.master_seconds,
            leaders=len(pool.leaders),
            leader_seconds=sum(cost.leader_seconds.values()),
            messages=sum(each.messages for each in readings),
            message_bytes=sum(each.message_bytes for each in readings),
        )
        return run.with_times(**times_spent(readings))


def times_spent(readings: Sequence[Reading]) -> dict[str, float]:
    """The seconds of each share, with all search as useful. None is found from the others."""
    # A master may displace a worker of any rank, so its time is taken off the sum.
    queued = max(sum(each.queued - each.displacing for each in readings), 0.0)
    seconds = {
        "useful": sum(each.search for each in readings),
        "communication": sum(each.communication for each in readings),
        "idle": sum(each.idle for each in readings),
        "master": sum(each.master for each in readings),
        "lost": queued + sum(each.stolen for each in readings),
    }
    return {name: max(part, 0.0) for name, part in seconds.items()}  # clocks may differ by a tick


def is_oversubscribed(members: Sequence[WorkerInfo]) -> bool:
    """Whether a host has more ranks than cores. Rank 0 is here, and counts even if no member."""
    crowds = Counter(({0: socket.gethostname()} | {m.rank: m.host for m in members}).values())
    return any(crowds[info.host] > info.cores for info in members)


def calibrate(hostfile: Path | None, latency: float | None) -> Costs:
    """The costs of a job and of a message here, from real runs. A node's is left at 0."""

    def time_master(ranks: int, job_nodes: int) -> MasterSpeed:
        job = LaunchedJob(ranks, hostfile, functools.partial(_time_master, job_nodes))
        return cast(MasterSpeed, job.result())

    flooded = time_master(3, TINY_JOB_NODES)
    if latency is None:
        latency = max(time_master(2, CALIBRATION_JOB_NODES).latency, 0.0)
    return Costs(0.0, flooded.worker_seconds / flooded.jobs, flooded.notice_seconds, latency)


def _time_master(job_nodes: int, parent: Parent) -> MasterSpeed:
    return measure_master(job_nodes)


def processor_name() -> str:
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        name = subprocess.run(command, capture_output=True, text=True).stdout.strip()
        return name or platform.machine()
    info = Path("/proc/cpuinfo")
    return processor_in(info.read_text(errors="replace") if info.exists() else "")


def processor_in(cpuinfo: str) -> str:
    first_core = dict(reversed(re.findall(r"^(.+?)[ \t]*: *(.+)$", cpuinfo, re.MULTILINE)))
    name = first_core.get("model name") or first_core.get("cpu") or platform.machine()
    numbers = [f"{k.split()[-1]} {first_core[k]}" for k in _MODEL_NUMBERS if k in first_core]
    return " ".join(name.split()) + (f" ({', '.join(numbers)})" if numbers else "")
