"""Play, analyse and review on a board in the browser.

mpisearch serve
mpisearch serve --ranks 8 --port 8000 --no-browser
"""

import argparse
import os
import re
import sys
import threading

from mpisearch.cli.options import Arguments, Parser, natural
from mpisearch.errors import InputError, needs_extra

SEARCH_SECONDS = 30.0
LAST_PORT = 65535


def origin(text: str) -> str:
    """A site's origin as browsers send it: in lower case, with no final slash or default port."""
    match = re.fullmatch(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(
            f"expected one site with no path, such as http://localhost:3000, not {text!r}"
        )
    scheme, host, port = match.groups("")
    is_default = (scheme, port) in (("http", ":80"), ("https", ":443"))
    return f"{scheme}://{host}{'' if is_default else port}"


def add_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--port", type=natural, metavar="N", help="default: 8000, or else any free one")
    loopback = "default: 127.0.0.1; on any but loopback, you too need the printed token"
    add("--host", default="127.0.0.1", metavar="NAME", help=loopback)
    parser.add_flag("--no-browser", "do not open the page")
    parser.add_seconds("--time", "the longest that a search may take", SEARCH_SECONDS)
    site = "let pages of this site call /solve, such as http://localhost:3000; it may be repeated"
    add("--allow-origin", type=origin, action="append", default=[], metavar="ORIGIN", help=site)
    parser.add_shared_options("book", "ranks")


def _has_own_browser() -> bool:
    """Whether a graphical browser of this system would open. Under WSL, it is that of Windows."""
    has_screen = {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    return bool(has_screen or sys.platform == "darwin") and "WSL_DISTRO_NAME" not in os.environ


def run(arguments: Arguments) -> int:
    with needs_extra("web", "serve"):
        from mpisearch.web import server
        from mpisearch.web.searches import Searches
    if (arguments.port or 0) > LAST_PORT:
        raise InputError(f"a port is a number up to {LAST_PORT}")
    if arguments.book == "builtin" and not os.path.isfile(arguments.book):
        arguments.book = None  # it is used anyway, and naming it would rule out other boards

    def on_ready(bare_url: str, token: str, knows_our_user: bool) -> None:
        # Even our own browser needs the token if it comes through another user's relay, as in WSL.
        url = f"{bare_url}?token={token}"
        figures = {"url": url, "token": token}
        arguments.print_result(figures, f"Serving on {url}", "Press Ctrl-C to stop.")
        if not arguments.no_browser and _has_own_browser():
            import webbrowser

            # Other users can read a browser's command line, so it gets the token only if it must.
            address = bare_url if knows_our_user else url
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with server.listen(arguments.host, arguments.port) as listener, arguments.solver() as solver:
        searches = Searches(solver, arguments.time, arguments.use_book)
        server.serve(searches, listener, arguments.host, arguments.allow_origin, on_ready)
    return 0
