"""The entry point: who runs the command, and what each way of ending looks like."""

import argparse
import functools
import importlib
import itertools
import logging
import os
import signal
import sys
import traceback
from collections.abc import Sequence

from mpisearch import __version__
from mpisearch.cli import streams, terminal
from mpisearch.cli.options import Parser, add_command
from mpisearch.cli.ranks import run_on_ranks
from mpisearch.cluster.start import membership, world
from mpisearch.cluster.start.launch import Parent
from mpisearch.errors import (
    INTERRUPTED,
    ClusterError,
    InputError,
    StorageError,
    describe_failure,
    log,
)

FAILED, BAD_INPUT = 1, 2
COMMANDS = (  # in the order of the help
    *("solve", "analyze", "estimate", "batch", "sample", "grade", "best", "review", "play"),
    *("serve", "ugi", "explain", "tree", "book", "status", "verify"),
    *("bench", "scale", "plot", "copy"),
)


def make_parser(command: str = "") -> argparse.ArgumentParser:
    """Build the parser of the command line.

    If the command is known, the others are left out, since importing them takes time.
    """
    parser = Parser(
        prog="mpisearch",
        description="Solve Connect Four and its relatives, on one core or on a cluster.",
        epilog="example: mpisearch solve 4453 --ranks 2",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mpisearch {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [command] if command in COMMANDS else COMMANDS:
        module = importlib.import_module(f"mpisearch.cli.commands.{name}")
        module.add_options(subparser := add_command(commands, name, module.__doc__))
        subparser.set_defaults(run=module.run)
    return parser


def main(words: Sequence[str] | None = None) -> int:
    terminal.ensure_standard_streams()
    world.relax_garbage_collector()
    words = sys.argv[1:] if words is None else words
    try:
        if _only_asks_for_help(words):  # which must work whatever the state of MPI
            return 0 if membership.rank_zero_speaks_for_us() else _run_and_explain(words)
        if membership.has_rank_variables() and streams.launcher_has_ended():
            return FAILED  # alone, each rank would write the output from what input it had
        if membership.launcher_rank() == 0 and _reads_stdin(words):
            streams.read_stdin_ahead()
        ranks = world.join(list(words))
    except InputError as error:
        return _complain(str(error), BAD_INPUT)
    except ClusterError as error:
        if membership.rank_zero_speaks_for_us():
            return 0  # failing here could cut its message short
        return _complain(str(error), FAILED)

    terminal.streams_are_ours = membership.launcher_rank() is None
    status = _run_and_explain(words)
    if ranks is not None:
        ranks.exit_status = status
    return status


def _reads_stdin(words: Sequence[str]) -> bool:
    """Whether the command reads stdin. Others must leave it to the script that runs them."""
    is_dialogue = not {"play", "ugi"}.isdisjoint(words[:1])
    return is_dialogue or any(word.rpartition("=")[2] == "-" for word in words)


def _only_asks_for_help(words: Sequence[str]) -> bool:
    options = itertools.takewhile(lambda word: word != "--", words)
    return not {"-h", "--help", "--version"}.isdisjoint(options)


def _ignore_signals() -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)


def _interrupt(*_: object) -> None:
    # Both the terminal and the launcher may signal us. Stopping takes moments, so let it finish.
    _ignore_signals()
    raise KeyboardInterrupt


def _run_and_explain(words: Sequence[str], parent: Parent | None = None) -> int:
    """Run the command, and turn any error into a message and a status.

    There is a `parent` on rank 0 of the job that `--ranks` has started.
    """
    if parent is not None:
        terminal.ensure_standard_streams()
    try:
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, _interrupt)
        if parent is not None:
            parent.relay_signals()
        status = _run(words)
        sys.stdout.flush()
        return status
    except InputError as error:
        return _complain(str(error), BAD_INPUT)
    except (ClusterError, StorageError) as error:
        return _complain(str(error), FAILED)
    except terminal.OutputError as error:
        return _complain(f"cannot write the output: {error.strerror}", FAILED)
    except KeyboardInterrupt as interrupt:
        return _complain("; ".join(["interrupted", *interrupt.args]), INTERRUPTED)
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except SystemExit as error:  # as Rich answers a broken pipe
        if parent is None or not isinstance(error.code, int):
            raise
        return error.code % 256
    except Exception as error:
        return _complain(describe_failure(0, error), FAILED)
    finally:
        _ignore_signals()


def _run(words: Sequence[str]) -> int:
    arguments = make_parser(*words[:1]).parse_args(words)
    if any(word.startswith("--game") for word in words):
        sys.path.append(os.getcwd())  # for `module:Class`
    quiet = arguments.quiet
    logging.basicConfig(handlers=[terminal.NoteHandler()], level="ERROR" if quiet else "WARNING")
    log.setLevel("ERROR" if quiet else "INFO")

    ranks, hostfile = arguments.ranks, arguments.hostfile
    if ranks is not None and membership.launcher_rank() is None and (ranks > 1 or hostfile):
        command = functools.partial(_run_and_explain, words)
        return run_on_ranks(ranks, hostfile, command, reads_stdin=_reads_stdin(words))
    if ranks is not None:
        world.require_size(ranks)
    if hostfile is not None and ranks is None and "ranks" in arguments:
        raise InputError("--hostfile needs --ranks; with mpiexec, give the file to mpiexec")
    try:
        status: int = arguments.run(arguments)
    except KeyboardInterrupt:
        if arguments.journal:
            raise KeyboardInterrupt(terminal.resume_advice(arguments.journal)) from None
        raise
    return status


def _complain(message: str, status: int) -> int:
    if os.environ.get("MPISEARCH_DEBUG"):
        traceback.print_exc()
    try:
        sys.stdout.flush()
    except OSError:  # or Python would try again at exit, and print a complaint of its own
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    terminal.note(message)
    return status
