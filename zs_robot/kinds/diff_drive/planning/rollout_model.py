"""What a model gives a base's look-ahead. Poses are in the frame of the window."""

import numpy as np

from zs_robot.arrays import norm
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.diff_drive.planning.servos import steer
from zs_robot.kinds.diff_drive.poses import moved, placed_by, point_at, seen_from
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.objective import Setpoint

_REMAINING = 15  # periods


class MobileRolloutModel:
    """The actor, the fitted step model, and F·z."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, architecture = runtime, runtime.networks.architecture
        self.period, self.discount = architecture.period, architecture.discount

    def focus(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take this tick's aim."""
        self._latent, self._scale = setpoint.latent, norm(setpoint.vector)[0]
        return setpoint.points[0]

    def act(self, joints: np.ndarray) -> np.ndarray:
        """The actor's actions."""
        return self._runtime.act(joints, self._latent)

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The step model's prediction."""
        return self._runtime.step(joints, actions)

    def value(self, joints: np.ndarray) -> np.ndarray:
        """F·z, in the units of the reward."""
        return self._scale * self._runtime.value(joints, self._latent)


class SteeringRolloutModel:
    """With nothing learned: steering, ideal arcs, and the present reward in place of F·z."""

    def __init__(self, model: Model) -> None:
        self._base = model.base
        self.period, self.discount = model.architecture.period, model.architecture.discount

    def focus(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take this tick's aim."""
        self._setpoint, self._pose, self._target = (
            setpoint,
            joints,
            seen_from(joints, setpoint.points[0]),
        )
        return setpoint.points[0]

    def act(self, joints: np.ndarray) -> np.ndarray:
        """Head for the target."""
        offsets = np.array([seen_from(pose, self._target) for pose in joints])
        return self._base.feasible(steer(offsets)) / self._base.speeds

    def step(self, joints: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The poses one period later."""
        return moved(joints, self._base.speeds * actions * self.period)

    def value(self, joints: np.ndarray) -> np.ndarray:
        """As if the base stayed there a while."""
        return _REMAINING * self._setpoint.reward(placed_by(self._pose, point_at(joints)))
