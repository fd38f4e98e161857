"""The process that serves the runtime's actions, so that decoding a large goal delays no tick."""

import importlib.util
import subprocess
import sys
import time

from rclpy.node import Node

from zs_robot.ros import topics

SOURCE = "action"
"""The status's `source` while the last task came from an action."""
EXECUTE_PACKAGE, NAV2_PACKAGE = "zs_robot_interfaces", "nav2_msgs"
NAVIGATE_TO_POSE, FOLLOW_PATH = "navigate_to_pose", "follow_path"
_SHARED_NAMES = (
    *topics.STAMPED_TASKS,
    *(topics.COMMAND, topics.COMMAND_REPLY, topics.STATUS, topics.ODOM),
    *(topics.EXECUTE, NAVIGATE_TO_POSE, FOLLOW_PATH),
)
_EXIT_TIME = 3.0  # s for the process to deliver its last results
_MIN_LIFE = 10.0  # s; a process that fails sooner would only fail again


class ActionProcess:
    """Runs `action_node.py` with the runtime's names, until `close` or the runtime's death.

    `packages` are the interface packages to serve. Those that are not installed are left out.
    """

    def __init__(self, node: Node, packages: list[str]) -> None:
        self._logger = node.get_logger()
        specs = map(importlib.util.find_spec, packages)
        installed = [spec.name for spec in specs if spec and spec.origin]
        names = {name: node.resolve_topic_name(name) for name in _SHARED_NAMES}
        names |= {"__node": f"{node.get_name()}_actions", "__ns": node.get_namespace()}
        self._command = [
            *(sys.executable, "-m", "zs_robot.ros.action_node", ",".join(installed), "--ros-args"),
            *("-p", f"use_sim_time:={node.get_parameter('use_sim_time').value}"),
            *(word for name, full in names.items() for word in ("-r", f"{name}:={full}")),
        ]
        self._process: subprocess.Popen[bytes] | None = None
        if installed:
            self._start()

    def restart_if_dead(self) -> bool:
        """Start the process again if it has ended, and return whether it had."""
        if not self._process or (code := self._process.poll()) is None:
            return False
        self._logger.error(f"the action server has ended with the status {code}")
        self.close()
        if code < 0 or time.monotonic() > self._started_at + _MIN_LIFE:
            self._start()
        return True

    def close(self) -> None:
        """Close the process's input, on which it aborts its goals and ends."""
        process, self._process = self._process, None
        if process:
            try:
                process.communicate(timeout=_EXIT_TIME)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _start(self) -> None:
        """In its own session, Ctrl-C misses the process, and it can report the runtime's stop."""
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, start_new_session=True
        )
