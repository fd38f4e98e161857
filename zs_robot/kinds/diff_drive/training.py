"""The `training` part of a base: exploration, coverage and validation. See `DataSource`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from zs_robot.evaluation.suite import Stream
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.diff_drive.bags import read_moves
from zs_robot.kinds.diff_drive.batch import MobileBatch
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.reaching.learning.setup import ReachingSetup
from zs_robot.reaching.learning.transitions import Coverage, Transitions
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.robots.poses import point_at, wrapped

_BASES = 512  # simulated at once
_ACTION_MEMORY = 0.7  # the share of an action that is kept in the next
_ODOMETRY_NOISE = (5e-4, 5e-4, 2e-3)  # m, m, rad
_BINS = 8
_EPISODES = 48

Setup = ReachingSetup


def explore(
    base: MobileBase, period: float, rng: np.random.Generator, enough: Callable[[int], bool]
) -> Transitions:
    """Random drives on an open floor."""
    poses, actions = np.zeros((_BASES, 3)), np.zeros((_BASES, 2))
    simulation = MobileBatch(base, period, poses)
    moves: list[Transitions] = []
    while not (moves and enough(len(moves) * _BASES)):
        actions = (_ACTION_MEMORY * actions + rng.normal([0.1, 0], 0.35, actions.shape)).clip(-1, 1)
        twists = base.feasible(base.speeds * actions)
        simulation.randomise(rng)
        before, poses = poses, simulation.step(twists)
        moves.append(Transitions(before, twists, rng.normal(poses, _ODOMETRY_NOISE), period))
    return _scattered(Transitions.join(moves), base.reach, rng)


def read_bag(
    path: Path,
    base: MobileBase,
    period: float,
    state_topic: str | None = None,
    command_topic: str | None = None,
) -> Transitions:
    """The moves in a rosbag2 recording, scattered over the model's window."""
    moves = read_moves(path, base, period, state_topic, command_topic)
    return _scattered(moves, base.reach, np.random.default_rng(0))


def read_dataset(path: Path, base: MobileBase) -> Transitions:
    """A stored dataset. One that leaves the window, as demonstrations in odom do, is scattered."""
    data = Transitions.load(path, base)
    if np.abs(data.joints[:, :2]).max() > base.reach:
        return _scattered(data, base.reach, np.random.default_rng(0))
    return data


def coverage(data: Transitions, base: MobileBase) -> Coverage:
    """The share of the feasible twists that were tried. Where the base drove does not matter."""
    lowest = np.array([-base.description.limits.reverse_speed, -base.speeds[1]])

    def cells(twists: np.ndarray) -> np.ndarray:
        return ((twists - lowest) / (base.speeds - lowest) * _BINS).astype(int).clip(0, _BINS - 1)

    possible = base.feasible(np.random.default_rng(0).uniform(lowest, base.speeds, (2000, 2)))
    tried = cells(data.velocities)
    share = np.isin(cells(possible) @ [_BINS, 1], tried @ [_BINS, 1]).mean()
    speeds, turns = (len(np.unique(column)) / _BINS for column in tried.T)
    return Coverage(len(data), float(share), "the twists", {"speed": speeds, "turn": turns})


def goal_errors(model: Model) -> np.ndarray:
    """The base's final distances from fixed validation goals, in metres."""
    base, period, networks = model.robot_as(MobileBase), model.architecture.period, model.networks()
    rng, inference = np.random.default_rng([Stream.VALIDATION]), Inference(networks.backward)
    poses, goals = (_random_poses(base.reach / 2, _EPISODES, rng) for _ in range(2))
    latent = inference.latent(inference.from_goals(point_at(goals)))
    simulation = MobileBatch(base, period, poses)
    for _ in range(round(1.5 * base.reach / base.speeds[0] / period)):
        actions = networks.act(networks.view(networks.observe(poses), latent))
        poses = simulation.step(base.speeds * actions)
    return np.linalg.norm(point_at(poses - goals), axis=1)


def _scattered(moves: Transitions, reach: float, rng: np.random.Generator) -> Transitions:
    """The same moves from random poses within `reach` metres: a floor is the same everywhere."""
    starts = _random_poses(reach, len(moves), rng)
    x, y, turn = (moves.next_joints - moves.joints).T
    shift = (x + 1j * y) * np.exp(1j * (starts[:, 2] - moves.joints[:, 2]))
    ends = starts + np.column_stack([shift.real, shift.imag, wrapped(turn)])
    before, twists, after = (part.astype(np.float32) for part in (starts, moves.velocities, ends))
    return Transitions(before, twists, after, moves.period)


def _random_poses(radius: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Poses (count, 3), uniform over a disc."""
    radii = radius * rng.random(count) ** 0.5
    bearings, headings = rng.uniform(-np.pi, np.pi, (2, count))
    return np.column_stack([radii * np.cos(bearings), radii * np.sin(bearings), headings])
