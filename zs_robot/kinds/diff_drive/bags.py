"""A base's transitions from a rosbag2 recording."""

from pathlib import Path

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.robots import recordings as bag
from zs_robot.robots.recordings import Recorded, Timeline

_STATE = "nav_msgs/msg/Odometry"
_COMMANDS = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
_WATCHDOG_INPUT = "zs_watchdog/cmd_vel"
_MOVED, _TOO_FAST = 0.02, 1.5  # of the speed limits


def read_moves(
    path: Path,
    base: MobileBase,
    period: float,
    state_topic: str | None = None,
    command_topic: str | None = None,
) -> Transitions:
    """Read `odom`, and `cmd_vel` if that is there too.

    Where there are no commands, the motion itself stands for them. Gaps, rests, and moves faster
    than the speed limits, such as a jump of the odometry, are left out.
    """
    recorded = odometry(path, state_topic)
    poses, commands = recorded.series, _commands(path, recorded, command_topic)
    times = bag.starts(poses[0], period)
    before, halfway, after = (bag.sampled(poses, times + period * share) for share in (0, 0.5, 1))
    x, y, turn = (after - before).T
    moved = np.column_stack([x * np.cos(halfway[:, 2]) + y * np.sin(halfway[:, 2]), turn]) / period
    twists = moved if commands is None else _mean_commands(commands, times, period)
    twists = np.where(np.isnan(twists), moved, twists)
    speeds = np.abs([np.hypot(x, y) / period, moved[:, 1]] / base.speeds[:, None]).max(0)
    usable = np.isfinite(moved).all(1) & (speeds > _MOVED) & (speeds <= _TOO_FAST)
    usable &= (np.abs(twists) <= _TOO_FAST * base.speeds).all(1)
    bag.require_motion(path, period, usable)
    return Transitions(before[usable], twists[usable], after[usable], period)


def odometry(path: Path, topic: str | None = None) -> Recorded:
    """The recorded x, y and unwrapped heading."""
    topics = bag.state_topics(path, _STATE, "odom", topic)
    bag.require_one(path, topics, "--state-topic")
    rows = []
    for _, arrival, stamp, content in bag.messages(path, [_STATE], topics):
        position, turn = content.pose.pose.position, content.pose.pose.orientation
        rows.append((arrival, stamp, position.x, position.y, 2 * np.arctan2(turn.z, turn.w)))
    table = np.reshape(rows, (-1, 5))
    table = table[np.isfinite(table).all(1)]
    if len(table) == 0:
        raise InputError(f"{path} has no finite pose in its odom")
    timeline = Timeline(table[:, 0], table[:, 1])
    known = bag.first_at_each_time(timeline.times)
    times, (x, y, headings) = timeline.times[known], table[known, 2:].T
    series = [list(zip(times, values, strict=True)) for values in (x, y, np.unwrap(headings))]
    return Recorded(series, timeline, topics[0])


def _commands(path: Path, states: Recorded, named: str | None) -> np.ndarray | None:
    """The commands' times and twists (n, 3), if there are any."""
    topics = [
        topic
        for topic in bag.find_topics(path, _COMMANDS, "cmd_vel", named)
        if named or bag.related(topic, states.topic)
    ]
    # The watchdog's output is what the base was given.
    topics = [topic for topic in topics if not topic.endswith(_WATCHDOG_INPUT)] or topics
    bag.require_one(path, topics, "--command-topic")
    rows = []
    for _, arrival, stamp, content in bag.messages(path, _COMMANDS, topics):
        twist = getattr(content, "twist", content)
        rows.append((arrival, stamp, twist.linear.x, twist.angular.z))
    if not rows:
        return None
    table = np.array(rows)
    times = states.timeline.place(table[:, 0], table[:, 1])
    return np.column_stack([times, table[:, 2:]])[np.argsort(times, kind="stable")]


def _mean_commands(commands: np.ndarray, times: np.ndarray, period: float) -> np.ndarray:
    """The mean twist over the period from each of `times`, or NaN after a second of silence.

    Teleoperation sends a twist only now and then, and each stands until the next.
    """
    moments = times[:, None] + period * np.linspace(0.1, 0.9, 5)
    latest = commands[np.searchsorted(commands[:, 0], moments, "right") - 1]
    ages = moments - latest[..., 0]
    return np.where(((ages >= 0) & (ages < 1))[..., None], latest[..., 1:], np.nan).mean(1)
