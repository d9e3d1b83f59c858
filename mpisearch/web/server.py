"""Listening. Uvicorn runs in a thread, so that Ctrl-C ends `serve` as it ends any command."""

import contextlib
import errno
import ipaddress
import secrets
import socket
import threading
from collections.abc import Callable, Collection

import uvicorn

from mpisearch.errors import InputError
from mpisearch.web.guard import Guard, is_own_socket
from mpisearch.web.routes import make_app
from mpisearch.web.searches import Searches

USUAL_PORT = 8000
CLOSE_SECONDS = 2


def listen(host: str, port: int | None) -> socket.socket:
    """Open the listening socket. Without a port, it takes the usual one or else a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    number = USUAL_PORT if port is None else port
    try:
        listener = socket.create_server((host, number), family=family)
    except (OSError, TypeError, UnicodeError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return listen(host, 0)
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}, port {number}: {cause}") from None
    # Connections inherit this. Without it, each small write after the first waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    searches: Searches,
    listener: socket.socket,
    host: str,
    origins: Collection[str],
    on_ready: Callable[[str, str, bool], None],
) -> None:
    """Serve until interrupted.

    `on_ready` gets the URL, the token, and whether our own user's programs get in without it.
    """
    address, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(address)
    token = secrets.token_urlsafe(24)
    name = socket.gethostname() if bound.is_unspecified else host
    url = f"http://{f'[{name}]' if ':' in name else name}:{port}/"
    # A system that names the owner of our listener will name those of its clients too.
    no_peer = str(type(bound)(0)), 0
    knows_our_user = bound.is_loopback and is_own_socket((address, port), no_peer)
    config = uvicorn.Config(
        Guard(make_app(searches), name, token, bound.is_loopback, origins),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        proxy_headers=False,
        timeout_graceful_shutdown=CLOSE_SECONDS,
    )
    server, ended = uvicorn.Server(config), threading.Event()

    def run() -> None:
        try:
            server.run([listener])
        finally:
            ended.set()

    threading.Thread(target=run, name="server", daemon=True).start()
    threading.Thread(target=_load_standard_board, args=[searches], daemon=True).start()
    try:
        on_ready(url, token, knows_our_user)
        ended.wait()
        raise RuntimeError("the server has stopped")
    finally:
        searches.closing.set()
        server.should_exit = True
        ended.wait(CLOSE_SECONDS + 1)


def _load_standard_board(searches: Searches) -> None:
    with contextlib.suppress(Exception):  # the first request will meet the same error
        searches.solver.solve("112233", use_book=False, stop=searches.closing.is_set)
