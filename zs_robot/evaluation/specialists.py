"""The stored returns of specialists: policies that were each trained for one reward of a suite."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import yaml

from zs_robot.evaluation.statistics import Figures, bootstrapped
from zs_robot.evaluation.suite import Columns
from zs_robot.resources import share_directory
from zs_robot.robots.robot import Robot
from zs_robot.schema import Schema, read_yaml


class _Returns(Schema):
    robot: str
    """The `fingerprint` of the robot on which they were measured."""
    returns: dict[str, float]


def reward_figures(robot: Robot, formulas: Mapping[str, str], columns: Columns) -> Figures:
    """The scores of episodes that take turns over the formulas, which are given by name.

    The columns are each episode's mean reward under its own z (`reward`), under another's
    (`other_z`), and with no task (`standing`). `score` runs from standing (0) to the specialist
    (1), and is None without specialists. `share_of_bound` runs to a reward of 1 at every instant.
    """
    rows = {name: values.reshape(-1, len(formulas)) for name, values in columns.items()}
    rounds, specialists = np.arange(len(rows["reward"])), stored_returns(robot, formulas.values())

    def shares(name: str, top: np.ndarray | float, rounds: np.ndarray) -> np.ndarray:
        standing = rows["standing"][rounds].mean(0)
        return (rows[name][rounds].mean(0) - standing) / np.maximum(top - standing, 1e-9)

    def mean_share(key: str, name: str, top: np.ndarray | float | None) -> Figures:
        if top is None:
            return {key: None}
        return bootstrapped(key, lambda some: shares(name, top, some).mean(), rounds)

    each = {name: rows[name].mean(0) for name in ("reward", "standing", "other_z")}
    each["share_of_bound"] = shares("reward", 1.0, rounds)
    if specialists is not None:
        each |= {"specialist": specialists, "score": shares("reward", specialists, rounds)}
    by_formula = {
        name: {"formula": text} | {key: values[index] for key, values in each.items()}
        for index, (name, text) in enumerate(formulas.items())
    }
    return (
        mean_share("score", "reward", specialists)
        | mean_share("score_other_z", "other_z", specialists)
        | mean_share("share_of_bound", "reward", 1.0)
        | mean_share("share_other_z", "other_z", 1.0)
        | {"by_formula": by_formula}
    )


def fingerprint(robot: Robot) -> str:
    """A hash of the robot's MJCF and of the settings that its YAML changes, `safety` aside."""
    settings = robot.description.model_dump_json(exclude={"mjcf", "safety"}, exclude_defaults=True)
    return hashlib.sha256((settings + robot.mjcf).encode()).hexdigest()[:16]


def stored_returns(robot: Robot, rewards: Iterable[str]) -> np.ndarray | None:
    """The specialist's mean return for each reward. None unless this very robot has them all."""
    rewards, wanted = [*rewards], fingerprint(robot)
    for path in _folder().glob("*.yaml"):
        stored = read_yaml(_Returns, path)
        if stored.robot == wanted and stored.returns.keys() >= {*rewards}:
            return np.array([stored.returns[reward] for reward in rewards])
    return None


def write_returns(robot: Robot, returns: Mapping[str, float]) -> None:
    """Store the mean return of each reward's specialist, for `stored_returns`."""
    rounded = {reward: round(float(value), 4) for reward, value in returns.items()}
    text = yaml.safe_dump({"robot": fingerprint(robot), "returns": rounded}, sort_keys=False)
    _folder().mkdir(exist_ok=True)
    (_folder() / f"{robot.description.name}.yaml").write_text(text)


def _folder() -> Path:
    return share_directory() / "config" / "specialists"
