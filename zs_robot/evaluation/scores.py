"""Many episodes to a few figures, each with its 95% confidence interval."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from zs_robot.evaluation.statistics import Figures, bootstrapped, share
from zs_robot.kinds.arm.evaluation.episodes import Episodes, Outcome
from zs_robot.reaching.evaluation.reward_families import ALL_FAMILIES, BASIC_FAMILIES
from zs_robot.workers import run_all

Columns = dict[str, np.ndarray]
"""Each figure of the outcomes of one kind, over its episodes."""

_SUCCESS = 0.9  # of the best reachable gain over the mean reward
_STILL = 5e-4  # m of motion in the last half second
_THINNING = {"obstacle": 2, "path": 5, "return": 3, "feedback": 6}  # these episodes cost more


class Numbered(Protocol):
    """The episodes of any kind of robot."""

    def outcome(self, kind: str, number: int) -> Outcome:
        """The figures of one."""


def plan(count: int, kinds: Sequence[str]) -> dict[str, int]:
    """How many episodes of each kind go with `count` goals. Returns come in whole rounds."""
    counts = {kind: math.ceil(count / _THINNING.get(kind, 1)) for kind in kinds}
    if "return" in counts:
        rounds = math.ceil(counts["return"] / len(ALL_FAMILIES))
        counts["return"] = counts["yardstick"] = rounds * len(ALL_FAMILIES)
    return counts


def measure(
    episodes: Numbered, counts: dict[str, int], advance: Callable[[], None] = lambda: None
) -> dict[str, Columns]:
    """Run the episodes, on all cores. `advance` is told of each."""
    jobs = [(kind, number) for kind, count in counts.items() for number in range(count)]
    outcomes: dict[str, list[Outcome]] = {kind: [] for kind in counts}
    for (kind, _), outcome in zip(jobs, run_all(episodes.outcome, jobs), strict=True):
        outcomes[kind] += [outcome] if outcome else []
        advance()
    return {
        kind: {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}
        for kind, rows in outcomes.items()
    }


def score(episodes: Episodes, measured: dict[str, Columns]) -> dict[str, Any]:
    """The figures that `zs-robot eval --json` prints."""
    result: dict[str, Any] = {
        "model": episodes.model.identity,
        "mode": episodes.settings.mode,
        "seed": episodes.seed,
    }
    for kind, figures in _FIGURES.items():
        if columns := measured.get(kind):
            result[kind] = figures(columns) | conduct(columns)
    if unfit := [kind for kind, columns in measured.items() if not columns]:
        result["no_task_fits"] = unfit
    if "reward" in measured:
        result["reward"] |= {"samples": episodes.samples, "even": episodes.even}
    if columns := measured.get("return"):
        scored = {f"score_{name}": value for name, value in conduct(columns).items()}
        returns = return_figures(columns["return"], measured["yardstick"])
        result["reward"] = result.get("reward", {}) | returns | scored
    return result


def return_figures(returns: np.ndarray, yardstick: Columns) -> Figures:
    """Returns, from standing still (0) to the specialist (1): the mean of the families' scores.

    A family's score is a ratio of sums, as a single start may leave nothing to be gained.
    """
    won, possible = (
        ((values - yardstick["still"]) / yardstick["range"]).reshape(-1, len(ALL_FAMILIES))
        for values in (returns, yardstick["specialist"])
    )

    def by_family(rounds: np.ndarray) -> np.ndarray:
        sums = won[rounds].sum(0), possible[rounds].sum(0)
        return np.divide(*sums, out=np.ones(len(ALL_FAMILIES)), where=sums[1] > 1e-3)

    rounds = np.arange(len(won))
    names = [family.__name__ for family in ALL_FAMILIES]
    return bootstrapped("score", lambda rows: by_family(rows).mean(), rounds) | {
        "score_by_family": dict(zip(names, by_family(rounds).tolist(), strict=True))
    }


def _goal(columns: Columns) -> Figures:
    errors = columns["error"]
    return (
        bootstrapped("median_error_m", np.median, errors)
        | share("within_2mm", (errors <= 0.002) & (columns["motion"] <= _STILL))
        | share("within_3mm", errors <= 0.003)
        | share("within_5mm", errors <= 0.005)
        | share("within_1cm", errors <= 0.01)
        | share("within_15cm", errors <= 0.15)
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _pose(columns: Columns) -> Figures:
    errors, angles = columns["error"], columns["angle"]
    return (
        share("success", (errors <= 0.002) & (angles <= math.radians(1)))
        | bootstrapped("median_error_m", np.median, errors)
        | bootstrapped("median_error_rad", np.median, angles)
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _obstacle(columns: Columns) -> Figures:
    errors, clean = columns["error"], columns["contact"] == 0
    return (
        share("success", (errors <= 0.002) & clean)
        | share("within_1cm", (errors <= 0.01) & clean)
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _path(columns: Columns) -> Figures:
    refused = columns["refused"] > 0
    figures, followed = share("refused", refused), columns["rms"][~refused]
    if len(followed):
        figures |= bootstrapped("rms_m", lambda errors: np.sqrt(np.mean(errors**2)), followed)
        figures |= bootstrapped("median_rms_m", np.median, followed)
    return figures


def _reward(columns: Columns) -> Figures:
    successes, turn = columns["gain"] >= _SUCCESS, len(BASIC_FAMILIES)
    families = enumerate(BASIC_FAMILIES[: len(successes)])
    by_family = {family.__name__: successes[first::turn].mean() for first, family in families}
    return share("success", successes) | {"success_by_family": by_family}


def _feedback(columns: Columns) -> Figures:
    return share("success", columns["gain"] >= _SUCCESS)


def conduct(columns: Columns) -> Figures:
    """The number of episodes, of those with a contact, and the share with a detour."""
    return {
        "episodes": len(columns["contact"]),
        "contacts": int(columns["contact"].sum()),
        "detours": float(columns["detour"].mean()),
    }


_FIGURES = {
    "goal": _goal,
    "pose": _pose,
    "obstacle": _obstacle,
    "path": _path,
    "reward": _reward,
    "feedback": _feedback,
}
