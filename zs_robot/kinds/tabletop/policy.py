"""The policy of a tabletop robot: the actor's estimate of argmax F·z, as a command for the tool."""

from typing import NamedTuple

import numpy as np

from zs_robot.arrays import Array, norm
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.tabletop.backward import Tasks
from zs_robot.kinds.tabletop.networks import Networks
from zs_robot.kinds.tabletop.observation import ACTIONS, Shapes, ToolState, observe
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.namespaces import namespace_of

_LINEAR_SHARE = 0.35  # the rest of a speed grows with the action's square, for fine motion


class ToolCommand(NamedTuple):
    """What the arm and the gripper should do for one period."""

    velocity: Array
    """The tool's vx, vy, vz and wz in the base frame."""
    width: Array
    """The gripper's target opening. One below the object's width squeezes it."""


class ActorPolicy:
    """A function of the observation and z alone. Call it once in each `period`."""

    def __init__(self, model: Model) -> None:
        self._networks: Networks = model.networks()
        self._robot = self._networks.backward.robot
        self._shapes, self.period = Shapes.of(self._robot), float(model.architecture.period)
        self._described: tuple[np.ndarray, Tasks] | None = None
        self.reset()

    def reset(self) -> None:
        """Forget the last action."""
        self._action = np.zeros((1, ACTIONS), np.float32)

    def __call__(self, state: ToolState, task_vector: np.ndarray) -> ToolCommand:
        """The command for a state of one robot."""
        backward = self._networks.backward
        if self._described is None or self._described[0] is not task_vector:
            self._described = task_vector, backward.describe(task_vector)
        inputs, frames = observe(backward, state, self._shapes, self._action, self._described[1])
        self._action = frames.to_base(self._networks.actor(inputs))
        return ToolCommand(*(part[0] for part in commands(self._robot, self._action)))


def commands(robot: TabletopRobot, actions: Array) -> ToolCommand:
    """The velocities (n, 4) and openings (n,) that actions (n, 5) stand for."""
    xp, parts = namespace_of(actions), []
    actions = xp.asarray(actions, dtype=xp.float_type)
    for part, top in (actions[:, :3], robot.tool_speed), (actions[:, 3:4], robot.turn_speed):
        size = norm(part)
        share = size.clip(max=1)
        parts.append(top * part / size * share * (_LINEAR_SHARE + (1 - _LINEAR_SHARE) * share))
    return ToolCommand(xp.hstack(parts), robot.max_width * (1 + actions[:, 4]) / 2)
