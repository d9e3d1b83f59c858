"""Who may use the server. Any site that the user has open can send requests to loopback."""

from __future__ import annotations

import ipaddress
import secrets
from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


def refusal(status: int, cause: str) -> JSONResponse:
    return JSONResponse({"error": cause}, status)


class Guard:
    """Without a token, the server is on loopback."""

    def __init__(self, app: ASGIApp, names: Collection[str], token: str | None) -> None:
        self._app, self._token = app, token
        self._names = {"localhost", *(name.lower() for name in names)}
        # Cookies are shared by all ports of a host, so each server has its own.
        self._cookie = f"mpisearch-{secrets.token_hex(4)}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if self._is_token(request.query_params.get("token")):
                    cookie = f"{self._cookie}={self._token}; Path=/; HttpOnly; SameSite=Lax"
                    headers.append("set-cookie", cookie)
            await send(message)

        await (self._refuse(request) or self._app)(scope, receive, send_with_headers)

    def _refuse(self, request: Request) -> JSONResponse | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return refusal(403, "this server does not go by that name; start it with --host NAME")
        # A browser sends no Origin for an image or a script. A link to the page is welcome.
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        opens_page = headers.get("sec-fetch-mode") == "navigate" and request.scope["path"] == "/"
        has_our_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if not has_our_origin or (is_foreign and not opens_page):
            return refusal(403, "requests from other sites are refused")
        offers = (
            request.query_params.get("token"),
            request.cookies.get(self._cookie),
            headers.get("authorization", "").removeprefix("Bearer "),
        )
        if self._token and not any(map(self._is_token, offers)):
            return refusal(401, "this server needs the token that it printed when it started")
        return None

    def _is_ours(self, host: str) -> bool:
        """Any port will do, since a tunnel may change it. Another site's name must not."""
        name, _, port = host.rpartition(":")
        name = (name if port.isdigit() else host).strip("[]")
        try:
            return ipaddress.ip_address(name).is_loopback or self._token is not None
        except ValueError:
            return name in self._names

    def _is_token(self, offer: str | None) -> bool:
        token = self._token
        return bool(token and offer and secrets.compare_digest(offer.encode(), token.encode()))
