"""Measure the sequential search, or the master.

mpisearch bench
mpisearch bench --master --ranks 4
"""

from mpisearch.cli.options import RANKS_HELP, Arguments, Parser
from mpisearch.errors import InputError


def add_options(parser: Parser) -> None:
    parser.add_flag("--master", "flood the master with tiny jobs")
    parser.add_count("--ranks", "P", RANKS_HELP)
    parser.add_shared_options()


def run(arguments: Arguments) -> int:
    from mpisearch.study.bench import measure_master, measure_search

    if (arguments.ranks or 1) > 1 and not arguments.master:
        raise InputError("--ranks needs --master, since the search is measured on one core")
    if arguments.master:
        master = measure_master()
        figures, rate = master._asdict(), master.jobs / master.seconds
        text = f"{rate:,.0f} jobs a second; the master spent {master.cost * 1e6:.0f} us on each"
    else:
        search = measure_search()
        figures, rate = search._asdict(), search.nodes / search.seconds
        text = f"{search.nodes} nodes in {search.seconds:.2f} s, {rate:,.0f} a second"
    arguments.print_result(figures, text)
    return 0
