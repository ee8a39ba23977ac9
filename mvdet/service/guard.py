"""Who may talk to the service. Its page writes files, so other sites' pages must not reach it."""

import base64
import hmac
import ipaddress
import socket
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEALTH = "/healthz"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'; "
        "base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def refusal(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": cause}, status, headers)


def _is_number(host: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return False


def _name_in(authority: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{authority}").hostname or ""
    return ""


def _password_in(authorization: str) -> bytes:
    """A program sends a bearer token. A browser asks for a password, and takes any user name."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


class Guard:
    def __init__(self, app: ASGIApp, host: str, token: str | None, names: Iterable[str]) -> None:
        """`names` are those that the user allows, beside the `host` that is listened on."""
        self._app = app
        self._token = token and token.encode()
        self._allowed = set(map(_name_in, names)) - {""}
        machine = socket.gethostname().lower()
        own = {"localhost", host.lower(), *((machine, f"{machine}.local") if token else ())}
        self._names = self._allowed | own

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        # Another site can point a name of its own at this machine, but not a number.
        if not (_name_in(host) in self._names or _is_number(_name_in(host))):
            return refusal(400, "the service does not go by that name; add it to allowed_hosts=")
        if (origin := headers.get("origin")) is not None:
            authority = origin.partition("://")[2]
            if authority.lower() != host.lower() and _name_in(authority) not in self._allowed:
                return refusal(403, "requests from other sites' pages are refused")
        password = _password_in(headers.get("authorization", ""))
        if self._token and path != HEALTH and not hmac.compare_digest(password, self._token):
            challenge = {"WWW-Authenticate": 'Basic realm="mvdet", charset="UTF-8"'}
            return refusal(401, "give the token, as the password or as a bearer token", challenge)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._refusal(scope["path"], Headers(scope=scope)) or self._app
        await answer(scope, receive, send_with_headers)
