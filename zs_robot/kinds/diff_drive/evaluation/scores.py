"""A base's episodes to a few figures, each with its 95% confidence interval."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs_robot.evaluation.scores import Columns, conduct
from zs_robot.evaluation.statistics import Figures, bootstrapped, share
from zs_robot.kinds.diff_drive.evaluation.episodes import MobileEpisodes

_THINNING = {"goal": 1, "room": 3, "path": 10, "feedback": 15}  # the others': 5


def plan(count: int, kinds: Sequence[str]) -> dict[str, int]:
    """How many episodes of each kind go with `count` goals."""
    return {kind: math.ceil(count / _THINNING.get(kind, 5)) for kind in kinds}


def score(episodes: MobileEpisodes, measured: dict[str, Columns]) -> dict[str, Any]:
    """The figures that `zs-robot eval --json` prints."""
    result = {
        "model": episodes.model.identity,
        "mode": episodes.settings.mode,
        "seed": episodes.seed,
    }
    return result | {
        kind: _FIGURES.get(kind, _success)(columns) | conduct(columns)
        for kind, columns in measured.items()
    }


def _success(columns: Columns) -> Figures:
    return share("success", columns["success"])


def _goal(columns: Columns) -> Figures:
    return (
        _success(columns)
        | share("within_5cm_5deg", columns["arrived"])
        | bootstrapped("median_error_m", np.median, columns["error"])
        | bootstrapped("median_error_rad", np.median, columns["angle"])
        | bootstrapped("median_time_ratio", np.median, columns["time_ratio"])
        | bootstrapped("true_median_m", np.median, columns["true_error"])
        | bootstrapped(
            "true_p95_m", lambda errors: np.percentile(errors, 95), columns["true_error"]
        )
        | bootstrapped("true_median_rad", np.median, columns["true_angle"])
    )


def _room(columns: Columns) -> Figures:
    traps = columns["success"][columns["trap"] == 1]
    figures = _success(columns) | bootstrapped("mean_time_s", np.mean, columns["time"])
    return figures | (share("with_trap", traps) if len(traps) else {})


def _path(columns: Columns) -> Figures:
    return bootstrapped("rms_m", lambda errors: np.sqrt(np.mean(errors**2)), columns["rms"])


_FIGURES = {"goal": _goal, "room": _room, "path": _path}
