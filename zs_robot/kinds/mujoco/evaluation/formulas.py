"""The fixed suite of rewards. Each is between 0 and 1, and of a form that training never draws."""

import itertools
import re

from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.robots.features import Feature

LEGGED = {
    # Products
    "circle": "near(vx, 1, 0.4) * near(wz, 0.8, 0.5)",
    "creep": "near(vx, 0.4, 0.25) * near(height, 0.22, 0.04)",
    "crab": "near(vy, 0.4, 0.25) * near(roll, 0.15, 0.12)",
    # Thresholds
    "bow": "near(pitch, 0.3, 0.1) * (height < 0.27)",
    "dash": "vx > 1.5 and abs(wz) < 0.5",
    "back_off": "vx < -0.4 and height < 0.25",
    "spin": "(wz > 1.2) * near(pitch, -0.15, 0.15)",
    "either_side": "vy > 0.4 or vy < -0.4",
    # A raised paw
    "paw": "FL_height > 0.1",
    "beg": "near(FR_height, 0.15, 0.06) * near(pitch, -0.2, 0.15)",
    "hind_paw": "RL_height > 0.08 and abs(vx) < 0.2",
    # One feature against another
    "turn_with_speed": "near(wz, vx, 0.4) * (vx > 0.5)",
    "lean_into_turn": "near(roll, -0.15 * wz, 0.08) * (wz > 0.8)",
    "diagonal": "near(vy, -vx, 0.2) * clip(vx / 0.4, 0, 1)",
    "paw_over_paw": "clip((FR_height - FL_height) / 0.15, 0, 1)",
}
"""The suite of a legged robot, with numbers for features that have the ranges below."""

_BODY_RANGES = {  # lower, neutral, upper
    "vx": (-1.5, 0, 3.4),
    "vy": (-1, 0, 1),
    "wz": (-2.5, 0, 2.5),
    "height": (0.17, 0.3, 0.38),
    "pitch": (-0.45, 0, 0.45),
    "roll": (-0.45, 0, 0.45),
}
_FEET, _FOOT_RANGE = ("FL_height", "FR_height", "RL_height", "RR_height"), (0, 0, 0.25)
_NAME = re.compile(rf"\b({'|'.join([*_BODY_RANGES, *_FEET])})\b")
_MAX_FEATURES = 5  # of a robot without legs


def reward_suite(robot: MujocoRobot) -> dict[str, str]:
    """The formulas that apply to the robot, by name. There are at least two."""
    formulas = _legged_suite(robot) if robot.floating else {}
    return formulas if len(formulas) > 1 else _general_suite(robot.features[:_MAX_FEATURES])


def _legged_suite(robot: MujocoRobot) -> dict[str, str]:
    """`LEGGED`, with each feature rescaled so that its numbers lie in the robot's own range."""
    own = dict(zip(_FEET, (f"{foot}_height" for foot in robot.description.feet), strict=False))
    own |= {name: name for name in _BODY_RANGES}
    features = {feature.name: feature for feature in robot.features}
    terms = {
        name: _rescaled(features[own_name], *_BODY_RANGES.get(name, _FOOT_RANGE))
        for name, own_name in own.items()
        if own_name in features
    }
    return {
        name: _NAME.sub(lambda match: terms[match[0]], text)
        for name, text in LEGGED.items()
        if terms.keys() >= {*_NAME.findall(text)}
    }


def _rescaled(feature: Feature, lower: float, neutral: float, upper: float) -> str:
    """A linear term of the feature that covers this range, and keeps the neutral value."""
    centre = feature.neutral
    if centre is None:
        centre = feature.lower + (feature.upper - feature.lower) * (neutral - lower) / (
            upper - lower
        )
    sides = (neutral - lower, centre - feature.lower), (upper - neutral, feature.upper - centre)
    scale = max(wanted / own for wanted, own in sides if own) or 1.0
    term = f"({scale:.4g} * {feature.name} + {round(neutral - scale * centre, 4):g})"
    return feature.name if term == f"(1 * {feature.name} + 0)" else term


def _general_suite(features: tuple[Feature, ...]) -> dict[str, str]:
    """Thresholds of each feature, and a product and a difference of each with the next."""
    shares = {f.name: f"({f.name} + {0 - f.lower:g}) / {f.upper - f.lower:g}" for f in features}
    formulas = {}
    for name, share in shares.items():
        formulas[f"{name}_high"] = f"{share} > 0.7"
        formulas[f"{name}_low"] = f"0.15 < {share} < 0.35"
    for (name, share), (other, other_share) in itertools.pairwise(shares.items()):
        formulas[f"{name}_and_{other}"] = (
            f"near({share}, 0.3, 0.15) * near({other_share}, 0.6, 0.3)"
        )
        formulas[f"{name}_over_{other}"] = f"near({share} - {other_share}, 0.3, 0.15)"
    return formulas
