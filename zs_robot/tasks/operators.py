"""The functions and operators that a formula may use, and softer ones that guide a search."""

import ast
import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np


class Function(NamedTuple):
    """A function that a formula may call."""

    apply: Callable[..., Any]
    least: int = 1
    most: float = 1
    """The bounds on the number of arguments."""


def _folded(operation: np.ufunc) -> Callable[..., Any]:
    return lambda *values: reduce(operation, values)


def _near(value: Any, target: Any, width: Any) -> Any:
    return np.exp(-np.square(np.divide(value - target, width)))


def _heavy_tailed_near(value: Any, target: Any, width: Any) -> Any:
    return _heavy_tailed_exp(-np.square(np.divide(value - target, width)))


def _heavy_tailed_exp(value: Any) -> Any:
    return np.exp(np.maximum(value, 0)) / np.sqrt(1 - np.minimum(value, 0) / 9)


FUNCTIONS = {
    **{name: Function(getattr(np, name)) for name in ("abs", "exp", "log", "sqrt", "sign")},
    **{name: Function(getattr(np, name)) for name in ("sin", "cos", "tan", "tanh")},
    "atan2": Function(np.arctan2, 2, 2),
    "hypot": Function(_folded(np.hypot), 2, math.inf),
    "min": Function(_folded(np.minimum), 2, math.inf),
    "max": Function(_folded(np.maximum), 2, math.inf),
    "clip": Function(np.clip, 3, 3),
    "near": Function(_near, 3, 3),
}
ARGUMENTS = {"atan2": "y, x", "clip": "value, lower, upper", "near": "value, target, width"}
CONSTANTS = {"pi": math.pi}
Operators = dict[Any, Callable[..., Any]]
"""The operation for each type of operator, and any replacements for functions."""
OPERATORS: Operators = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Not: np.logical_not,
    ast.And: _folded(np.logical_and),
    ast.Or: _folded(np.logical_or),
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


def _soft_operators(width: float) -> Operators:
    """Operators whose comparisons slope towards where they hold, over about `width`."""

    def greater(left: Any, right: Any) -> Any:
        return np.arctan2(width, right - left) / np.pi

    def less(left: Any, right: Any) -> Any:
        return greater(right, left)

    return {
        **OPERATORS,
        ast.Not: lambda value: 1 - value,
        ast.And: _folded(np.multiply),
        ast.Or: _folded(np.maximum),
        ast.Gt: greater,
        ast.GtE: greater,
        ast.Lt: less,
        ast.LtE: less,
    }


SOFT_OPERATORS = _soft_operators(1e-4)
BLURRED_OPERATORS: Operators = {
    **_soft_operators(0.06),
    _near: _heavy_tailed_near,
    np.exp: _heavy_tailed_exp,
}
