"""The part `ros` of a kind of robot: all that the nodes and the launch files need of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from zs_robot.kinds import registry

if TYPE_CHECKING:
    from rclpy.node import Node

    from zs_robot.control.controller import Controller
    from zs_robot.ros.doctor import Checks
    from zs_robot.ros.driver import DriverInterface
    from zs_robot.ros.messages.frames import Frames, RobotFrames
    from zs_robot.ros.parameters import RuntimeParameters, SimParameters
    from zs_robot.ros.task_handler import TaskHandler
    from zs_robot.schema import Schema


@dataclass(frozen=True)
class RosAdapter:
    """A kind's `ros` module has one, named `ADAPTER`. `Any` stands for the kind's own robot."""

    frames: Callable[[Any], RobotFrames]
    """The frames that are known without tf."""
    driver: Callable[[Node, RuntimeParameters, Controller, Frames, TaskHandler], DriverInterface]
    """The runtime's interface to the driver. It subscribes to the kind's own topics."""
    simulated_driver: Callable[[Node, Any, SimParameters], object]
    """Adds a simulated robot's topics and timers to `zs_sim`."""
    checks: Callable[[Node, RuntimeParameters, Any], Checks]
    """The checks of `zs-robot doctor`."""
    path_speed: Callable[[Any], float] = lambda _: 0.1
    """The default speed along a path, in m/s."""
    nodes: Mapping[str, Callable[[Sequence[str]], None]] = field(default_factory=dict)
    """The `main` of each of the kind's own nodes, by its name in `zs-robot node`."""
    launch_remappings: Sequence[tuple[str, str]] = ()
    """The remappings that the launch files give to `zs_runtime`."""
    sim_nodes: Mapping[str, type[Schema]] = field(default_factory=dict)
    """The executables that `sim.launch.py` adds, each with the schema of its parameters."""


def adapter_of(kind: str) -> RosAdapter:
    """The ROS adapter of a kind of robot."""
    adapter: RosAdapter = registry.part(kind, "ros").ADAPTER
    return adapter
