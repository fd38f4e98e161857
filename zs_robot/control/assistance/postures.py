"""Joint positions that put the tool at a target, from many starting guesses at once."""

from collections.abc import Generator

import numpy as np

from zs_robot.control.assistance.servo import LEVER
from zs_robot.robots.observation import Observer
from zs_robot.robots.scene import Scene

_GUESSES = 96
_DAMPINGS = np.geomspace(0.1, 0.002, 24)  # m, for each iteration
_MAX_STEP = 0.6  # rad
_PRECISION = 3e-4  # m
_SAME, _MARGIN = 0.05, 0.03  # rad


def find_postures(
    scene: Scene,
    joints: np.ndarray,
    target: np.ndarray,
    orientation: np.ndarray | None,
    rng: np.random.Generator,
) -> Generator[None, None, np.ndarray]:
    """Postures (k, j) clear of everything, the quickest to reach from `joints` first.

    It yields after each small piece of work.
    """
    arm, observe = scene.arm, scene.observe
    guesses = rng.normal(joints, np.geomspace(0.05, 3, _GUESSES)[:, None])
    for damping in _DAMPINGS:
        guesses += damped_steps(observe, guesses, target, orientation, damping)
        guesses[::2] = guesses[::2].clip(arm.lower + _MARGIN, arm.upper - _MARGIN)
        yield
    errors, _ = _linearise(observe, guesses, target, orientation)
    solved = guesses[np.linalg.norm(errors, axis=1) < _PRECISION]
    solved = joints + (solved - joints + np.pi) % (2 * np.pi) - np.pi
    _, distinct = np.unique(np.round(solved / _SAME), axis=0, return_index=True)
    least = arm.description.limits.standoff
    clearances = np.array([scene.close.place(posture).clearance() for posture in solved[distinct]])
    least = max(min(least, clearances.max(initial=0)), arm.description.limits.clearance)
    yield
    postures = _windings(solved[distinct][clearances >= least], joints, arm.lower, arm.upper)
    return postures[np.abs(postures - joints).max(1).argsort(kind="stable")]


def damped_steps(
    observe: Observer,
    joints: np.ndarray,
    target: np.ndarray,
    orientation: np.ndarray | None,
    damping: float,
) -> np.ndarray:
    """One step (n, j) of damped least squares from each of `joints`, of bounded length."""
    errors, jacobians = _linearise(observe, joints, target, orientation)
    gram = jacobians @ jacobians.swapaxes(1, 2) + damping**2 * np.eye(errors.shape[1])
    steps = (jacobians.swapaxes(1, 2) @ np.linalg.solve(gram, errors[..., None]))[..., 0]
    return steps / (np.abs(steps).max(1, keepdims=True) / _MAX_STEP).clip(min=1)


def _linearise(
    observe: Observer, joints: np.ndarray, target: np.ndarray, orientation: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The tool's errors (n, 3 or 6), and their Jacobians."""
    state, (axes, anchors) = observe(joints), observe.axes(joints)
    errors, columns = target - state.tool, np.cross(axes, state.tool[:, None] - anchors)
    if orientation is not None:
        turns = np.cross(state.orientation, orientation, axisa=1, axisb=0).sum(1) / 2
        errors = np.concatenate([errors, LEVER * turns], -1)
        columns = np.concatenate([columns, LEVER * axes], -1)
    return errors, columns.swapaxes(1, 2)


def _windings(
    postures: np.ndarray, joints: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """Each posture within the joint ranges, as it is and with one joint the other way round."""
    lower, upper = lower + 0.9 * _MARGIN, upper - 0.9 * _MARGIN
    postures = postures + 2 * np.pi * ((postures < lower) * 1 - (postures > upper))
    others = -2 * np.pi * np.sign(postures - joints)[:, None] * np.eye(len(joints))
    postures = np.concatenate([postures, *(postures[:, None] + others)])
    return postures[((postures >= lower) & (postures <= upper)).all(1)]
