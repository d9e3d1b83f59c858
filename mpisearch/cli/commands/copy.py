"""Write a script or an example of the manual to the current folder.

mpisearch copy
mpisearch copy check_proof.py check_leaves.py
"""

from pathlib import Path

import mpisearch
from mpisearch.cli.options import Arguments, Parser
from mpisearch.errors import InputError, naming_file

# In a checkout, its folders are links to those at the top. setup.cfg puts these files in the wheel.
SHIPPED = Path(mpisearch.__file__).with_name("shipped")
PATTERNS = (
    "scripts/check_*.py",
    "scripts/confirm_bitbully.py",
    "scripts/solve.slurm",
    "examples/*.py",
    "hostfiles/*.txt",
)


def add_options(parser: Parser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="with none, it lists them")
    parser.add_flag("--json", "print one JSON object")


def run(arguments: Arguments) -> int:
    files = {path.name: path for pattern in PATTERNS for path in sorted(SHIPPED.glob(pattern))}
    if not arguments.names:
        arguments.print_result({"files": list(files)}, *files)
        return 0

    # The manual also calls them by their paths, such as examples/nim.py.
    by_path = {f"{path.parent.name}/{name}": name for name, path in files.items()}
    names = list(dict.fromkeys(by_path.get(name, name) for name in arguments.names))
    for name in names:
        if name not in files:
            raise InputError(f"there is no {name!r} to copy; choose from {', '.join(files)}")
        if Path(name).is_symlink() or Path(name).exists():
            raise InputError(f"{name} already exists; move it, or copy to another folder")
    for name in names:
        with naming_file("write", name):
            _create(Path(name), files[name].read_bytes())
    arguments.print_result({"files": names}, f"Wrote {', '.join(names)}.")
    return 0


def _create(path: Path, content: bytes) -> None:
    """Write a file that must not exist yet, and leave no part of it if that fails."""
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()
        raise
