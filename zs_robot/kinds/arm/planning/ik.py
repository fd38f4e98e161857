"""Multi-start inverse kinematics: postures for a pose, or else for the nearest orientation."""

from collections.abc import Generator
from typing import TypeVar

import numpy as np

from zs_robot.arrays import CROSS
from zs_robot.kinds.arm.geometry import Geometry, Scene
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.planning.servo import LEVER, ToolError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.poses import angles_between

T = TypeVar("T")
Work = Generator[None, None, T]
"""A computation that yields after each small piece, and returns a T."""

_GUESSES = 96
_DAMPINGS = np.geomspace(0.1, 0.002, 24)  # m, for each iteration
_MAX_STEP = 0.6  # rad
_PRECISION = 3e-4  # m
_DEPTH, _FINE = 0.5, 0.004  # rad inside a constraint for each metre of damping, beyond so much
_SAME, _MARGIN = 0.05, 0.03  # rad
_STRIDE, _MAX_STRIDES = 0.04, 30  # m, and at most so many, in a quick trial of a straight move

_CANDIDATES = 128
_POSITION_DAMPINGS = np.geomspace(
    0.1, 0.003, 20
)  # m of damping, for each step towards the position
_ROUNDS, _CORRECTIONS = 24, 3
_SURVIVORS = {5: 96, 9: 48, 14: 24}  # after these rounds, only so many of the best go on
_FIRST_STEP, _LONGEST_STEP = 0.4, 0.8  # rad
_POSITION_FIRST_LEVER = 0.01  # m for a radian: so little that the position comes first
_CHECKS_A_PIECE = 32
_TIE = np.radians(0.5)


def finish(work: Work[T]) -> T:
    """Run a piecewise computation to its end, and return its result."""
    while True:
        try:
            next(work)
        except StopIteration as stop:
            return stop.value


def find_postures(
    scene: Scene,
    joints: np.ndarray,
    target: np.ndarray,
    orientation: np.ndarray | None,
    rng: np.random.Generator,
    thorough: bool = False,
) -> Work[np.ndarray]:
    """Collision-free IK solutions (k, j), the quickest to reach from `joints` first.

    One search misses a branch now and then. `thorough` adds another, for when only one will do.
    """
    arm, query = scene.arm, (scene, joints, target, orientation, rng)
    solved = yield from inverse_kinematics(*query)
    if thorough:
        solved = _distinct(np.vstack([solved, (yield from inverse_kinematics(*query))]))
    yield
    least = arm.description.limits.standoff
    clearances = np.array([scene.close.place(posture).clearance() for posture in solved])
    least = max(min(least, clearances.max(initial=0)), arm.description.limits.clearance)
    yield
    postures = turn_variants(solved[clearances >= least], joints, arm)
    postures = postures[scene.allows(postures)] if len(postures) else postures
    return postures[np.abs((postures - joints) / arm.scales).max(1).argsort(kind="stable")]


def inverse_kinematics(
    scene: Scene,
    joints: np.ndarray,
    target: np.ndarray,
    orientation: np.ndarray | None,
    rng: np.random.Generator,
) -> Work[np.ndarray]:
    """Distinct solutions (k, j) within half a turn of `joints`, whether they collide or not."""
    arm, observe = scene.arm, scene.observe
    guesses = rng.normal(joints, np.geomspace(0.05, 3, _GUESSES)[:, None] * arm.scales)
    lower, upper = arm.lower + _MARGIN * arm.scales, arm.upper - _MARGIN * arm.scales
    for damping in arm.description.workspace.scale * _DAMPINGS:
        errors, jacobians = _constrained(
            scene, guesses, linearise(observe, guesses, target, orientation), damping
        )
        outward = (errors[:, None] @ jacobians)[:, 0]
        held = np.where(outward < 0, guesses == lower, guesses == upper)
        guesses += bounded_steps(errors, jacobians * ~held[:, None], damping)
        guesses[::2] = guesses[::2].clip(lower, upper)
        yield
    errors, _ = linearise(observe, guesses, target, orientation)
    solved = guesses[np.linalg.norm(errors, axis=1) < precision_of(arm)]
    solved = np.where(
        arm.prismatic, solved, joints + (solved - joints + np.pi) % (2 * np.pi) - np.pi
    )
    return _distinct(solved)


def _distinct(postures: np.ndarray) -> np.ndarray:
    return postures[np.unique(np.round(postures / _SAME), axis=0, return_index=True)[1]]


def is_obstructed(scene: Scene, joints: np.ndarray, target: np.ndarray, setpoint: Setpoint) -> bool:
    """Whether an obstacle or a keep-out may be in the straight way to a pose, by a coarse trial."""
    if setpoint.orientation is None or not (scene.obstacles or setpoint.keep_out):
        return False
    geometry, scale = scene.close.place(joints), scene.arm.description.workspace.scale
    size = ToolError.of(geometry, target, setpoint.orientation).size
    count = min(int(size / (scale * _STRIDE)) + 1, _MAX_STRIDES)
    if (
        setpoint.keep_out
        and setpoint.keep_out(np.linspace(geometry.tool(), target, 2 * count)).any()
    ):
        return True
    for left in range(count, 0, -1):
        error = ToolError.of(geometry, target, setpoint.orientation)
        joints = joints + error.steer(0 * joints, error.vector / left).velocity
        if geometry.place(joints).hits_obstacle():
            return True
    error = ToolError.of(geometry, target, setpoint.orientation)
    diverged = len(joints) >= len(error.vector) and error.size > scale * _STRIDE
    return diverged or crowded_by_obstacle(geometry)


def crowded_by_obstacle(geometry: Geometry) -> bool:
    """Whether an obstacle is nearest to the arm, and within the standoff."""
    near = geometry.clearance() < geometry.arm.description.limits.standoff
    return near and "obstacle " in geometry.closest_pair()


def joint_bounds(arm: Arm) -> tuple[np.ndarray, np.ndarray]:
    """The joint ranges, less a little more than the safety filter keeps clear of."""
    return arm.lower + 0.9 * _MARGIN * arm.scales, arm.upper - 0.9 * _MARGIN * arm.scales


def precision_of(arm: Arm) -> float:
    """The IK tolerance, in metres."""
    return _PRECISION * arm.description.workspace.scale


def damped_steps(
    observe: Observer,
    joints: np.ndarray,
    target: np.ndarray,
    orientation: np.ndarray | None,
    damping: float,
) -> np.ndarray:
    """One step (n, j) of damped least squares from each of `joints`, of bounded length."""
    return bounded_steps(*linearise(observe, joints, target, orientation), damping)


def bounded_steps(errors: np.ndarray, jacobians: np.ndarray, damping: float) -> np.ndarray:
    """The damped least-squares steps (n, j) that reduce errors (n, k), of bounded length."""
    steps = _least_squares(jacobians, errors, damping)
    return steps / (np.abs(steps).max(1, keepdims=True) / _MAX_STEP).clip(min=1)


def linearise(
    observe: Observer,
    joints: np.ndarray,
    target: np.ndarray,
    orientation: np.ndarray | None,
    lever: float = LEVER,
) -> tuple[np.ndarray, np.ndarray]:
    """The tool's errors (n, 3 or 6), and their Jacobians. A radian counts as `lever` metres."""
    state = observe(joints)
    errors, (columns, axes) = target - state.tool, observe.jacobian(state)
    if orientation is not None:
        turns = _turns(state.orientation, orientation)
        errors = np.concatenate([errors, lever * turns], -1)
        columns = np.concatenate([columns, lever * axes], -1)
    return errors, columns.swapaxes(1, 2)


def turning_rows(
    observe: Observer, joints: np.ndarray, orientation: np.ndarray, twist: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The errors (n, 3) of the tool's z axis, or with `twist` of all its axes, and Jacobians."""
    state = observe(joints)
    axes, jacobians = state.orientation[:, :, 2], observe.jacobian(state)[1].swapaxes(1, 2)
    if twist:
        return _turns(state.orientation, orientation), jacobians
    tilts = axes @ (orientation[:, 2] @ CROSS.reshape(3, 3, 3))
    return tilts, jacobians - axes[..., None] * (axes[:, None] @ jacobians)


def _turns(orientations: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """The axes (n, 3) of the turns from orientations (n, 3, 3) to `goal`, times their sines."""
    return (orientations.reshape(-1, 3) @ goal.T).reshape(-1, 9) @ (CROSS / 2)


def _constrained(
    scene: Scene, joints: np.ndarray, rows: tuple[np.ndarray, np.ndarray], damping: float
) -> tuple[np.ndarray, np.ndarray]:
    """Errors and Jacobians, with rows that pull into the constraint: less deep as steps refine."""
    if scene.constraint is None:
        return rows
    scale = scene.arm.description.workspace.scale
    errors, jacobians = scene.constraint.shortfalls(joints, _DEPTH * (damping / scale - _FINE))
    return (
        np.concatenate([rows[0], scale * LEVER * errors], 1),
        np.concatenate([rows[1], scale * LEVER * jacobians], 1),
    )


def _least_squares(jacobians: np.ndarray, errors: np.ndarray, damping: float) -> np.ndarray:
    """The damped least-squares steps Jᵀ(JJᵀ + λ²I)⁻¹e, as (n, j)."""
    gram = jacobians @ jacobians.swapaxes(1, 2) + damping**2 * np.eye(errors.shape[1])
    return (jacobians.swapaxes(1, 2) @ np.linalg.solve(gram, errors[..., None]))[..., 0]


def turn_variants(postures: np.ndarray, joints: np.ndarray, arm: Arm) -> np.ndarray:
    """Each posture within the joint ranges, as it is and with one joint the other way round."""
    (lower, upper), turns = joint_bounds(arm), 2 * np.pi * ~arm.prismatic
    postures = postures + turns * ((postures < lower) * 1 - (postures > upper))
    others = -np.sign(postures - joints)[:, None] * np.diag(turns)[~arm.prismatic]
    postures = np.concatenate([postures, *(postures[:, None] + others)])
    return postures[((postures >= lower) & (postures <= upper)).all(1)]


def nearest_postures(
    scene: Scene,
    joints: np.ndarray,
    target: np.ndarray,
    orientation: np.ndarray | None,
    rng: np.random.Generator,
) -> Work[list[np.ndarray]]:
    """Collision-free postures with the tool at `target`, in groups (k, j) of similar angle.

    The group nearest to `orientation` is first, and in each the quickest to reach from `joints`.
    Candidates start all over the joint ranges. Each turns the tool by steps that keep its position,
    until a joint limit or a surface stops it.
    """
    arm, search = scene.arm, _Search(scene, target, orientation)
    postures = np.vstack([joints, rng.uniform(*joint_bounds(arm), (_CANDIDATES - 1, len(joints)))])
    for damping in _POSITION_DAMPINGS:
        postures = search.step(postures, damping)
        yield
    costs = yield from search.costs(postures, np.full(_CANDIDATES, np.inf))
    strides = np.full((_CANDIDATES, 1), _FIRST_STEP)
    for number in range(_ROUNDS):
        noise = rng.normal(size=postures.shape) * rng.choice([0, 0.6], strides.shape)
        trials = search.step(postures, _POSITION_FIRST_LEVER / 4, strides, turning=True)
        trials += noise * strides * arm.scales
        for _ in range(_CORRECTIONS):
            if len(trials) > _CANDIDATES / 2:
                yield
            trials = search.step(trials, _POSITION_DAMPINGS[-1])
        yield
        tried = yield from search.costs(trials, costs)
        better = tried < costs
        postures[better], costs[better] = trials[better], tried[better]
        strides = (strides * np.where(better, 1.5, 0.6)[:, None]).clip(max=_LONGEST_STEP)
        kept = costs.argsort(kind="stable")[: _SURVIVORS.get(number)]
        postures, costs, strides = postures[kept], costs[kept], strides[kept]
    postures, costs = postures[costs <= np.pi], costs[costs <= np.pi]
    order = np.abs((postures - joints) / arm.scales).max(1).argsort(kind="stable")
    grades = (costs[order] - costs.min(initial=np.pi)) // _TIE
    return [postures[order][grades == grade] for grade in np.unique(grades)]


class _Search:
    def __init__(self, scene: Scene, target: np.ndarray, orientation: np.ndarray | None) -> None:
        self._scene, self._target, self._orientation = scene, target, orientation
        self._lower, self._upper = joint_bounds(scene.arm)

    def step(
        self,
        postures: np.ndarray,
        damping: float,
        stride: np.ndarray | float = _LONGEST_STEP,
        turning: bool = False,
    ) -> np.ndarray:
        """One step of damped least squares, without the joints that would pass their limits."""
        arm, postures = self._scene.arm, postures.clip(self._lower, self._upper)
        orientation, scale = self._orientation if turning else None, arm.description.workspace.scale
        errors, jacobians = linearise(
            self._scene.observe, postures, self._target, orientation, scale * _POSITION_FIRST_LEVER
        )
        errors, jacobians = _constrained(
            self._scene, postures, (errors, jacobians), scale * damping
        )
        for _ in range(2):
            steps = _least_squares(jacobians, errors, scale * damping)
            held = np.where(steps < 0, postures <= self._lower, postures >= self._upper)
            jacobians = jacobians * ~held[:, None]
        steps /= (np.abs(steps).max(1, keepdims=True) / stride).clip(min=1)
        return (postures + steps).clip(self._lower, self._upper)

    def costs(self, postures: np.ndarray, to_beat: np.ndarray) -> Work[np.ndarray]:
        """Each posture's orientation error in rad, or over π if it misses or collides."""
        scene, state = self._scene, self._scene.observe(postures)
        costs = np.zeros(len(postures))
        if self._orientation is not None:
            costs = angles_between(state.orientation, self._orientation)
        misses = np.linalg.norm(state.tool - self._target, axis=1)
        costs = np.where(misses > precision_of(scene.arm), 2 * np.pi + misses, costs)
        costs = np.where(scene.allows(postures), costs, 2 * np.pi + misses)
        least = scene.arm.description.limits.standoff
        for count, row in enumerate(np.flatnonzero(costs < to_beat.clip(max=2 * np.pi)), 1):
            if (lack := least - scene.close.place(postures[row]).clearance()) > 0:
                costs[row] = 1.5 * np.pi + lack
            if count % _CHECKS_A_PIECE == 0:
                yield
        return costs
