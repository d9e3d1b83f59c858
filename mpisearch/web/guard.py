"""Who may use the server. Other users of the machine can reach loopback, and so can any site."""

import contextlib
import os
import secrets
import sys
import textwrap
from collections.abc import Collection
from ipaddress import IPv6Address, ip_address
from typing import TypeAlias

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Address: TypeAlias = tuple[str, int]
SOCKET_TABLES = "/proc/net/tcp", "/proc/net/tcp6"
UNKNOWN_USER = 65534  # how Linux lists every user from outside a container
HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}
PREFLIGHT = {
    "access-control-allow-headers": "authorization, content-type",
    "access-control-allow-private-network": "true",
}


def error_report(cause: str, code: str | None = None) -> dict[str, str]:
    """An error as JSON. A `code` names a cause that the page has words for, or acts on."""
    return {"error": cause} | ({"code": code} if code else {})


def refusal(request: Request, status: int, cause: str, code: str | None = None) -> Response:
    """An error response: a sentence for a person who opens an address, or else JSON."""
    if "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(f"{cause[:1].upper()}{cause[1:]}.", status)
    return JSONResponse(error_report(cause, code), status)


class Guard:
    """Asks everyone for the token, except our own user if the server is on loopback.

    Pages of the `origins` may call /solve. All other requests from other sites are refused.
    """

    def __init__(
        self, app: ASGIApp, name: str, token: str, loopback: bool, origins: Collection[str]
    ) -> None:
        self._app, self._token, self._loopback, self._origins = app, token, loopback, origins
        self._names = {"localhost", name.lower()}
        self._instance = secrets.token_hex(4)  # by which the page notices a restart
        # Cookies are shared by all ports of a host, so each server has its own.
        self._cookie = f"mpisearch-{self._instance}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS | {"mpisearch-instance": self._instance})
                if self._is_allowed_site(request):
                    headers["access-control-allow-origin"] = request.headers["origin"]
                    headers.add_vary_header("origin")
                if self._is_token(request.query_params.get("token")):
                    cookie = f"{self._cookie}={self._token}; Path=/; HttpOnly; SameSite=Lax"
                    headers.append("set-cookie", cookie)
            await send(message)

        await (self._intercept(request) or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """The answer to a request that is not to reach the routes."""
        headers = request.headers
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return refusal(request, 403, "use the address that the server printed when it started")
        # A browser sends no Origin for an image or a script. A link to the page is welcome.
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        opens_page = headers.get("sec-fetch-mode") == "navigate" and request.scope["path"] == "/"
        has_our_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if self._is_allowed_site(request):
            if request.method == "OPTIONS":  # a browser asks this first, without the token
                return Response(status_code=204, headers=PREFLIGHT)
        elif not has_our_origin or (is_foreign and not opens_page):
            return refusal(request, 403, "requests from other sites are refused")
        offers = (
            request.query_params.get("token"),
            request.cookies.get(self._cookie),
            headers.get("authorization", "").removeprefix("Bearer "),
        )
        if not any(map(self._is_token, offers)) and not self._is_own_user(request.scope):
            cause = "this server needs the token that it printed when it started"
            return refusal(request, 401, cause, "token")
        return None

    def _is_allowed_site(self, request: Request) -> bool:
        return request.scope["path"] == "/solve" and request.headers.get("origin") in self._origins

    def _is_own_user(self, scope: Scope) -> bool:
        client, server = scope.get("client"), scope.get("server")
        return bool(self._loopback and client and server and is_own_socket(client, server))

    def _is_ours(self, host: str) -> bool:
        """Whether a Host header names this server. Any port will do, as a tunnel may change it."""
        name, _, port = host.rpartition(":")
        name = (name if port.isdigit() else host).strip("[]")
        try:
            return ip_address(name).is_loopback or not self._loopback
        except ValueError:
            return name in self._names

    def _is_token(self, offer: str | None) -> bool:
        return secrets.compare_digest((offer or "").encode(), self._token.encode())


def is_own_socket(local: Address, remote: Address) -> bool:
    """Whether our user holds the TCP socket with these ends. False if the system does not say."""
    wanted = [(_as_ipv6(host), port) for host, port in (local, remote)]
    for table in SOCKET_TABLES:
        with contextlib.suppress(OSError), open(table) as rows:
            for row in rows:
                if f":{local[1]:04X} " in row:
                    _, near, far, _, _, _, _, user, _, inode, *_ = row.split()
                    # A closed socket has no inode, and may be listed as root's.
                    if [_read_end(near), _read_end(far)] == wanted and inode != "0":
                        return int(user) == os.geteuid() != UNKNOWN_USER
    return False


def _as_ipv6(host: str) -> IPv6Address:
    """The address in IPv6's form, since a socket of one kind can connect to one of the other."""
    return IPv6Address(host if ":" in host else f"::ffff:{host}")


def _read_end(text: str) -> tuple[IPv6Address, int]:
    """Read an address and port as Linux lists them: in hexadecimal, as native 32-bit words."""
    digits, port = text.split(":")
    packed = b"".join(int(word, 16).to_bytes(4, sys.byteorder) for word in textwrap.wrap(digits, 8))
    return _as_ipv6(str(ip_address(packed))), int(port, 16)
