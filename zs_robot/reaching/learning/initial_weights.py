"""The initial weights: reference states, Laplacian eigenfunctions for B, and random layers."""

import numpy as np
import scipy.linalg

from zs_robot.arrays import NUMPY
from zs_robot.fb.mlp import random_layers
from zs_robot.fb.model_folder import Model
from zs_robot.kinds import registry
from zs_robot.reaching.learning.recipe import RHO_TRANSITIONS, Recipe, load_recipe
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.model.backward import Backward
from zs_robot.reaching.model.networks import layer_sizes, observer_of
from zs_robot.reaching.robot import ReachingRobot

_MAX_ROWS = 1 << 21
_CELLS_PER_REACH = 10
_UNTRAINED_TRANSITIONS = 16_384


def rho_sample(robot: ReachingRobot, data: Transitions, rng: np.random.Generator) -> Transitions:
    """A resampling of the data whose tool positions fill space evenly. This defines ρ."""
    data = data.sample(_MAX_ROWS, rng)
    rows = rng.permutation(len(data))[: 4 * RHO_TRANSITIONS]
    tools = observer_of(robot, NUMPY)(data.next_joints[rows]).tool
    cell = robot.reach / _CELLS_PER_REACH
    _, cells, counts = np.unique(tools // cell, axis=0, return_inverse=True, return_counts=True)
    weights = 1 / np.maximum(counts, np.median(counts) / 2)[cells.ravel()]  # the rim stays thin
    return data.select(rng.choice(rows, RHO_TRANSITIONS, p=weights / weights.sum()))


def initial_weights(
    robot: ReachingRobot, rho_data: Transitions, recipe: Recipe, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """All weights. B's mix comes as two factors, `backward.basis` and `backward.coordinates`."""
    observe = observer_of(robot, NUMPY)
    before, after = observe(rho_data.joints).tool, observe(rho_data.next_joints).tool
    references = rng.choice(after, recipe.references, replace=False)
    centres, spacing = _farthest_points(references, recipe.dictionary_size)
    weights = {
        "references": references,
        "backward.centres": centres,
        "backward.width": np.array(1.7 * spacing),
    }
    rbfs = Backward({**weights, "backward.mix": np.eye(len(centres))}, NUMPY).dictionary
    weights["backward.basis"] = _laplacian_modes(rbfs(before), rbfs(after))
    weights["backward.coordinates"] = np.eye(len(centres), recipe.architecture.dimension)
    sizes = layer_sizes(robot, recipe.architecture)
    return weights | random_layers(sizes, rng, near_zero=tuple(sizes))


def _farthest_points(points: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Farthest-point sampling: `count` of the points, and the largest gap that they leave."""
    gaps = np.full(len(points), np.inf)
    chosen = []
    for _ in range(count):
        chosen.append(points[gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(points - chosen[-1], axis=1))
    return np.array(chosen), float(gaps.max())


def _laplacian_modes(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Laplacian eigenvectors: mixes of the features, orthonormal under ρ, the slowest first."""
    features, changes = after.astype(float), (after - before).astype(float)
    covariance, variation = features.T @ features / len(after), changes.T @ changes / len(after)
    ridge = 1e-9 * np.trace(covariance) * np.eye(len(covariance))
    return np.array(scipy.linalg.eigh(variation + 100 * ridge, covariance + ridge)[1])


def untrained_model(robot: ReachingRobot) -> Model:
    """A model with no training. B is the Laplacian eigenfunctions of some random transitions.

    That B is enough to encode tasks. F and the actor are of no use.
    """
    recipe, rng = load_recipe(robot), np.random.default_rng(0)
    architecture = recipe.architecture.model_copy(update={"hidden": (1,), "step_hidden": (1,)})
    moves = registry.part(robot.description.kind, "training").explore(
        robot, architecture.period, rng, lambda count: count >= _UNTRAINED_TRANSITIONS
    )
    recipe = recipe.model_copy(update={"architecture": architecture})
    weights = initial_weights(robot, rho_sample(robot, moves, rng), recipe, rng)
    weights["backward.mix"] = weights.pop("backward.basis") @ weights.pop("backward.coordinates")
    weights = {name: weight.astype(np.float32) for name, weight in weights.items()}
    return Model(robot, architecture, weights, pretrained=False)
