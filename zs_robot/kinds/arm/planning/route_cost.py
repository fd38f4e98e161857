"""The return that an arm forgoes on a route through joint space, by its task's true reward."""

from typing import NamedTuple

import numpy as np

from zs_robot.kinds.arm.features import ArmFeatures
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.reaching.tasks.named_reward import NamedReward, Values, points_of
from zs_robot.reaching.tasks.objective import Setpoint

_HURRY = 0.1  # regret that is added everywhere, so that even a flat reward is not dawdled over
_DEEPEST = 100.0  # of the task's range: the most regret, and that of breaking the constraint
_HAZARD = 30.0  # regret at a penalised sample. It falls with the square, to 0 at the zones' radius.
_MARGINS = {"m": 0.025, "rad": 0.04, "1": 0.04}  # by unit: the room left for errors of tracking
_SPEEDS = np.geomspace(1, 0.03, 16)  # the shares of the tool's speed limit that are tried
_OVERSHOOT = 1.08  # of the tool's speed over what it is asked for
_TURNING = 0.5  # of the joints' acceleration limit, which a bend may use


class Appraisal(NamedTuple):
    """The costs of c routes of n segments each, and how fast to follow them."""

    costs: np.ndarray
    """(c,) the integral over time of the regret: the best reward less the reward on the way."""
    dips: np.ndarray
    """(c,) the most by which the regret on the way exceeds that at both ends."""
    tool_speeds: np.ndarray
    """(c, n) the best speed of the tool in each segment, in m/s."""
    bend_speeds: np.ndarray
    """(c, n) the most that the route's bends allow, as the norm of the scaled joint velocities."""


class RouteCost:
    """Appraises routes by the limits of speed and acceleration. It knows nothing of collisions."""

    def __init__(self, scene: Scene, setpoint: Setpoint, features: ArmFeatures) -> None:
        self._scene, self._setpoint, self._features = scene, setpoint, features
        description = scene.arm.description
        self._limits, self._scales = description.limits, scene.arm.scales
        self._margins = _MARGINS | {"m": _MARGINS["m"] * description.workspace.scale}
        self._best = float(setpoint.reward(setpoint.points).max())

    def __call__(self, routes: np.ndarray, velocity: np.ndarray) -> Appraisal:
        """Appraise routes (c, n + 1, j), for an arm that enters them at joint velocities (j,)."""
        limits, shape = self._limits, routes.shape[:2]
        values = self._features(routes.reshape(-1, routes.shape[2]))
        regrets = self._regrets(values).reshape(shape)
        dips = regrets.max(1) - regrets[:, [0, -1]].max(1)
        regrets = _HURRY + (regrets[:, 1:] + regrets[:, :-1]) / 2
        steps = np.diff(routes, axis=1) / self._scales
        strides = _lengths(np.diff(points_of(values).reshape(*shape, 3), axis=1))
        bends = np.abs(np.diff(steps, axis=1, prepend=steps[:, :1])).max(2)
        bend_times = np.sqrt(bends / (_TURNING * limits.joint_acceleration)) + 1e-9
        least_times = np.maximum(np.abs(steps).max(2) / limits.joint_speed, bend_times)
        speeds, times = (
            np.full_like(strides, limits.tool_speed),
            np.maximum(least_times, strides / limits.tool_speed),
        )
        if (task := self._setpoint.posture) and "speed" in task.reward.names:
            speeds, times, regrets = self._paced(task.reward, values, strides, times, regrets)
        # A change of velocity delays the whole route by about half the time that it takes.
        change = np.abs(steps[:, 0] / times[:, :1] - velocity / self._scales).max(1)
        times[:, 0] += change**2 / (2 * limits.joint_acceleration * limits.joint_speed)
        return Appraisal((regrets * times).sum(1), dips, speeds, _lengths(steps) / bend_times)

    def _regrets(self, values: Values) -> np.ndarray:
        setpoint, tools = self._setpoint, points_of(values)
        if setpoint.posture:
            regrets = -setpoint.posture.reward.cautious(values, self._margins)
        else:
            regrets = self._best - setpoint.reward(tools)
        regrets = regrets.clip(0, _DEEPEST)
        for zones in setpoint.zones:
            regrets += _HAZARD * zones.hazard(tools) ** 2
        if constraint := self._scene.constraint:
            regrets += _DEEPEST * ~constraint.holds(values)
        return regrets

    def _paced(
        self,
        reward: NamedReward,
        values: Values,
        strides: np.ndarray,
        times: np.ndarray,
        regrets: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best speed for each segment, and the segment's time and regret at that speed."""
        ladder = self._limits.tool_speed * _SPEEDS[:, None, None]
        times = np.maximum(times, strides / ladder)
        speeds = np.concatenate([0 * times[:1], _OVERSHOOT * strides / times])
        ends = {
            name: values[name].reshape(len(strides), -1)[:, 1:].ravel() for name in reward.names
        }
        tiled = {name: np.tile(column, len(speeds)) for name, column in ends.items()}
        rewards = reward(tiled | {"speed": speeds.ravel()}).reshape(speeds.shape)
        regrets = (regrets + (rewards[0] - rewards[1:])).clip(_HURRY, 2 * _DEEPEST)
        best = (regrets * times).argmin(0)[None]
        times, regrets = (np.take_along_axis(one, best, 0)[0] for one in (times, regrets))
        return ladder.ravel()[best[0]], times, regrets


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...j,...j", vectors, vectors))
