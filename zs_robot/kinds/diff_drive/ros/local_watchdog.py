"""Discovery of a base's watchdog, and the local one that the runtime starts if there is none."""

import subprocess
import sys
from collections.abc import Mapping

from rclpy.node import Node

from zs_robot.kinds.diff_drive.ros import watchdog
from zs_robot.ros import topics

NAME = "zs_watchdog_local"


def watchdog_topics(node: Node) -> tuple[str, str]:
    """The full names of the watchdog's input and of the driver's, after `node`'s remappings."""
    resolved = node.resolve_topic_name(topics.CMD_VEL)
    namespace, _, leaf = resolved.rpartition("/")
    namespace = namespace.removesuffix("/zs_watchdog")
    return f"{namespace}/zs_watchdog/{leaf}", f"{namespace}/{leaf}"


def watchdogs_on(node: Node, topic: str) -> list[str]:
    """The names of the watchdogs that listen on `topic`. A recorder or an echo is none."""
    names = (info.node_name for info in node.get_subscriptions_info_by_topic(topic))
    return [name for name in names if "watchdog" in name]


class LocalWatchdog:
    """A watchdog process that outlives the runtime, however that ends, until the base has stopped.

    `source` and `driver` are the full names of the topics that it relays from and to.
    """

    def __init__(self, source: str, driver: str, parameters: Mapping[str, bool]) -> None:
        self._command = [sys.executable, watchdog.__file__, watchdog.UNTIL_EOF, "--ros-args"]
        namespace = driver.rpartition("/")[0] or "/"
        names = {"__node": NAME, "__ns": namespace, watchdog.INPUT: source, "cmd_vel": driver}
        for flag, values in (("-r", names), ("-p", parameters)):
            for name, value in values.items():
                self._command += [flag, f"{name}:={value}"]
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        """Whether the process has been started, and neither stopped nor killed."""
        return self._process is not None and self._process.poll() is None

    @property
    def died(self) -> bool:
        """Whether the process has ended without being told to."""
        return self._process is not None and not self.running

    def start(self) -> None:
        """Start the process in its own session, where signals to our process group miss it."""
        self.stop()
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, start_new_session=True
        )

    def stop(self) -> None:
        """Close the watchdog's input, as the runtime's death would. It stops the base, and ends."""
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process = None
