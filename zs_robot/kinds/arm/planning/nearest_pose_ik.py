"""Postures for a pose that the arm cannot take: the right position, and the nearest orientation."""

import numpy as np

from zs_robot.kinds.arm.planning.ik import joint_bounds, linearise, precision_of
from zs_robot.kinds.arm.planning.rrt import Work
from zs_robot.kinds.arm.scene import Scene

_SEEKERS = 128
_PLACING = np.geomspace(0.1, 0.003, 20)  # m of damping, for each step towards the position
_ROUNDS, _RETURNS = 24, 3
_CULLS = {5: 96, 9: 48, 14: 24}  # after these rounds, only so many of the best go on
_STRIDE, _MAX_STRIDE = 0.4, 0.8  # rad
_LEVER = 0.01  # m for a radian: so little that the position comes first
_CHECKS_A_PIECE = 32
_AS_GOOD = np.radians(0.5)


def nearest_postures(
    scene: Scene,
    joints: np.ndarray,
    target: np.ndarray,
    orientation: np.ndarray | None,
    rng: np.random.Generator,
) -> Work[list[np.ndarray]]:
    """Clear postures with the tool at `target`, in groups (k, j) that are about equally good.

    The group nearest to `orientation` is first, and in each the quickest to reach from `joints`.
    Seekers start all over the joint ranges. Each climbs by steps that keep the position, and so
    comes to rest at a joint limit or a surface if that is what holds it back.
    """
    arm, search = scene.arm, _Search(scene, target, orientation)
    postures = np.vstack([joints, rng.uniform(*joint_bounds(arm), (_SEEKERS - 1, len(joints)))])
    for damping in _PLACING:
        postures = search.step(postures, damping)
        yield
    costs = yield from search.judge(postures, np.full(_SEEKERS, np.inf))
    strides = np.full((_SEEKERS, 1), _STRIDE)
    for number in range(_ROUNDS):
        noise = rng.normal(size=postures.shape) * rng.choice([0, 0.6], strides.shape)
        trials = search.step(postures, _LEVER / 4, strides, turning=True)
        trials += noise * strides * arm.scales
        for _ in range(_RETURNS):
            if len(trials) > _SEEKERS / 2:
                yield
            trials = search.step(trials, _PLACING[-1])
        yield
        tried = yield from search.judge(trials, costs)
        better = tried < costs
        postures[better], costs[better] = trials[better], tried[better]
        strides = (strides * np.where(better, 1.5, 0.6)[:, None]).clip(max=_MAX_STRIDE)
        kept = costs.argsort(kind="stable")[: _CULLS.get(number)]
        postures, costs, strides = postures[kept], costs[kept], strides[kept]
    postures, costs = postures[costs <= np.pi], costs[costs <= np.pi]
    order = np.abs((postures - joints) / arm.scales).max(1).argsort(kind="stable")
    grades = (costs[order] - costs.min(initial=np.pi)) // _AS_GOOD
    return [postures[order][grades == grade] for grade in np.unique(grades)]


class _Search:
    def __init__(self, scene: Scene, target: np.ndarray, orientation: np.ndarray | None) -> None:
        self._scene, self._target, self._orientation = scene, target, orientation
        self._lower, self._upper = joint_bounds(scene.arm)

    def step(
        self,
        postures: np.ndarray,
        damping: float,
        stride: np.ndarray | float = _MAX_STRIDE,
        turning: bool = False,
    ) -> np.ndarray:
        """Damped least squares, in which a joint that would pass its limit has no part."""
        arm, postures = self._scene.arm, postures.clip(self._lower, self._upper)
        orientation, scale = self._orientation if turning else None, arm.description.workspace.scale
        errors, jacobians = linearise(
            self._scene.observe, postures, self._target, orientation, scale * _LEVER
        )
        ridge = (scale * damping) ** 2 * np.eye(errors.shape[1])
        for _ in range(2):
            gram = jacobians @ jacobians.swapaxes(1, 2) + ridge
            steps = (jacobians.swapaxes(1, 2) @ np.linalg.solve(gram, errors[..., None]))[..., 0]
            held = np.where(steps < 0, postures <= self._lower, postures >= self._upper)
            jacobians = jacobians * ~held[:, None]
        steps /= (np.abs(steps).max(1, keepdims=True) / stride).clip(min=1)
        return (postures + steps).clip(self._lower, self._upper)

    def judge(self, postures: np.ndarray, to_beat: np.ndarray) -> Work[np.ndarray]:
        """The angle of each. It is above π, the more so the worse, if one is off or not clear."""
        scene, state = self._scene, self._scene.observe(postures)
        costs = np.zeros(len(postures))
        if self._orientation is not None:
            traces = (state.orientation * self._orientation).sum((1, 2))
            costs = np.arccos(((traces - 1) / 2).clip(-1, 1))
        misses = np.linalg.norm(state.tool - self._target, axis=1)
        costs = np.where(misses > precision_of(scene.arm), 2 * np.pi + misses, costs)
        least = scene.arm.description.limits.standoff
        for count, row in enumerate(np.flatnonzero(costs < to_beat.clip(max=2 * np.pi)), 1):
            if (lack := least - scene.close.place(postures[row]).clearance()) > 0:
                costs[row] = 1.5 * np.pi + lack
            if count % _CHECKS_A_PIECE == 0:
                yield
        return costs
