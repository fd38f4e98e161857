"""Many episodes to a few figures."""

from collections.abc import Callable
from typing import Any

import numpy as np

from zs_robot.evaluation.episodes import SECONDS, Episodes, Outcome
from zs_robot.evaluation.generators import REWARD_FAMILIES
from zs_robot.evaluation.workers import run_all

_SUCCESS = 0.9  # of the best reachable gain over the mean reward


def evaluate(
    episodes: Episodes, count: int, advance: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """The scores of `count` goal episodes and as many reward ones. `advance` is told of each."""
    goals, rewards = (
        run_all(episodes.goal, count, advance),
        run_all(episodes.reward, count, advance),
    )
    return {
        "model": episodes.model.identity,
        "mode": episodes.settings.mode,
        "seed": episodes.seed,
        "episodes": count,
        "seconds": SECONDS,
        "goal": goal_scores(goals),
        "reward": reward_scores(rewards) | {"samples": episodes.samples, "even": episodes.even},
    }


def goal_scores(outcomes: list[Outcome]) -> dict[str, Any]:
    """Figures of the error at the end of goal episodes."""
    errors, touched = np.array(outcomes).T
    return {
        "median_error_m": float(np.median(errors)),
        "within_1cm": float(np.mean(errors <= 0.01)),
        "within_15cm": float(np.mean(errors <= 0.15)),
        "collisions": int(touched.sum()),
    }


def reward_scores(outcomes: list[Outcome]) -> dict[str, Any]:
    """The shares of reward episodes that succeed, in all and for each family."""
    gains, touched = np.array(outcomes).T
    successes, turn = gains >= _SUCCESS, len(REWARD_FAMILIES)
    families = enumerate(REWARD_FAMILIES[: len(gains)])
    return {
        "success": float(successes.mean()),
        "by_family": {name: float(successes[first::turn].mean()) for first, name in families},
        "collisions": int(touched.sum()),
    }
