"""Who may open the console. Whoever can, commands the robot."""

import hmac
import ipaddress
import re
from dataclasses import dataclass

from websockets.http11 import Request

_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9_.-]+)(:\d+)?")


class RefusedError(Exception):
    """A request that the gate does not let in. The message is for whoever made it."""


def is_loopback(name: str) -> bool:
    """Whether a host name means this machine, whatever any name server says."""
    try:
        return ipaddress.ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return name == "localhost"


@dataclass(frozen=True)
class Auth:
    """With a token, every path must begin with it. Without one, the host must be loopback.

    Either keeps out a site that has pointed its own name at this machine. A site that uses the
    console's true address gives itself away by its Origin.
    """

    token: str | None = None

    @property
    def root(self) -> str:
        """The path of the page."""
        return f"/{self.token}/" if self.token else "/"

    def admit(self, request: Request) -> tuple[str, str]:
        """The host that a request names, and what it asks for below the root."""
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
