"""`zs_runtime_actions`: the action servers. `zs_runtime` starts it, and closes its input to end it.

Its first argument names the interface packages to serve, with commas between.
"""

import os
import sys
import threading
import time

import rclpy
from rclpy.executors import SingleThreadedExecutor

from zs_robot.ros.action_goals import GoalQueue
from zs_robot.ros.action_process import EXECUTE_PACKAGE, NAV2_PACKAGE
from zs_robot.ros.process import dropping_undecodable, ros_context

_DELIVERY_TIME = 0.3  # s for the last results to reach their clients


def main(packages: str, *arguments: str) -> None:
    """Serve until the runtime ends, and then abort the goals that are left."""
    with ros_context(arguments) as ending:
        node = rclpy.create_node("zs_runtime_actions", start_parameter_services=False)
        queue, executor = GoalQueue(node), SingleThreadedExecutor()
        if EXECUTE_PACKAGE in packages.split(","):
            from zs_robot.ros.execute_server import ExecuteServer

            ExecuteServer(node, queue)
        if NAV2_PACKAGE in packages.split(","):
            from zs_robot.ros.nav2_server import Nav2Server

            Nav2Server(node, queue)
        executor.add_node(node)
        threading.Thread(target=_set_at_end_of_input, args=[ending], daemon=True).start()
        busy_until = 0.0
        while not ending.is_set() or time.monotonic() < busy_until:
            with dropping_undecodable(node):
                executor.spin_once(timeout_sec=0.1)
            if queue.runs:
                busy_until = time.monotonic() + _DELIVERY_TIME
                if ending.is_set():
                    queue.abort_all("zs_runtime has shut down")
        node.destroy_node()


def _set_at_end_of_input(ending: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    ending.set()


if __name__ == "__main__":
    main(*sys.argv[1:])
