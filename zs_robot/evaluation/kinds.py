"""Episodes and scores for each kind of robot."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from zs_robot.control.settings import Mode, Settings
from zs_robot.errors import InputError
from zs_robot.evaluation import scores
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.evaluation import episodes
from zs_robot.kinds.arm.evaluation.generators import Stream
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.evaluation import episodes as mobile_episodes
from zs_robot.kinds.diff_drive.evaluation import scores as mobile_scores

Suite: TypeAlias = episodes.Episodes | mobile_episodes.MobileEpisodes


def suite_of(model: Model, mode: Mode, **options: Any) -> Suite:
    """The model's episodes. `options` are the other fields that both kinds have."""
    kind = episodes.Episodes if isinstance(model.robot, Arm) else mobile_episodes.MobileEpisodes
    return kind(model, Settings(mode=mode).for_robot(model.robot), **options)


def kinds_of(suite: Suite, wanted: Sequence[str]) -> Sequence[str]:
    """The kinds of episode in `wanted`, checked, or with none all that there are."""
    kinds = episodes.KINDS if isinstance(suite, episodes.Episodes) else mobile_episodes.KINDS
    for kind in wanted:
        if kind not in kinds:
            raise InputError(f"no task '{kind}' for this robot: use some of {', '.join(kinds)}")
    return wanted or kinds


def plan(suite: Suite, count: int, kinds: Sequence[str]) -> dict[str, int]:
    """How many episodes of each kind go with `count` goals."""
    return (scores if isinstance(suite, episodes.Episodes) else mobile_scores).plan(count, kinds)


def score(suite: Suite, measured: dict[str, scores.Columns]) -> dict[str, Any]:
    """The figures that `zs-robot eval --json` prints."""
    if isinstance(suite, episodes.Episodes):
        return scores.score(suite, measured)
    return mobile_scores.score(suite, measured)


def draw_report(suite: Suite, measured: dict[str, scores.Columns], path: Path) -> None:
    """Write one page. Matplotlib is loaded only now."""
    from zs_robot.kinds.arm.evaluation import report
    from zs_robot.kinds.diff_drive.evaluation import report as mobile_report

    if isinstance(suite, episodes.Episodes):
        report.draw_report(suite, measured, path)
    else:
        mobile_report.draw_report(suite, measured, path)


def validation_scores(
    model: Model, mode: Mode, count: int, advance: Callable[[], None]
) -> dict[str, Any]:
    """The scores that a model's manifest holds, from `count` episodes of a few kinds."""
    suite = suite_of(model, mode, stream=Stream.VALIDATION)
    kinds = ("goal", "pose", "reward") if isinstance(model.robot, Arm) else ("goal", "forbidden")
    return score(suite, scores.measure(suite, plan(suite, count, kinds), advance))
