"""The web server: viser with access control. Whoever can open the page commands the robot."""

import contextlib
import hmac
import io
import logging
import re
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPStatus
from importlib import resources
from typing import Any
from unittest import mock

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from zs_robot.console.parameters import is_loopback
from zs_robot.errors import InputError

Handler = Callable[[ServerConnection], Awaitable[None]]

_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9_.-]+)(:\d+)?")
_BAR = "bar"
# The browser then loads nothing from elsewhere, and no other site can frame the page.
_POLICY = (
    "default-src data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "connect-src data: blob: ws://{host} wss://{host}; "
    "frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
)
_QUIET = logging.Logger("websockets", logging.CRITICAL)  # it logs each page as an error


class RefusedError(Exception):
    """An HTTP request that is not authorised. The message is sent to its client."""


@dataclass(frozen=True)
class Auth:
    """Access control. A path must begin with the token; without a token the host must be loopback.

    Either rule defeats DNS rebinding. A site that uses the console's true address is refused by
    its Origin header.
    """

    token: str | None = None

    @property
    def root(self) -> str:
        """The path of the page."""
        return f"/{self.token}/" if self.token else "/"

    def admit(self, request: Request) -> tuple[str, str]:
        """A request's host, and its path below `root`. Raises RefusedError if not authorised."""
        hosts = [host.lower() for host in request.headers.get_all("Host")]
        if len(hosts) != 1 or not (host := _HOST.fullmatch(hosts[0])):
            raise RefusedError("The request must name one host.")
        own = (f"http://{host[0]}", f"https://{host[0]}")
        if any(origin.lower() not in own for origin in request.headers.get_all("Origin")):
            raise RefusedError("Another site may not use the console.")
        rest = request.path.removeprefix("/")
        if self.token:
            given, _, rest = rest.partition("/")
            if not hmac.compare_digest(given.encode(errors="replace"), self.token.encode()):
                raise RefusedError("The token is missing or wrong: open http://HOST:PORT/TOKEN/")
        elif not is_loopback(host[1]):
            raise RefusedError("Open the console as 127.0.0.1 or localhost.")
        return host[0], rest


class Server(viser.ViserServer):
    """A server of one page with two websockets: viser's, and the status bar's.

    viser has no hook for requests, and moves on from a busy port. So its call to `serve` is
    patched to use our socket and `auth`. setup.py pins the version for which that works.
    """

    def __init__(self, host: str, port: int, auth: Auth, bar: Handler) -> None:
        listener, page = _listen(host, port), _page()
        serve = websockets.asyncio.server.serve

        def guarded(scene: Handler, *_: object, **options: Any) -> Any:
            def route(connection: ServerConnection) -> Awaitable[None]:
                assert connection.request
                return (bar if auth.admit(connection.request)[1] == _BAR else scene)(connection)

            options["process_request"] = lambda *arguments: _answer(auth, page, *arguments)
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
        """The page's URL, without the token."""

    def request_share_url(self, verbose: bool = True) -> None:
        """Ignore a client's request for a public tunnel."""

    def stop(self) -> None:
        """Close every connection, without printing viser's notice."""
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
    """Viser's HTML, with the status bar above its scene."""
    folder = resources.files("zs_robot.console") / "static"
    style, markup, script = (
        (folder / f"bar.{kind}").read_text("utf-8") for kind in ("css", "html", "js")
    )
    page = (resources.files("viser") / "client/build/index.html").read_text("utf-8")
    head, _, body = page.replace("<title>Viser", "<title>zs_robot", 1).rpartition("<body>")
    return f"{head}<body><style>{style}</style>{markup}<script>{script}</script>{body}"


def _answer(
    auth: Auth, page: str, connection: ServerConnection, request: Request
) -> Response | None:
    """The reply to a request, or None to upgrade it to a websocket."""
    try:
        host, rest = auth.admit(request)
    except RefusedError as refusal:
        return connection.respond(HTTPStatus.FORBIDDEN, f"{refusal}\n")
    if "Upgrade" in request.headers and rest in ("", _BAR):
        return None
    if request.path != auth.root:  # a query could point viser's page at another server
        response = connection.respond(HTTPStatus.FOUND, "")
        response.headers["Location"] = auth.root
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
