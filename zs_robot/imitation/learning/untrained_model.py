"""The model that demonstrators are added to when no pretrained model is given."""

import numpy as np

from zs_robot.fb.model_folder import Model
from zs_robot.reaching.learning.collection import data_source
from zs_robot.reaching.learning.initial_weights import initial_weights, spread_evenly
from zs_robot.reaching.learning.recipe import load_recipe
from zs_robot.reaching.robot import ReachingRobot

_MOVES = 16_384


def untrained_model(robot: ReachingRobot) -> Model:
    """A model with no training. B is the Laplacian eigenfunctions of some random transitions.

    That B is enough to encode tasks. F and the actor are of no use.
    """
    recipe, rng = load_recipe(robot), np.random.default_rng(0)
    architecture = recipe.architecture.model_copy(update={"hidden": (1,), "step_hidden": (1,)})
    moves = data_source(robot).explore(
        robot, architecture.period, rng, lambda count: count >= _MOVES
    )
    recipe = recipe.model_copy(update={"architecture": architecture})
    weights = initial_weights(robot, spread_evenly(robot, moves, rng), recipe, rng)
    weights["backward.mix"] = weights.pop("backward.basis") @ weights.pop("backward.coordinates")
    weights = {name: weight.astype(np.float32) for name, weight in weights.items()}
    return Model(robot, architecture, weights, pretrained=False)
