"""The parameters of `zs_console`."""

import ipaddress
import re

import pydantic
from pydantic import Field

from zs_robot.schema import Schema


def is_loopback(name: str) -> bool:
    """Whether a host name means this machine, whatever any name server says."""
    try:
        return ipaddress.ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return name == "localhost"


class Parameters(Schema):
    """The node's parameters, as docs/console.md lists them."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8080, ge=0, le=65535, description="The port. 0 takes any that is free.")
    token: str | None = Field(None, description="A secret that begins the page's path.")
    model: str | None = Field(None, description="The model to draw, if not that of zs_runtime.")
    robot: str | None = Field(None, description="The robot to draw, if not that of zs_runtime.")

    @pydantic.model_validator(mode="after")
    def _require_token(self) -> "Parameters":
        if self.token is None and not is_loopback(self.host):
            raise ValueError(
                f"listening on {self.host} needs a token, since whoever opens the console commands "
                "the robot: add -p token:=$(openssl rand -hex 16)"
            )
        if self.token is not None and not re.fullmatch(r"[A-Za-z0-9_-]{16,}", self.token):
            raise ValueError("token needs at least 16 letters, digits, - or _, and nothing else")
        return self
