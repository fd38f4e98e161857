"""The console's guards, on a server of its own with no robot behind it."""

import http.client
import re
import socket
from pathlib import Path
from unittest import mock

import msgspec
import pytest
import viser
from dds import wait_for
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from zs_robot import InputError
from zs_robot.console.bar import Bar
from zs_robot.console.parameters import Parameters
from zs_robot.console.server import Auth, Server
from zs_robot.schema import validate

TOKEN = "0123456789abcdef"


def serve(token):
    presses = []
    server = Server("127.0.0.1", 0, Auth(token), Bar({"stop": lambda: presses.append(1)}).serve)
    server.presses = presses
    yield server
    server.stop()


@pytest.fixture(scope="module")
def local():
    yield from serve(None)


@pytest.fixture(scope="module")
def locked():
    yield from serve(TOKEN)


def get(server, path="/", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.get_port(), timeout=30)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    return response


def open_socket(server, path, host="127.0.0.1", origin="http://{host}:{port}"):
    """Always to the server, whatever name the request gives it."""
    port = server.get_port()
    return connect(
        f"ws://{host}:{port}{path}",
        sock=socket.create_connection(("127.0.0.1", port)),
        origin=origin.format(host=host, port=port),
        subprotocols=[f"viser-v{viser.__version__}"],
        max_size=None,
    )


def test_it_listens_on_loopback_unless_it_has_a_token():
    assert (Parameters().host, Parameters().port) == ("127.0.0.1", 8080)
    for host in ("0.0.0.0", "::", "192.168.1.5", "robot.local", "127.0.0.1.example.com"):
        with pytest.raises(InputError, match="needs a token"):
            validate(Parameters, {"host": host}, "")
        assert validate(Parameters, {"host": host, "token": TOKEN}, "").host == host
    with pytest.raises(InputError, match="at least 16"):
        validate(Parameters, {"host": "0.0.0.0", "token": "secret"}, "")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_its_own_page_can_press_stop(local, host):
    local.presses.clear()
    with open_socket(local, "/bar", host) as bar:
        bar.send("no such button")
        bar.send("stop")
        assert wait_for(lambda: local.presses) == [1]


@pytest.mark.parametrize("path", ["/", "/bar"])
@pytest.mark.parametrize(
    "request_from",
    [
        {"origin": "https://site.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"host": "rebound.example"},
        {"host": "localhost.rebound.example"},
    ],
)
def test_another_site_gets_no_socket(local, path, request_from):
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(local, path, **request_from)


def test_the_page_cannot_be_framed_or_pointed_elsewhere(local):
    page = get(local)
    assert 'id="stop"' in page.text
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert get(local, Host="rebound.example").status == 403
    assert get(local, "/?websocket=ws://site.example").headers["Location"] == "/"


def test_with_a_token_nothing_is_served_without_it(locked):
    for path in ("/", "/bar", f"/{TOKEN[:-1]}/bar", f"/x/{TOKEN}/"):
        assert get(locked, path).status == 403
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(locked, path)
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(locked, f"/{TOKEN}/bar", origin="https://site.example")
    assert get(locked, f"/{TOKEN}/", Host="robot.local:8080").status == 200
    with open_socket(locked, f"/{TOKEN}", "robot.local") as scene:
        assert scene.recv(30)


def test_a_client_that_asks_for_a_tunnel_gets_none(local):
    asked = mock.patch.object(local, "request_share_url", wraps=local.request_share_url)
    with mock.patch("viser._viser.ViserTunnel") as tunnel, asked as request:
        with open_socket(local, "/") as scene:
            scene.send(msgspec.msgpack.encode({"type": "ShareUrlRequest"}))
            wait_for(lambda: request.called)
        assert local.request_share_url() is None
    tunnel.assert_not_called()


def test_a_busy_port_is_an_error_and_the_address_is_the_true_one(local):
    assert local.address == f"http://127.0.0.1:{local.get_port()}/"
    with pytest.raises(InputError, match=f"port {local.get_port()}: Address already in use"):
        Server("127.0.0.1", local.get_port(), Auth(), Bar({}).serve)


def test_the_manual_lists_exactly_the_parameters():
    page = (Path(__file__).parents[1] / "docs" / "console.md").read_text()
    table = page.split("## Parameters")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.M)) == set(Parameters.model_fields)
