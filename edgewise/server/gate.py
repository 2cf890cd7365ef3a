"""The API token. Everything needs it unless it is named here, so a new route is closed from the start."""

import base64
import hmac

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from edgewise.orchestrator.definitions.triggers import SERVERS_OWN
from edgewise.server.exchange import refusal
from edgewise.server.studio import is_studios

PROTOCOL = "edgewise"
_OPEN = {"/healthz", "/readyz"}


def is_same(given: str, expected: str) -> bool:
    """`given` is from a header, whose bytes were read as Latin-1."""
    return hmac.compare_digest(given.encode("latin-1"), expected.encode(errors="surrogateescape"))


def bearer(headers: Headers) -> str:
    scheme, _, credential = headers.get("authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def unauthorized(needs: str = "the API token, as Authorization: Bearer TOKEN") -> Response:
    return refusal(401, f"this needs {needs}", headers={"www-authenticate": "Bearer"})


class Gate:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token
        # A browser can set no header on a WebSocket, and a URL would end up in logs.
        self._token_protocol = "token." + base64.urlsafe_b64encode(token.encode()).decode().rstrip("=")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._may_pass(scope):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await unauthorized()(scope, receive, send)

    def _may_pass(self, scope: Scope) -> bool:
        path = scope["path"]
        if scope["type"] == "websocket":
            if path != "/ws":
                return False
            if any(is_same(protocol, self._token_protocol) for protocol in scope["subprotocols"]):
                return True
        elif path in _OPEN or is_studios(path):
            return True
        elif path.removeprefix("/").partition("/")[0] not in SERVERS_OWN:
            return True  # A webhook checks its caller itself.
        return is_same(bearer(Headers(scope=scope)), self._token)
