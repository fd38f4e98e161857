"""The clock of `zs_sim` for a robot that balances: a busy computer gives slow motion, not a fall.

The simulation waits for a late `zs_runtime`, and `MujocoDriver.paused` is the other half.
"""

import math
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.time import Time

from zs_robot.kinds.mujoco.driver import Command
from zs_robot.kinds.mujoco.sim import Simulation
from zs_robot.ros import topics
from zs_robot.ros.process import STEADY_CLOCK
from zs_robot.ros.sim_node import RealTime

_LEAD = 1.5  # control periods that are simulated after a command, before the next is waited for
_PATIENCE = 1.0  # s of waiting, after which the runtime counts as dead and its last command stands
_SLEW = 0.05  # the share by which the stamps run fast, until they have made up for lost time


class Lockstep(RealTime):
    """Real time, except while a command of `zs_runtime` is overdue.

    The stamps leave out the time that was lost, so that the velocities explain the motion.
    """

    def __init__(self, node: Node, simulation: Simulation) -> None:
        super().__init__(node, simulation, max_catch_up=simulation.robot.period)
        self._budget, self._commanded_at, self._lag = math.inf, -math.inf, 0.0
        self._has_runtime = False
        node.create_timer(0.5, self._look_for_runtime, clock=STEADY_CLOCK)

    def subscribe_to_commands(self, msg_type: type, topic: str, read: Callable[[Any], Any]) -> None:
        """Apply the commands. After joint targets from the runtime, the next are waited for."""

        def read_and_note(message: Any) -> Command:
            command: Command = read(message)
            awaited = self._has_runtime and command.positions is not None
            self._budget = _LEAD * self._simulation.robot.period if awaited else math.inf
            self._commanded_at = self._time
            return command

        super().subscribe_to_commands(msg_type, topic, read_and_note)

    def _look_for_runtime(self) -> None:
        topic, name = topics.JOINT_COMMANDS, topics.RUNTIME_NODE
        self._has_runtime = topics.comes_only_from(self._node, topic, name)

    def _advance(self, elapsed: float, now: Time) -> None:
        if self._time > self._commanded_at + _PATIENCE:
            self._budget = math.inf
        seconds = min(elapsed, self._max_catch_up, self._budget)
        self._budget -= seconds
        self._lag = max(0.0, self._lag + elapsed - (1 + _SLEW) * seconds)
        if seconds:
            self._simulation.advance(seconds)
            nanoseconds = max(0, now.nanoseconds - round(1e9 * self._lag))
            self._stamp = Time(nanoseconds=nanoseconds, clock_type=now.clock_type)
