"""viser behind the gate, on the address that was asked for and no other."""

import contextlib
import io
import logging
import socket
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from importlib import resources
from typing import Any
from unittest import mock

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from zs_robot.console.auth import Auth, RefusedError
from zs_robot.errors import InputError

Handler = Callable[[ServerConnection], Awaitable[None]]

_BAR = "bar"
# The browser then loads nothing from elsewhere, and no other site can frame the page.
_POLICY = (
    "default-src data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "connect-src data: blob: ws://{host} wss://{host}; "
    "frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
)
_QUIET = logging.Logger("websockets", logging.CRITICAL)  # to it, serving a page is an error


class Server(viser.ViserServer):
    """Serves one page, with two sockets: viser's, and one that `bar` handles.

    viser has no hook for requests, and moves on from a busy port. So while it starts, its call
    to `serve` is given our socket and our checks. setup.py pins the version for which that holds.
    """

    def __init__(self, host: str, port: int, gate: Auth, bar: Handler) -> None:
        listener, page = _listen(host, port), _page()
        serve = websockets.asyncio.server.serve

        def guarded(scene: Handler, *_: object, **options: Any) -> Any:
            def route(connection: ServerConnection) -> Awaitable[None]:
                assert connection.request
                return (bar if gate.admit(connection.request)[1] == _BAR else scene)(connection)

            options["process_request"] = lambda *arguments: _answer(gate, page, *arguments)
            return serve(route, sock=listener, logger=_QUIET, close_timeout=0.2, **options)

        with (
            mock.patch("websockets.asyncio.server.serve", side_effect=guarded) as hook,
            contextlib.redirect_stdout(io.StringIO()),  # its banner has the wrong address
        ):
            super().__init__(host, port, verbose=False)
        if not hook.called:
            self.stop()
            raise InputError(f"viser {viser.__version__} cannot be guarded: install viser 1.1")
        name, port = listener.getsockname()[:2]
        name = socket.gethostname() if name in ("0.0.0.0", "::") else name
        self.address = f"http://{f'[{name}]' if ':' in name else name}:{port}/"
        """Where the page is, less any token."""

    def request_share_url(self, verbose: bool = True) -> None:
        """Any client may ask viser for a public tunnel. None is ever opened."""

    def stop(self) -> None:
        """Close every connection, without viser's remark."""
        with contextlib.redirect_stdout(io.StringIO()):
            super().stop()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"the console cannot listen on {host} port {port}: {reason}. "
            "The parameter port chooses another, and 0 takes any that is free"
        ) from None


def _page() -> str:
    """The page of viser, with our bar above its scene."""
    folder = resources.files("zs_robot.console") / "static"
    style, markup, script = (
        (folder / f"bar.{kind}").read_text("utf-8") for kind in ("css", "html", "js")
    )
    page = (resources.files("viser") / "client/build/index.html").read_text("utf-8")
    head, _, body = page.replace("<title>Viser", "<title>zs_robot", 1).rpartition("<body>")
    return f"{head}<body><style>{style}</style>{markup}<script>{script}</script>{body}"


def _answer(
    gate: Auth, page: str, connection: ServerConnection, request: Request
) -> Response | None:
    """The reply to a request, or None to let it become a socket."""
    try:
        host, rest = gate.admit(request)
    except RefusedError as refusal:
        return connection.respond(HTTPStatus.FORBIDDEN, f"{refusal}\n")
    if "Upgrade" in request.headers and rest in ("", _BAR):
        return None
    if request.path != gate.root:  # a query could point viser's page at another server
        response = connection.respond(HTTPStatus.FOUND, "")
        response.headers["Location"] = gate.root
        return response
    response = connection.respond(HTTPStatus.OK, page)
    del response.headers["Content-Type"]
    response.headers.update(
        {
            "Content-Type": "text/html; charset=utf-8",
            "Content-Security-Policy": _POLICY.format(host=host),
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
        }
    )
    return response
