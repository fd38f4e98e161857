"""Scores for each kind of robot."""

from collections.abc import Callable
from typing import Any

from zs_robot.control.guide import Mode
from zs_robot.control.settings import Settings
from zs_robot.evaluation import scores
from zs_robot.evaluation.episodes import Episodes
from zs_robot.evaluation.generators import Stream
from zs_robot.model.folder import Model


def validation_scores(
    model: Model, mode: Mode, count: int, advance: Callable[[], None]
) -> dict[str, Any]:
    """The scores that a model's manifest holds, from `count` episodes of a few kinds."""
    suite = Episodes(model, Settings(mode=mode).for_robot(model.robot), Stream.VALIDATION)
    counts = scores.plan(count, ("goal", "pose", "reward"))
    return scores.score(suite, scores.measure(suite, counts, advance))
