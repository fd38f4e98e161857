"""How evenly zs_runtime sends its commands, beside a node that only publishes on a timer.

    python benchmarks/pace.py [--rate 500] [--seconds 20] [--mode assisted]

zs_sim runs at that rate too, and a new goal comes each second. The times are those at which DDS
received the commands in this process.
"""

import argparse
import json
import math
import sys
import time
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped
from rclpy.node import Node
from soak import benchmark_node, megabytes, wait_until
from std_msgs.msg import Float64MultiArray

from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.robot import Arm
from zs_robot.ros import topics
from zs_robot.ros.outgoing import task_message
from zs_robot.tasks.types import Goal

_EMPTY_NODE = """
import rclpy, std_msgs.msg, sys
rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
node, message = rclpy.create_node("empty"), std_msgs.msg.Float64MultiArray(data=[0.0] * 6)
publisher = node.create_publisher(type(message), "empty", 10)
node.create_timer(1 / float(sys.argv[1]), lambda: publisher.publish(message))
rclpy.spin(node)
"""


def arrivals(subscription) -> list[float]:
    """When each of the waiting messages came, in seconds."""
    times = []
    while delivery := subscription.handle.take_message(subscription.msg_type, True):
        times.append(1e-9 * (delivery[1]["received_timestamp"] % 10**15))
    return times


def arrivals_alone(node: Node, seconds: float) -> list[float]:
    """The empty node's times before the other nodes start."""
    first, times = [], []
    subscription = node.create_subscription(Float64MultiArray, "empty", first.append, 5000)
    wait_until(lambda: first, node, "the empty node did not publish")
    time.sleep(0.5)
    arrivals(subscription)
    for _ in range(math.ceil(seconds)):
        time.sleep(1)
        times += arrivals(subscription)
    node.destroy_subscription(subscription)
    return times


def pace(rate: float, seconds: int, mode: str) -> dict:
    """The errors of the periods, in microseconds, and what the runtime's process holds."""
    draw, nodes = Generator(Arm.load("ur5e"), np.random.default_rng(0)), ["-m", "zs_robot", "node"]
    goals = [task_message(Goal(draw.goal()))[1] for _ in range(seconds + 2)]
    paced = ["--ros-args", "-p", f"rate:={rate}"]
    with benchmark_node("pace") as (node, start):
        start("-c", _EMPTY_NODE, str(rate))
        alone, statuses = arrivals_alone(node, seconds / 2), []
        start(*nodes, "sim", *paced)
        runtime = start(*nodes, "runtime", *paced, "-p", f"mode:={mode}")
        node.create_subscription(DiagnosticStatus, topics.STATUS, statuses.append, topics.LATCHED)
        publisher = node.create_publisher(PointStamped, topics.GOAL_POINT, 1)
        wait_until(
            lambda: statuses and statuses[-1].message == "idle",
            node,
            "zs_runtime did not become idle",
        )
        heard = {
            name: (node.create_subscription(Float64MultiArray, topic, print, 5000), [])
            for name, topic in (("zs_runtime", topics.COMMANDS), ("empty", "empty"))
        }
        for number, goal in enumerate(goals):
            publisher.publish(goal)
            time.sleep(1 if number else 3)
            for subscription, times in heard.values():
                times += arrivals(subscription)[: None if number > 1 else 0]
        figures = {
            "megabytes": megabytes(runtime),
            "torch_loaded": "libtorch" in Path(f"/proc/{runtime.pid}/maps").read_text(),
        }
    for name, (_, times) in (heard | {"empty_alone": (None, alone)}).items():
        if len(times) < 2:
            sys.exit(f"{name} sent no commands: is the machine busy?")
        errors = np.percentile(np.abs(np.diff(times) - 1 / rate), [50, 99]) * 1e6
        figures[name] = {"commands": len(times), "median_us": errors[0], "p99_us": errors[1]}
    return {"p99_ratio": figures["zs_runtime"]["p99_us"] / figures["empty"]["p99_us"], **figures}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=500.0)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--mode", default="assisted")
    print(json.dumps(pace(**vars(parser.parse_args()))))
