import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zs_robot.errors import InputError
from zs_robot.tasks.formula import MAX_DEPTH, MAX_LENGTH, Formula

X, Y = np.array([-1.0, 0.5, 2.0]), np.array([3.0, 0.0, 1.0])
FEATURES = {"x": X, "y": Y, "FL_height": 0 * X}


def rewards(text):
    return Formula(text).bind(FEATURES, ("x", "y"))(FEATURES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x**2 + y/2", [0.5, -0.25, -3.5]),
        ("(x > 0) + (y > 0)", [1, 1, 2]),
        ("-(x > 0)", [0, -1, -1]),
        ("0 < x < 1", [0, 1, 0]),
        ("x > 0 and y > 0 or not x > -1", [1, 0, 1]),
        ("3 * (x and 5)", [3, 3, 3]),
        ("near(x, 0.5, 1.5)", np.exp([-1, 0, -1])),
        ("min(x, y, 0.7) + max(x, 0)", [-1, 0.5, 2.7]),
        ("distance(2, 1)", [13**0.5, 3.25**0.5, 0]),
        ("distance(2, 1, 7)", [13**0.5, 3.25**0.5, 0]),
        ("2**-1 * cos(pi * y)", [-0.5, 0.5, -0.5]),
        ("\n  x\r\n − 2 × y ", [-7, 0.5, 0]),
        ("(x ≥ 0.5) – 2 * (x ≤ –1)", [-2, 1, 1]),
    ],
)
def test_values(text, expected):
    assert rewards(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("  x + fl_height", r"position 7: .*did you mean 'FL_height'.*x, y, FL_height"),
        ("x + neer(x, 1, 1)", r"position 5: .*did you mean 'near'"),
        ("x + * y", "position 5"),
        ("x +", "position 4"),
        ("x^2", r"\*\*"),
        ("x == 1", "near"),
        ("0,5 * x", "decimal"),
        ("near(x, 0,5, 1)", "takes 3 values, not 4"),
        ("x # forward\n - y", "'#' is not allowed"),
        ("__import__('os').getpid()", "only numbers"),
        ("x.real", "only numbers"),
        ("[x for x in y]", "only numbers"),
        ("abs(x=1)", "only numbers"),
        ("abs(*x)", "only numbers"),
        ("x + 'a'", "only numbers"),
        ("x\0", "not allowed"),
        (" ", "empty"),
        ("1 + pi", "constant"),
        ("1e999 * x", "not finite"),
        ("x * " + "9" * 400, "not finite"),
        ("9**9**9**9 * x", "not finite"),
        ("1 / y", "not finite at y = 0"),
        ("sqrt(x) > 1", "not finite at x = -1"),
        ("near(x, 0.5, 0)", "not finite"),
        ("x" + " " * MAX_LENGTH, "too long"),
        ("-" * MAX_DEPTH + "x", "too deep"),
        ("-" * (MAX_LENGTH - 1) + "x", "too deep"),
        ("(" * 900 + "x" + ")" * 900, "too deep|too many nested"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        rewards(text)


def test_distance_needs_a_point():
    with pytest.raises(InputError, match="no function 'distance'"):
        Formula("distance(1, 2)").bind(["vx"])


def test_it_knows_its_features_and_passes_between_processes():
    bound = pickle.loads(pickle.dumps(Formula("y * pi").bind(FEATURES)))
    assert bound.names == {"y"}
    assert bound.formula == Formula(" y*pi")
    assert bound.formula != Formula("x * pi")


@given(st.lists(st.sampled_from([*"xy10.e+-*/()<,= ", "**", " and ", "not ", "min(", "near("])))
def test_any_text_gives_finite_rewards_or_an_input_error(parts):
    try:
        result = rewards("".join(parts))
    except InputError:
        return
    assert result.shape == X.shape
    assert np.isfinite(result).all()
