"""What every request passes through: the check of its `Host`, and the headers that confine the reply."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def _host_name(header: str) -> str | None:
    try:
        parts = urlsplit(f"//{header}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == header and "@" not in header else None


class Guard:
    """Another site can point a name of its own at this machine, and a browser would then let it read the catalog.

    The port is not compared, since a tunnel changes it.
    """

    def __init__(self, app: ASGIApp, own_names: Iterable[str]) -> None:
        self._app, self._own_names = app, {*_LOOPBACK_NAMES, *map(str.lower, own_names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http":
            reached_at, _ = scope["server"]
            if _host_name(Headers(scope=scope).get("host", "")) not in {reached_at, *self._own_names}:
                refusal = "This server answers only to its own names. Use the address that `catalog serve` printed.\n"
                app = PlainTextResponse(refusal, 421)
        await app(scope, receive, send_confined)
