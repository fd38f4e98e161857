"""The names and quality of service of the topics, and subscriptions that match every publisher."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import PointStamped, PoseStamped
from nav_msgs.msg import Path
from rclpy.node import Node, SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2

JOINT_STATES, DESCRIPTION = "joint_states", "robot_description"
COMMANDS = "forward_position_controller/commands"
GOAL_POINT, GOAL_POSE, REWARD_SAMPLES = "goal_point", "goal_pose", "reward_samples"
PATH, REWARD_OVERLAY, REWARD_FEEDBACK = "path", "reward_overlay", "reward_feedback"
OBJECT_GOAL, OBJECT_GOAL_POINT = "object_goal", "object_goal_point"
OBSTACLES, ESTOP, CONSTRAINT = "obstacles", "estop", "constraint"
STATUS, TASK_VECTOR, MARKERS = "zs_runtime/status", "zs_runtime/task_vector", "zs_runtime/markers"
CANCEL, RESUME = "zs_runtime/cancel", "zs_runtime/resume"
COMMAND, COMMAND_REPLY = "zs_runtime/command", "zs_runtime/command_reply"
PROGRESS = "zs_pretrain/progress"
ODOM, SCAN, REWARD_MAP, IMITATE = "odom", "scan", "reward_map", "imitate"
CMD_VEL, IMU, JOINT_COMMANDS = "cmd_vel", "imu", "joint_commands"
RUNTIME_NODE, SIM_NODE = "zs_runtime", "zs_sim"
REWARD_FORMULA, SIM_FEATURES = "reward_formula", "zs_sim/features"
HELD_OBSTACLES, HELD_OVERLAY = "zs_runtime/obstacles", "zs_runtime/overlay"
ACTIVITY = "zs_console/activity"
EXECUTE = "zs_runtime/execute"

STAMPED_TASKS = {
    GOAL_POINT: PointStamped,
    GOAL_POSE: PoseStamped,
    OBJECT_GOAL_POINT: PointStamped,
    OBJECT_GOAL: PoseStamped,
    PATH: Path,
    REWARD_SAMPLES: PointCloud2,
}
"""The message type of each topic whose tasks have a header."""

RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
HISTORY = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_TWIN_WINDOW = 2.0  # s between the two deliveries of one message, at most
_DIGESTED = 4096  # bytes; should two messages begin alike, the later one still gets through


def open_space_topic(node: Node) -> str:
    """The Bool topic, below the scans' own, on which their source says that nothing is in range."""
    return f"{node.resolve_topic_name(SCAN)}/open_space"


def subscribe_any_qos(
    node: Node, msg_type: type, topic: str, callback: Callable[[Any], None], raw: bool = False
) -> None:
    """Subscribe to latched, reliable and best-effort publishers. A message may come repeatedly."""
    for profile in (HISTORY, QoSProfile(depth=100), BEST_EFFORT):
        node.create_subscription(
            msg_type, topic, callback, profile, event_callbacks=_no_warnings(), raw=raw
        )


def subscribe_volatile(
    node: Node, msg_type: type, topic: str, callback: Callable[[bytes], None]
) -> None:
    """Subscribe to reliable and best-effort publishers, but never to what was sent before.

    A reliable subscription misses best-effort publishers, and a best-effort one loses large
    clouds. So there is one of each, and a message that both deliver is passed on once, undecoded.
    """
    unpaired: list[tuple[float, int, int]] = []

    def receive(lane: int, raw: bytes) -> None:
        now, digest = time.monotonic(), hash((len(raw), raw[:_DIGESTED]))
        unpaired[:] = [entry for entry in unpaired if now - entry[0] < _TWIN_WINDOW]
        for entry in unpaired:
            if entry[1:] == (1 - lane, digest):
                unpaired.remove(entry)
                return
        unpaired.append((now, lane, digest))
        callback(raw)

    for lane, profile in enumerate((RELIABLE, BEST_EFFORT)):
        node.create_subscription(
            msg_type,
            topic,
            partial(receive, lane),
            profile,
            event_callbacks=_no_warnings(),
            raw=True,
        )


def _no_warnings() -> SubscriptionEventCallbacks:
    """A publisher that does not match one subscription matches another: that needs no warning."""
    return SubscriptionEventCallbacks(use_default_callbacks=False)


def comes_only_from(node: Node, topic: str, name: str) -> bool:
    """Whether a topic has one publisher, and that is the node of this name."""
    publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
    return [info.node_name for info in publishers] == [name]
