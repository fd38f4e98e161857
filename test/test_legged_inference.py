"""Where B·z_R peaks for the rewards that people write."""

import numpy as np
import pytest
from legged import GO2, Loop, encoder, peak

from zs_robot import Formula, InputError, RewardSamples
from zs_robot.kinds.mujoco.config import FeatureConfig
from zs_robot.kinds.mujoco.robot import MujocoRobot


def assert_peak(task, speed_scale=1.0, **expected):
    """Each feature is at its value or between its bounds, and neutral or 0 if it has none."""
    values = peak(encoder().encode(task, speed_scale).task_vector)
    for feature in GO2.features:
        wanted = expected.get(feature.name, feature.neutral or 0)
        if not isinstance(wanted, tuple):
            tolerance = 0.004 * (feature.upper - feature.lower)
            wanted = wanted - tolerance, wanted + tolerance
        assert wanted[0] < values[feature.name] < wanted[1], feature.name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-(vx - 0.8)**2 - 0.0001 * (height - 0.22)**2", {"vx": 0.8, "height": 0.22}),
        ("1e9 + near(vx, 1, 0.3)", {"vx": 1}),
        ("-abs(vx - 0.05)", {"vx": (0.045, 0.055)}),
        ("near(vx, 5, 0.3)", {"vx": 3.4}),
        ("-pitch - height", {"pitch": -0.45, "height": 0.17}),
        ("near(vx, 0.7, 0.02) * near(height, 0.25, 0.002)", {"vx": 0.7, "height": 0.25}),
        # Ridges
        ("-abs(wz - vx)", {}),
        ("-abs(wz - vx) + near(vx, 1, 0.3)", {"vx": 1, "wz": 1}),
        ("-10 * abs(wz - vx) - abs(vx - 1)", {"vx": 1, "wz": 1}),
        ("vy - 100 * (wz - 2 * vy)**2", {"vy": 1, "wz": 2}),
        # Plateaus
        ("vx < 1", {}),
        ("vx > 1 or vx < -0.5", {"vx": (-0.9, -0.6)}),
        ("near(vx, 1, 0.3) - 100 * (abs(pitch) > 0.1)", {"vx": 1}),
        (
            "0.5 < vx < 0.6 and 0.5 < wz < 0.6 and 0.24 < height < 0.25",
            {"vx": 0.55, "wz": 0.55, "height": 0.245},
        ),
        # A ridge that ends at a cliff
        ("near(vy, vx / 2, 0.2) * (vx > 0.4)", {"vx": (0.5, 0.6), "vy": (0.25, 0.3)}),
        ("near(wz, 2 * vx, 0.3) * (vx < -0.3)", {"vx": (-0.5, -0.4), "wz": (-1, -0.8)}),
        # Cliffs
        ("vx * (vx < 1.2)", {"vx": (1, 1.12)}),
        ("vx - 1000 * (vx > 1.5)", {"vx": (1.25, 1.42)}),
        ("vx * (abs(wz - vx) < 0.2)", {"vx": (2.4, 2.6), "wz": 2.5}),
        ("(vx + 0.1) - vx + near(height, 0.25, 0.02)", {"height": 0.25}),
    ],
)
def test_a_formula_peaks_at_its_best_point_and_leaves_the_rest_neutral(text, expected):
    assert_peak(Formula(text), **expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("vx > 3", {"vx": 0.85}),
        ("near(vx, 2, 0.01)", {"vx": 0.85}),
        ("vx > 1 and wz > 1", {"vx": 0.85, "wz": 0.625}),
        ("-10 * abs(wz - vx) - abs(vx - 1)", {"vx": 0.625, "wz": 0.625}),
        ("near(vx, 0.4, 0.1)", {"vx": 0.4}),
    ],
)
def test_a_formula_does_its_best_within_the_speed_scale(text, expected):
    assert_peak(Formula(text), 0.25, **expected)


@pytest.mark.parametrize(
    "text", ["vx - vx", "(vx + 0.1) - vx", "(vx + 0.1) - vx - 0.1", "sin(vx)**2 + cos(vx)**2"]
)
def test_rounding_errors_are_no_reward(text):
    with pytest.raises(InputError, match="constant"):
        encoder().encode(Formula(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("FL_height + 2 * RR_height", {"RR_height": 0.25}),
        ("min(FL_height, FR_height, RL_height, RR_height)", {"FL_height": 0.25}),
        ("vx + FL_height", {"vx": 3.4}),
        ("vx + 100 * FL_height", {"vx": 0.85, "FL_height": 0.25}),
    ],
)
def test_a_stance_that_would_topple_it_is_limited_and_the_status_says_so(text, expected):
    assert_peak(Formula(text), **expected)
    assert "balance" in encoder().encode(Formula(text)).note


def test_only_a_limited_task_has_a_note_in_the_status():
    loop = Loop(standing=True, speed_scale=0.25)
    for text, limited in [("FL_height + FR_height", True), ("FL_height", False), ("vx", False)]:
        loop.controller.set_task(Formula(text))
        loop.run(0.8)
        assert ("balance" in loop.controller.status.detail) == limited


def test_samples_with_noise_and_columns_that_do_not_matter():
    rng = np.random.default_rng(0)
    columns = {f.name: rng.uniform(f.lower, f.upper, 500) for f in GO2.features}
    rewards = -((columns["vx"] - 0.6) ** 2) + 0.3 * rng.normal(size=500)
    assert_peak(RewardSamples(columns, rewards), vx=(0.5, 0.7))


def test_one_good_sample_is_not_taken_for_noise():
    speeds = np.linspace(0, 2, 41)
    assert_peak(RewardSamples({"vx": speeds}, -speeds + 5 * (speeds == 1.5)), vx=1.5)


def test_a_plateau_of_samples_ends_with_the_samples():
    speeds = np.linspace(0, 1, 200)
    assert_peak(RewardSamples({"vx": speeds}, speeds > 0.9), vx=(0.9, 1.01))


def test_a_velocity_without_a_neutral_zero_is_refused():
    features = GO2.description.features | {"vx": FeatureConfig(range=(-1, 1))}
    with pytest.raises(InputError, match="neutral: 0"):
        MujocoRobot(GO2.description.model_copy(update={"features": features}), GO2.mjcf)
