"""The doctor's checks of a tabletop robot: an arm's, the gripper's and the tracker's."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray

from zs_robot.kinds.arm.ros.checks import ArmChecks
from zs_robot.kinds.tabletop.messages import ObjectPose
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.ros.driver import GRIPPER_COMMANDS
from zs_robot.kinds.tabletop.ros.object_pose import OBJECT_POSE, ObjectPoseInput
from zs_robot.kinds.tabletop.tracking import upright
from zs_robot.ros import topics
from zs_robot.ros.doctor import Finding, rate_finding
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.process import STEADY_CLOCK
from zs_robot.ros.ros2_control import JointOrder
from zs_robot.ros.transforms import make_lookup

_MAX_DELAY, _MAX_NOISE = 0.1, 0.003  # s and m: the most that the models are trained with
_HEIGHT_TOLERANCE = 0.005  # m


class TabletopChecks(ArmChecks):
    """Adds the gripper's controller, and the tracker's view of an object that lies still."""

    def __init__(self, node: Node, settings: RuntimeParameters, robot: TabletopRobot) -> None:
        joints = settings.driver_joints(robot)
        super().__init__(node, settings, robot.arm, joints)
        self._robot, self._gripper_joint = robot, joints[-1]
        self._gripper_order = JointOrder(node, GRIPPER_COMMANDS)
        frames = Frames(robot, make_lookup(node), settings.prefix)
        self._object = ObjectPoseInput(frames, node.get_clock())
        self._pose_arrivals: list[float] = []
        self._poses: list[ObjectPose] = []
        node.create_subscription(PoseStamped, OBJECT_POSE, self._on_pose, topics.BEST_EFFORT)
        node.create_timer(0.05, self._gripper_order.poll, clock=STEADY_CLOCK)

    def findings(self) -> list[Finding]:
        """Judge what has been received."""
        return [*super().findings(), *self._gripper_findings(), *self._tracker_findings()]

    def controllers(self) -> list[str]:
        """The arm's controller and the gripper's."""
        return [*super().controllers(), self._gripper_order.controller]

    def _on_pose(self, message: PoseStamped) -> None:
        self._pose_arrivals.append(now := time.monotonic())
        self._object.update(message, now)
        if pose := self._object.pose(now):
            self._poses.append(pose)

    def _gripper_findings(self) -> Iterator[Finding]:
        topic, *others = self._command_findings(GRIPPER_COMMANDS, Float64MultiArray, "zs_runtime")
        yield topic._replace(subject="gripper topic")
        for failed in (one for one in others if one.good is False):
            yield Finding("gripper topic", False, f"{failed.subject}: {failed.text}")
        if order := self._gripper_order.poll():
            objection = self._gripper_order.objection(order, [self._gripper_joint])
            yield Finding("gripper joint", not objection, objection or "the controller's is ours")

    def _tracker_findings(self) -> Iterator[Finding]:
        yield self._source_finding("tracker topic", OBJECT_POSE, PoseStamped)
        timeout = self._robot.description.timeouts.object_pose
        yield rate_finding("tracker rate", self._pose_arrivals, timeout)
        if warning := self._object.warning():
            yield Finding("tracker", False, warning)
        elif self._poses:
            yield from pose_findings(self._robot, self._poses)


def pose_findings(robot: TabletopRobot, poses: Sequence[ObjectPose]) -> Iterator[Finding]:
    """Whether a tracker's poses are prompt and steady, and those of an object on the table."""
    positions, orientations, ages = map(np.array, zip(*poses, strict=True))
    if not (np.isfinite(positions).all() and np.isfinite(orientations).all()):
        yield Finding("object", False, "a pose is not finite, or its quaternion is not a unit one")
        return
    centre, delay, noise = np.median(positions, 0), np.median(ages), positions.std(0).max()
    for subject, value, most, unit in (
        ("tracker delay", delay, _MAX_DELAY, "ms"),
        ("tracker noise", noise, _MAX_NOISE, "mm"),
    ):
        text = f"{1000 * value:.1f} {unit}; the model was trained with up to {1000 * most:g} {unit}"
        yield Finding(subject, True if value <= most else None, text)
    area, place = robot.description.area, ", ".join(f"{value:.3f}" for value in centre)
    inside = bool(((area.lower <= centre[:2]) & (centre[:2] <= area.upper)).all())
    yield Finding("object", inside, f"at ({place}), {'in' if inside else 'outside'} its area")
    if not upright(orientations[-1], robot.object_half_size)[1]:
        yield Finding("object", False, "it lies on its side, or its axes are not those of `size`")
    gap = centre[2] - robot.features[2].lower
    resting = bool(abs(gap) <= _HEIGHT_TOLERANCE)
    text = (
        f"its underside is {1000 * abs(gap):.0f} mm {'above' if gap > 0 else 'below'} the table: "
        "the pose must be of its centre; check table_height and the camera's calibration"
    )
    yield Finding("object height", resting, "it rests on the table" if resting else text)
