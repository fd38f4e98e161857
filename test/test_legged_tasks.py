"""Rewards, samples and velocity commands of the kind `mujoco`, as task vectors."""

import numpy as np
import pytest
from legged import encoder, peak

from zs_robot.errors import InputError


def test_a_reward_that_travels_is_slowed_and_ends_after_the_travel_time():
    task = encoder(speed_scale=0.25).reward(lambda x: x["vx"], ["vx"])
    assert peak(task.tick(100))["vx"] == pytest.approx(0.25 * 3.4, abs=0.05)
    assert task.tick(129.9) is not None
    assert task.tick(130) is None


@pytest.mark.parametrize("name", ["height", "pitch", "FL_height"])
def test_a_pose_has_no_time_limit(name):
    task = encoder().reward(lambda x: -abs(x[name] - 0.2), [name])
    assert task.tick(0) is task.tick(1e6) is task.tick(-5) is task.task_vector


def test_a_velocity_command_is_clipped_and_ends_after_silence():
    task = encoder(speed_scale=0.5).velocity(9, 0.2, -9, now=10)
    values = peak(task.tick(10.49))
    assert [values[name] for name in ("vx", "vy", "wz")] == pytest.approx(
        [1.7, 0.2, -1.25], abs=0.03
    )
    assert task.tick(10.5) is None
    assert task.tick(10.1) is None
    assert encoder().velocity(1, 0, 0, now=10).tick(3) is None  # the clock jumped back


def test_a_bad_velocity_command_is_refused():
    with pytest.raises(InputError, match="not finite"):
        encoder().velocity(np.nan, 0, 0, 0)
    with pytest.raises(InputError, match="floating base"):
        encoder("lever").velocity(1, 0, 0, 0)


@pytest.mark.parametrize(("count", "noise"), [(2000, 0), (200_000, 0.05)])
def test_samples_peak_where_their_reward_does(count, noise):
    rng = np.random.default_rng(0)
    vx, height = rng.uniform([-1, 0.2], [2, 0.36], (count, 2)).T
    rewards = -np.hypot(vx - 0.6, 15 * (height - 0.25)) + noise * rng.normal(size=count)
    values = peak(encoder().samples({"height": height, "vx": vx}, rewards).task_vector)
    assert values["vx"] == pytest.approx(0.6, abs=0.1)
    assert values["height"] == pytest.approx(0.25, abs=0.01)


def test_samples_do_not_send_it_faster_than_was_sampled():
    speeds = np.linspace(0, 1, 11)
    task = encoder().samples({"vx": speeds}, speeds)
    assert peak(task.task_vector)["vx"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("features", "rewards", "cause"),
    [
        ({"x": [0, 1]}, [0, 1], "among vx"),
        ({"vx": [0, np.inf]}, [0, 1], "vx is not finite"),
        ({"vx": [0, 1]}, [np.nan, 1], "reward is not finite"),
        ({"vx": [0, 1, 2]}, [0, 1], "one value for each"),
        ({"vx": [0, 1]}, [3, 3], "all equal"),
        ({"vx": [1, 1]}, [0, 1], "constant"),
        ({"vx": []}, [], "2 to 2,000,000"),
    ],
)
def test_bad_samples_are_refused_by_name(features, rewards, cause):
    with pytest.raises(InputError, match=cause):
        encoder().samples(features, rewards)
