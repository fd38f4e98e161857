"""The networks of each kind of robot."""

from collections.abc import Mapping

from zs_robot.arrays import Array, Backend
from zs_robot.kinds.arm.networks import ArmNetworks
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.networks import MobileNetworks
from zs_robot.reaching.model.networks import Architecture, Networks
from zs_robot.robots.kinds import Robot


def layer_sizes(robot: Robot, architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """The width of every layer of each network, inputs first."""
    kind = ArmNetworks if isinstance(robot, Arm) else MobileNetworks
    return kind.layer_sizes(robot, architecture)


def networks_of(
    robot: Robot, architecture: Architecture, weights: Mapping[str, Array], backend: Backend
) -> Networks:
    """The networks, on `backend`."""
    if isinstance(robot, Arm):
        return ArmNetworks(robot, architecture, weights, backend)
    return MobileNetworks(robot, architecture, weights, backend)
