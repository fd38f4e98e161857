"""The real nodes under load, with an empty node's timer beside them for comparison.

python benchmarks/soak.py tasks [MINUTES]    a new task each second, of every kind in turn
python benchmarks/soak.py bulk [MINUTES]     100,000 reward samples ten times a second
"""

import argparse
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped, Pose, PoseStamped, Quaternion
from nav_msgs.msg import Path as PathMessage
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.evaluation.rewards import bumps
from zs_robot.kinds.arm.robot import Arm
from zs_robot.ros import topics
from zs_robot.ros.isolation import private_settings
from zs_robot.ros.outgoing import cloud_message, task_message
from zs_robot.ros.process import STEADY_CLOCK, ros_context, spin
from zs_robot.ros.reporting import TickTimer, key_values
from zs_robot.tasks.types import Goal, RewardSamples

START_TIME, EXIT_TIME = 60.0, 10.0  # s for a node to come up, and to end


def empty_node() -> None:
    """A node that does nothing at 100 Hz, and reports as the runtime does."""
    with ros_context() as ending:
        node, timing = Node("empty"), TickTimer(100.0)
        publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

        def tick() -> None:
            with timing.tick():
                pass

        def report() -> None:
            entry = DiagnosticStatus(name="empty", values=key_values(timing.figures()))
            publisher.publish(DiagnosticArray(status=[entry]))

        node.create_timer(0.01, tick, clock=STEADY_CLOCK)
        node.create_timer(1.0, report, clock=STEADY_CLOCK)
        spin(node, ending)


def cloud(draw: Generator, count: int) -> PointCloud2:
    """Samples of a random reward."""
    points = draw.sample_positions(count, even=True)
    return cloud_message(RewardSamples(points, bumps(draw)(points)), np.float32)


def mixed_tasks(draw: Generator):
    """A goal, a pose, samples and a path, over and over."""
    while True:
        yield task_message(Goal(draw.goal()))[1]
        position, axes = draw.pose()
        turn = dict(zip("xyzw", Rotation.from_matrix(axes).as_quat().tolist(), strict=True))
        yield PoseStamped(pose=Pose(position=point(position), orientation=Quaternion(**turn)))
        yield cloud(draw, 1000)
        corners = [position, draw.workspace.pull_in(position + 0.02)]
        yield PathMessage(poses=[PoseStamped(pose=Pose(position=point(p))) for p in corners])


def point(position: np.ndarray) -> Point:
    """A position as a message."""
    return task_message(Goal(position))[1].point


def megabytes(process: subprocess.Popen) -> int:
    """Resident memory."""
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)


@contextmanager
def benchmark_node(name: str) -> Iterator[tuple[Node, Callable[..., subprocess.Popen]]]:
    """A node on a private domain, and a starter of Python processes that end with it."""
    os.environ.update(private_settings())
    with ExitStack() as stack, ros_context():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)

        def end(process: subprocess.Popen) -> None:
            process.terminate()
            try:
                process.wait(EXIT_TIME)
            except subprocess.TimeoutExpired as error:
                print(error, file=sys.stderr)
                process.kill()

        def start(*arguments: str) -> subprocess.Popen:
            stack.callback(end, process := subprocess.Popen([sys.executable, *arguments]))
            return process

        yield Node(name), start


def wait_until(condition: Callable[[], object], node: Node, what: str) -> None:
    """Spin the node until the condition holds, or else exit and say what did not happen."""
    deadline = time.monotonic() + START_TIME
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"{what} within {START_TIME:g} s")
        rclpy.spin_once(node, timeout_sec=0.1)


def soak(bulk: bool, minutes: float) -> dict:
    """The figures under load. Each fault is listed, and then released.

    They count from a first, small cloud, which waits for the runtime's second process to start.
    """
    draw = Generator(Arm.load("ur5e"), np.random.default_rng(0))
    tasks = itertools.cycle([cloud(draw, 100_000) for _ in range(8)]) if bulk else mixed_tasks(draw)
    with benchmark_node("soak") as (node, start):
        start(__file__, "empty")
        start("-m", "zs_robot", "node", "sim")
        runtime, heard, memory, faults = start("-m", "zs_robot", "node", "runtime"), {}, [], []
        resume = node.create_client(Trigger, topics.RESUME)

        def hear(entry: DiagnosticStatus, name: str) -> None:
            heard[name] = {"message": entry.message} | {p.key: p.value for p in entry.values}

        def on_status(entry: DiagnosticStatus) -> None:
            was_fault = heard.get("status", {}).get("message") == "fault"
            hear(entry, "status")
            if entry.message == "fault" and not was_fault:
                faults.append(heard["status"]["detail"])
                resume.call_async(Trigger.Request())

        node.create_subscription(
            DiagnosticArray, "/diagnostics", lambda m: hear(m.status[0], m.status[0].name), 10
        )
        node.create_subscription(DiagnosticStatus, topics.STATUS, on_status, 10)
        kinds = {PointStamped: topics.GOAL_POINT, PoseStamped: topics.GOAL_POSE}
        kinds |= {PointCloud2: topics.REWARD_SAMPLES, PathMessage: topics.PATH}
        publishers = {kind: node.create_publisher(kind, topic, 1) for kind, topic in kinds.items()}
        wait_until(
            lambda: len(heard) == 3 and heard["zs_runtime"]["message"] == "idle",
            node,
            "the nodes did not become idle",
        )
        publishers[PointCloud2].publish(cloud(draw, 1000))
        wait_until(lambda: heard["status"]["task_id"] == "1", node, "no cloud was taken")
        before, began, period = dict(heard), time.monotonic(), 0.1 if bulk else 1.0
        sent = max(6, round(60 * minutes / period))
        for count in range(1, sent + 1):
            message = next(tasks)
            publishers[type(message)].publish(message)
            rclpy.spin_once(node, timeout_sec=0)  # even if this process has fallen behind
            while (left := began + count * period - time.monotonic()) > 0:
                rclpy.spin_once(node, timeout_sec=left)
            memory.append(megabytes(runtime))
    return {
        "tasks_sent": sent,
        "tasks_taken": int(heard["status"]["task_id"]) - 1,
        "faults": faults,
        "overruns": {
            name: int(heard[name]["overruns"]) - int(before[name]["overruns"])
            for name in ("zs_runtime", "empty")
        },
        "megabytes_by_sixth": [int(np.median(part)) for part in np.array_split(memory, 6)],
        "last_diagnostics": heard["zs_runtime"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("load", choices=["tasks", "bulk", "empty"], help="empty: only that node")
    parser.add_argument("minutes", type=float, nargs="?", default=30.0)
    options = parser.parse_args()
    if options.load == "empty":
        empty_node()
    else:
        print(json.dumps(soak(options.load == "bulk", options.minutes)))
