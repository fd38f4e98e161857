"""The feedback and results of Nav2's actions, whose fields differ between ROS distributions."""

import math
from typing import Any

from zs_robot.ros.outcome import Outcome

_CREEPING = 0.01  # m/s, below which no time of arrival is estimated
# Nav2's error codes. Jazzy's NavigateToPose has the field but names no codes; Humble has neither.
_NAVIGATION_UNKNOWN, _NAVIGATION_TF_ERROR = 9000, 9002
_PATH_UNKNOWN, _PATH_TF_ERROR, _INVALID_PATH, _FAILED_TO_MAKE_PROGRESS = 100, 102, 103, 105


def navigation_feedback(feedback: Any, odometry: Any, distance: float, elapsed: float) -> None:
    """Fill in the feedback of NavigateToPose, from metres to go and seconds so far."""
    speed = _speed(odometry)
    feedback.current_pose.header, feedback.current_pose.pose = odometry.header, odometry.pose.pose
    feedback.distance_remaining = distance
    _set_seconds(feedback.navigation_time, elapsed)
    _set_seconds(feedback.estimated_time_remaining, distance / speed if speed > _CREEPING else 0.0)


def path_feedback(feedback: Any, odometry: Any, distance: float) -> None:
    """Fill in the feedback of FollowPath. From Lyrical on, it is within `tracking_feedback`."""
    if tracking := getattr(feedback, "tracking_feedback", None):
        tracking.header = tracking.robot_pose.header = odometry.header
        tracking.robot_pose.pose, tracking.remaining_path_length = odometry.pose.pose, distance
    (tracking or feedback).distance_to_goal = distance
    (tracking or feedback).speed = _speed(odometry)


def navigation_result(result: Any, outcome: Outcome) -> Any:
    """The result of NavigateToPose, filled in."""
    code = _NAVIGATION_TF_ERROR if _lacks_transform(outcome) else _NAVIGATION_UNKNOWN
    return _with_error(result, outcome, code)


def path_result(result: Any, outcome: Outcome) -> Any:
    """The result of FollowPath, filled in."""
    codes = {"refused": _INVALID_PATH, "blocked": _FAILED_TO_MAKE_PROGRESS}
    code = _PATH_TF_ERROR if _lacks_transform(outcome) else codes.get(outcome.ending, _PATH_UNKNOWN)
    return _with_error(result, outcome, code)


def _with_error(result: Any, outcome: Outcome, code: int) -> Any:
    """As in Nav2, a cancel or a pre-emption is no error."""
    if hasattr(result, "error_code") and not outcome.success:
        result.error_code = 0 if outcome.ending in ("cancelled", "preempted") else code
        result.error_msg = outcome.text
    return result


def _lacks_transform(outcome: Outcome) -> bool:
    return "frame '" in outcome.text


def _speed(odometry: Any) -> float:
    speed = math.hypot(odometry.twist.twist.linear.x, odometry.twist.twist.linear.y)
    return speed if math.isfinite(speed) else 0.0


def _set_seconds(duration: Any, seconds: float) -> None:
    duration.sec, duration.nanosec = divmod(round(1e9 * seconds), 10**9)
