"""The `mpisearch` command."""

import signal
import sys


def main() -> int:
    # Until a command has something to say or to save, Ctrl-C just ends it, on every rank.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from mpisearch.cli import main as cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
