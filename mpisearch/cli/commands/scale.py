"""Time one workload on several numbers of ranks.

mpisearch scale --ranks 1,2,4 --repeats 5 --plot speedup.png
mpisearch scale --ranks 1,2,4 --lines-per-rank 2000
mpisearch scale --board 5x4 --algorithm alphabeta,split --transport messages,mailboxes
mpisearch scale --board 4x5 --algorithm split --split-depth 1,2 --schedule dynamic,static
mpisearch scale --job-nodes 3000,100000,3000000,auto --plot jobs.png --show shares
mpisearch scale --simulate --ranks 4,16,64 --latency 1ms --trace trace.json
mpisearch scale --game nim.py:Nim --algorithm alphabeta,jamboree,speculative
"""

import argparse
import itertools
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from mpisearch.analysis.settings import (
    AUTO,
    DEALABLE,
    DYNAMIC,
    STATIC,
    USED_BY,
    Settings,
    refuse_static_search,
)
from mpisearch.cli.commands.plot import add_show_option, metrics_from, print_json, print_table
from mpisearch.cli.options import (
    JOB_NODES_HELP,
    SCHEDULE_HELP,
    SPLIT_DEPTH_HELP,
    Arguments,
    Parser,
    positive,
)
from mpisearch.cli.terminal import note
from mpisearch.cluster.protocol import MESSAGES
from mpisearch.cluster.start.allocation import read_hostfile
from mpisearch.cluster.start.membership import launcher_rank
from mpisearch.errors import ClusterError, InputError
from mpisearch.formats.prose import printable, timestamp
from mpisearch.formats.trace import read_trace, write_trace
from mpisearch.positions.position import STANDARD_BOARD
from mpisearch.rules.board import Board
from mpisearch.rules.notation import write_moves
from mpisearch.schedule.classic import SEQUENTIAL, SPECULATIVE, SPLIT_DEPTH
from mpisearch.study import measurements
from mpisearch.study.measurements import STRONG, Measurement
from mpisearch.study.plots import check_can_plot, draw_scaling, save
from mpisearch.study.summary import Experiment
from mpisearch.study.trial import Trial, Workload, calibrate

MAX_SIMULATED, MAX_LATENCY = 1024, 0.1
# The settings that take lists. In a sweep, the last changes fastest.
LISTS = "algorithm", "transport", "split_depth", "schedule", "job_nodes"


def _list_of(read: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: list(dict.fromkeys(read(part.strip()) for part in text.split(",")))


def _counts(text: str) -> list[int]:
    return sorted(_list_of(positive)(text))


def _budget(text: str) -> int | None:
    return None if text == AUTO else positive(text)


def _latency(text: str) -> float:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+(?:e-[0-9]+)?) ?(us|ms|s|)", text)
    seconds = float(match[1]) / {"us": 1e6, "ms": 1e3}.get(match[2], 1) if match else None
    if seconds is None or seconds > MAX_LATENCY:
        expected = f"a time of up to {MAX_LATENCY} s, such as 50us or 2ms"
        raise argparse.ArgumentTypeError(f"{text!r} is not {expected}")
    return seconds


def add_options(parser: Parser) -> None:
    parser.add_position()
    add = parser.add_argument
    counts = "1 is always run (default: 1,2)"
    add("--ranks", type=_counts, default=[2], dest="counts", metavar="P,...", help=counts)
    parser.add_count("--repeats", "N", "of each real run", default=3)
    parser.add_flag("--weak", "solve for the outcome only (not weak scaling)")
    parser.add_count("--depth", "D", "time `best` to this depth, not a solve")
    for flag, read, default, metavar, explanation in (
        ("--algorithm", str, SPECULATIVE, "NAME,...", f"default: {SPECULATIVE}"),
        ("--transport", str, MESSAGES, "NAME,...", f"default: {MESSAGES}"),
        ("--split-depth", positive, None, "N,...", SPLIT_DEPTH_HELP),
        ("--schedule", str, DYNAMIC, "NAME,...", SCHEDULE_HELP),
        ("--job-nodes", _budget, None, "N,...", JOB_NODES_HELP),
    ):
        add(flag, type=_list_of(read), default=[default], metavar=metavar, help=explanation)
    add("--batch", metavar="FILE", help="answer these positions instead of one")
    weak = "weak scaling: N positions a rank, from --batch or random"
    parser.add_count("--lines-per-rank", "N", weak)
    output = "add the runs to this CSV (default: scale.csv)"
    add("--output", type=Path, default="scale.csv", metavar="FILE", help=output)
    add("--plot", type=Path, metavar="FILE", help="draw the runs in a .png, .svg or .pdf")
    add_show_option(parser)
    parser.add_flag("--simulate", f"up to {MAX_SIMULATED} workers on a virtual clock")
    parser.add_count("--workers-per-host", "N", "for --simulate (default: one host)")
    latency = "for --simulate: a message's time on its way, such as 50us (default: as measured)"
    add("--latency", type=_latency, metavar="TIME", help=latency)
    add("--trace", metavar="FILE", help="record each job of the last run, for Perfetto or `plot`")
    parser.add_shared_options("game")
    parser.add_resource_options()


def run(arguments: Arguments) -> int:
    trials, metrics = _checked_trials(arguments), metrics_from(arguments)
    measurements.start_file(arguments.output)
    measured: list[Measurement] = []
    runs: list[Measurement] = []  # as the file has them
    name = measurements.new_experiment()
    for latest in _measure(trials, arguments):
        measured.append(replace(latest, date=timestamp(), experiment=name).rounded())
        # A run may change the baseline, and with it how much of the earlier ones was useful.
        experiment, written = Experiment(measured), runs
        runs = [each.with_useful(experiment.useful_nodes(each)).rounded() for each in measured]
        measurements.append(arguments.output, runs[-1])
        measurements.revise(arguments.output, written, runs[:-1])
        if not arguments.quiet:
            note(_describe(latest))
        if latest.scaling == STRONG and latest.score != (first := runs[0].score):
            raise ClusterError(f"the runs disagree on the score: {first} and {latest.score}")
    print_json(runs) if arguments.json else print_table(runs)
    if arguments.trace:
        baseline, nodes = experiment.baseline or SPECULATIVE, experiment.useful_nodes(latest)
        trace = read_trace(path := Path(arguments.trace))
        write_trace(path, trace._replace(baseline=baseline, baseline_nodes=round(nodes)))
    if arguments.plot:
        save(draw_scaling(runs, metrics), arguments.plot)
    return 0


def _describe(run: Measurement) -> str:
    kind = ", ".join(filter(None, ["simulated" if run.simulated else "real", run.variant]))
    warning = f"; warning: the machine was busy, and took {run.held_up:.0%} of that time"
    figures = f"{run.ranks} {kind}: {run.seconds:.3f} s, {run.nodes:,} nodes"
    return figures + warning * run.machine_was_busy


def _board_and_moves(arguments: Arguments) -> tuple[Board, str]:
    """Read the position. Bare moves stay as typed, since they name the workload in results."""
    game, text = arguments.played, arguments.position_text
    if game.history is None:
        raise InputError("scale takes its position as moves")
    if not re.fullmatch(r"[0-9,\s]*|[a-z,\s]*|-", text, re.IGNORECASE) or os.path.exists(text):
        text = write_moves(game.history, game.start.board.width, zero_based=arguments.zero_based)
    return game.start.board, text


def _checked_trials(arguments: Arguments) -> list[Trial]:
    given = arguments.named("lines_per_rank", "zero_based", "weak", "depth", "first_mark")
    given["file"] = arguments.batch and str(Path(arguments.batch).absolute())
    if arguments.other_game is None:
        workload = Workload(*_board_and_moves(arguments), **given)
    else:
        given |= {"game": arguments.game_name, "sides": arguments.sides}
        workload = Workload(STANDARD_BOARD, arguments.position_text, **given)
    _refuse_mistakes(arguments, workload)
    if workload.file:
        workload.lines(arguments.counts[-1])
    if arguments.hostfile:
        read_hostfile(arguments.hostfile)
    if arguments.plot:
        check_can_plot(arguments.plot)
    trials = {}
    for values in itertools.product(*(vars(arguments)[name] for name in LISTS)):
        given = arguments.settings() | dict(zip(LISTS, values, strict=True))
        for name in _unused(given, arguments, is_batch=workload.is_batch) | {"trace"}:
            given.pop(name, None)
        settings = Settings(**given)
        if not workload.is_batch:
            refuse_static_search(settings)
        swept = {name for name in LISTS if name in given and vars(arguments)[name][1:]}
        variant = _variant(settings, swept)
        trials[variant] = Trial(workload, settings, variant)
    outputs = {"output": arguments.output, "plot": arguments.plot}
    arguments.check_files(outputs, {"batch": workload.file}, in_place=outputs)
    return list(trials.values())


def _refuse_mistakes(arguments: Arguments, workload: Workload) -> None:
    is_batch, is_real = workload.is_batch, not arguments.simulate
    other_transport = arguments.transport != [MESSAGES]
    is_sequential = set(arguments.algorithm) <= set(SEQUENTIAL)
    too_many = arguments.counts[-1] > MAX_SIMULATED
    mistakes = {
        "scale starts its own ranks; run it without mpiexec": launcher_rank() is not None,
        "give a position or a batch, not both": is_batch and workload.moves,
        "--depth takes a position, not a batch": is_batch and workload.depth,
        "a batch has one algorithm": is_batch and arguments.algorithm != [SPECULATIVE],
        "a batch is for --game connect only": is_batch and workload.game,
        "--weak is for a solve, and does nothing with --depth": workload.depth and workload.weak,
        "--transport does nothing for a sequential algorithm, which is timed on one rank": (
            other_transport and is_sequential
        ),
        "--show needs --plot": arguments.show and not arguments.plot,
        "only messages are simulated": other_transport and not is_real,
        "--latency needs --simulate": is_real and arguments.latency is not None,
        "--workers-per-host needs --simulate": is_real and arguments.workers_per_host,
        f"--simulate takes up to {MAX_SIMULATED} workers": too_many and not is_real,
        "the game is over, so there is nothing to time": arguments.position.is_over,
    }
    for message, is_made in mistakes.items():
        if is_made:
            raise InputError(message)


def _unused(given: dict[str, Any], arguments: Arguments, *, is_batch: bool) -> set[str]:
    """The settings that only other trials use. One that none uses is left, to be refused."""
    algorithm = given["algorithm"]
    users = {name: algorithms for name, (_, algorithms) in USED_BY.items()}
    users["schedule"] = (SPECULATIVE,) if is_batch else DEALABLE
    unused = {
        name
        for name, algorithms in users.items()
        if algorithm not in algorithms and not set(algorithms).isdisjoint(arguments.algorithm)
    }
    if algorithm in SEQUENTIAL:
        unused.add("transport")
    if is_batch and given["schedule"] == STATIC and DYNAMIC in arguments.schedule:
        unused.add("job_nodes")
    return unused


def _variant(settings: Settings, swept: set[str]) -> str:
    """A name for the settings that are swept or differ from the default."""
    depth, nodes = settings.split_depth or SPLIT_DEPTH, settings.job_nodes
    # A spreadsheet must not take the name of a user's file for a formula.
    algorithm = re.sub(r"^(?=[^\w./~])", "./", str(settings.algorithm))
    notes = {
        printable(algorithm): not settings.is_default,
        f"split depth {depth}": depth != SPLIT_DEPTH or "split_depth" in swept,
        settings.schedule: settings.is_static or "schedule" in swept,
        f"job nodes {nodes or AUTO}": bool(nodes) or "job_nodes" in swept,
        settings.transport: settings.transport != MESSAGES,
        "dedicated master": settings.dedicated_master,
        "no sharing": not settings.share_bounds,
        "one level": settings.levels == 1,
        "two levels": settings.levels == 2 and not settings.group_size,
        f"groups of {settings.group_size}": bool(settings.group_size),
    }
    return ", ".join(note for note, applies in notes.items() if applies)


def _measure(trials: list[Trial], arguments: Arguments) -> Iterator[Measurement]:
    """Make the real runs, and then any simulated ones, with the costs of those."""
    real: list[tuple[Trial, int]] = []
    simulated: list[tuple[Trial, int]] = []
    for trial, ranks in itertools.product(trials, sorted({1, *arguments.counts})):
        if ranks == 1 or trial.settings.algorithm not in SEQUENTIAL:
            (simulated if arguments.simulate and ranks > 1 else real).append((trial, ranks))
    real *= arguments.repeats  # all take turns, so that a slow spell of the machine falls on each
    if arguments.trace:
        trial, ranks = (plan := simulated or real).pop()
        settings = replace(trial.settings, trace=os.path.abspath(arguments.trace))
        plan.append((replace(trial, settings=settings), ranks))

    timed: dict[object, list[float]] = {}
    for trial, ranks in real:
        yield (last := trial.launch(ranks, arguments.hostfile))
        timed.setdefault(trial.settings.algorithm, []).append(last.node_seconds)
    if not simulated:
        return
    costs, per_host = calibrate(arguments.hostfile, arguments.latency), arguments.workers_per_host
    # An algorithm has one cost for a node, so that noise cannot favour one of its variants.
    # It is the median, as the baseline is.
    node_seconds = {algorithm: median(each) for algorithm, each in timed.items()}
    if not arguments.quiet:
        nodes = ", ".join(f"{each * 1e9:.0f} ns in {name}" for name, each in node_seconds.items())
        note(
            f"a node takes {nodes}; a job {costs.job * 1e6:.0f} us; "
            f"a message {costs.message * 1e6:.0f} us to send, "
            f"and {costs.latency * 1e6:.0f} us to arrive"
        )
    network = [f"{per_host} workers a host"] * bool(per_host)
    network += [f"latency {costs.latency * 1e6:g} us"] * (arguments.latency is not None)
    for trial, workers in simulated:
        node = node_seconds[trial.settings.algorithm]
        run = trial.simulate(workers, per_host, costs._replace(node=node))
        # Its costs were measured where the real runs were made.
        yield replace(run, processor=last.processor, mpi=last.mpi, network=", ".join(network))
