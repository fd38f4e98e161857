"""The bar at the top of the page: the status, and the stop button.

It has a socket of its own, so a stop waits behind nothing that the scene sends or asks for.
"""

import contextlib
import json
from collections.abc import Callable, Mapping

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed


class Bar:
    """Runs on the server's event loop, where it calls the function of each button pressed."""

    def __init__(self, buttons: Mapping[str, Callable[[], None]]) -> None:
        self._buttons = buttons
        self._connections: set[ServerConnection] = set()

    async def serve(self, connection: ServerConnection) -> None:
        """Listen to one page until it closes."""
        self._connections.add(connection)
        try:
            with contextlib.suppress(ConnectionClosed):
                async for word in connection:
                    if isinstance(word, str) and word in self._buttons:
                        self._buttons[word]()
        finally:
            self._connections.remove(connection)

    def show(self, texts: Mapping[str, str]) -> None:
        """Tell every page. One that hears nothing for a second says that it is cut off."""
        broadcast(self._connections, json.dumps(texts))
