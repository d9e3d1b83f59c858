"""Write distinct positions, spread evenly over a range of plies.

mpisearch sample --count 100000 --plies 4-36 --seed 1 --output positions.txt
mpisearch sample --count 500 --plies 8-30 --good 0.8
"""

import argparse
import gzip
import json
import re
import sys
from pathlib import Path

from mpisearch.batch.answers import CSV, JSON, NPZ, PARQUET, TSV, output_kind
from mpisearch.cli.options import Arguments, Parser, natural
from mpisearch.connect.sample import Sampler
from mpisearch.errors import InputError, naming_file
from mpisearch.rules.notation import write_moves
from mpisearch.store.files import replace_file


def add_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--count", type=natural, required=True, metavar="N")
    add("--plies", type=_plies, required=True, metavar="A-B", help="stones on the board")
    add("--seed", type=int, metavar="N", help="the same seed gives the same (default: random)")
    good = "the share of moves that are good rather than random, from 0 (the default) to 1"
    add("--good", type=float, default=0.0, metavar="SHARE", help=good)
    parser.add_flag("--wins-in-one", "keep positions with a win at once")
    add("--output", metavar="FILE", help="write text, or .csv, .tsv or .jsonl; any may end in .gz")
    parser.add_shared_options("board")


def _plies(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range of plies, such as 4-36")
    return int(match[1]), int(match[2] or match[1])


def run(arguments: Arguments) -> int:
    board, name = arguments.board, arguments.output
    kind, zipped = output_kind(name, JSON if arguments.json else None)
    if kind in (NPZ, PARQUET):
        raise InputError(f"sample writes only text, from which `batch` can make {name}")
    if to_file := name not in (None, "-", "/dev/stdout"):
        arguments.check_files({"output": name})
    first, last = arguments.plies
    sampler = Sampler(board, good=arguments.good, wins_in_one=arguments.wins_in_one)
    lines = ["moves"] if kind in (CSV, TSV) else []
    # Nothing is written until all are found, since the range may hold too few.
    with arguments.status_line() as status:
        for _, moves in sampler.sample(arguments.count, first, last, arguments.seed):
            text = write_moves(moves, board.width, zero_based=arguments.zero_based)
            if kind in (CSV, TSV) and not moves:
                text = f'"{text}"'  # a bare dash under a header could be a row of units
            lines.append(json.dumps({"moves": text}) if kind == JSON else text)
            if status.due():
                status.count(len(lines), arguments.count)
    content = "\n".join([*lines, ""])
    if not to_file:
        sys.stdout.write(content)
        return 0
    with naming_file("write", name):
        encoded = content.encode()
        replace_file(Path(name), gzip.compress(encoded, mtime=0) if zipped else encoded)
    return 0
