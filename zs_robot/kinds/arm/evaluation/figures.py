"""The scores of each of an arm's tasks, from the measurements of its episodes."""

import math
from collections.abc import Callable

import numpy as np

from zs_robot.evaluation.statistics import Figures, bootstrapped, rms, share
from zs_robot.evaluation.suite import Columns
from zs_robot.kinds.arm.evaluation.formulas import FORMULA_FAMILIES
from zs_robot.kinds.arm.evaluation.rewards import BASIC_FAMILIES
from zs_robot.reaching.evaluation.suite import SUCCESS_GAIN

STILL = 5e-4
"""The most that the tool may move, in metres, to count as standing still."""


def _goal_figures(columns: Columns) -> Figures:
    errors = columns["error"]
    exact = (errors <= 0.002) & (columns["motion"] <= STILL)
    return (
        bootstrapped("median_error_m", np.median, errors)
        | share("within_2mm", exact)
        | _if_reachable("within_2mm", columns, exact)
        | share("within_3mm", errors <= 0.003)
        | share("within_5mm", errors <= 0.005)
        | share("within_1cm", errors <= 0.01)
        | share("within_15cm", errors <= 0.15)
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _pose_figures(columns: Columns) -> Figures:
    errors, angles = columns["error"], columns["angle"]
    return (
        share("success", _within(columns, 0.002, 1))
        | _if_reachable("success", columns, _within(columns, 0.002, 1))
        | share("within_1cm_5deg", _within(columns, 0.01, 5))
        | bootstrapped("median_error_m", np.median, errors)
        | bootstrapped("median_error_rad", np.median, angles)
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _obstacle_figures(columns: Columns) -> Figures:
    errors, untouched = columns["error"], columns["contact"] == 0
    return (
        share("success", (errors <= 0.002) & untouched)
        | share("within_1cm", (errors <= 0.01) & untouched)
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _path_figures(columns: Columns) -> Figures:
    refused = columns["refused"] > 0
    figures, errors = share("refused", refused), columns["rms"][~refused]
    figures |= share("refused_or_5mm", refused | (columns["rms"] <= 0.005))
    if len(errors):
        figures |= bootstrapped("rms_m", rms, errors)
        figures |= bootstrapped("median_rms_m", np.median, errors)
    return figures


def _reward_figures(columns: Columns) -> Figures:
    successes, step = columns["gain"] >= SUCCESS_GAIN, len(BASIC_FAMILIES)
    families = enumerate(BASIC_FAMILIES[: len(successes)])
    by_family = {family.__name__: successes[first::step].mean() for first, family in families}
    return share("success", successes) | {"success_by_family": by_family}


def _zone_figures(columns: Columns) -> Figures:
    return (
        share("success", columns["success"] & (columns["contact"] == 0))
        | share("entered", columns["entered"])
        | bootstrapped("median_error_m", np.median, columns["error"])
    )


def _formula_figures(columns: Columns) -> Figures:
    successes, families = columns["gain"] >= SUCCESS_GAIN, columns["family"]
    names = list(FORMULA_FAMILIES)
    by_family = {names[one]: successes[families == one].mean() for one in np.unique(families)}
    return (
        share("success", successes)
        | share("near_best_pose", columns["near_best"])
        | {"success_by_family": by_family}
    )


def _cup_figures(columns: Columns) -> Figures:
    clean = ~columns["broken"] & (columns["contact"] == 0)
    return (
        share("success", clean & _within(columns, 0.002, 1))
        | share("within_1cm_5deg", clean & _within(columns, 0.01, 5))
        | share("constraint_kept", ~columns["broken"])
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _ball_figures(columns: Columns) -> Figures:
    return share("success", columns["contact"] == 0) | share("returned", columns["error"] <= 0.01)


def _if_reachable(name: str, columns: Columns, successes: np.ndarray) -> Figures:
    """The share of successes among the goals to which a way is known, if there are any."""
    known = successes[columns["reachable"]]
    return share(f"{name}_if_reachable", known) if len(known) else {}


def _within(columns: Columns, metres: float, degrees: float) -> np.ndarray:
    return (columns["error"] <= metres) & (columns["angle"] <= math.radians(degrees))


FIGURES: dict[str, Callable[[Columns], Figures]] = {
    "goal": _goal_figures,
    "pose": _pose_figures,
    "obstacle": _obstacle_figures,
    "path": _path_figures,
    "reward": _reward_figures,
    "feedback": lambda columns: share("success", columns["gain"] >= SUCCESS_GAIN),
    "zone": _zone_figures,
    "formula": _formula_figures,
    "cup": _cup_figures,
    "tracking": lambda columns: bootstrapped("rms_m", rms, columns["rms"]),
    "ball": _ball_figures,
    "limits": _path_figures,
}
