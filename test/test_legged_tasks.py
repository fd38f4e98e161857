"""Rewards, samples and velocity commands of the kind `mujoco`, as task vectors."""

import pickle

import numpy as np
import pytest
from legged import encoder, peak

from zs_robot import Formula, InputError, RewardSamples, Velocity


def from_samples(features, rewards):
    return encoder().encode(RewardSamples(features, rewards))


def test_a_task_from_another_process_is_encoded_again_for_another_speed_scale():
    task = pickle.loads(pickle.dumps(encoder().encode(Formula("vx"), 0.25)))
    assert task.travels
    assert peak(task.task_vector)["vx"] == pytest.approx(0.25 * 3.4, abs=0.05)
    assert encoder().encode(task, 0.25) is task
    assert peak(encoder().encode(task, 0.5).task_vector)["vx"] == pytest.approx(1.7, abs=0.05)


@pytest.mark.parametrize("name", ["height", "pitch", "FL_height"])
def test_a_pose_does_not_travel(name):
    assert not encoder().encode(Formula(f"-abs({name} - 0.2)")).travels


def test_a_velocity_command_is_clipped():
    values = peak(encoder().encode(Velocity(9, 0.2, -9), 0.5).task_vector)
    assert [values[name] for name in ("vx", "vy", "wz")] == pytest.approx(
        [1.7, 0.2, -1.25], abs=0.03
    )


def test_a_bad_velocity_command_is_refused():
    with pytest.raises(InputError, match="not finite"):
        Velocity(np.nan)
    with pytest.raises(InputError, match="duration"):
        Velocity(1, duration=np.nan)
    with pytest.raises(InputError, match="floating base"):
        encoder("lever").encode(Velocity(1))


@pytest.mark.parametrize(("count", "noise"), [(2000, 0), (200_000, 0.05)])
def test_samples_peak_where_their_reward_does(count, noise):
    rng = np.random.default_rng(0)
    vx, height = rng.uniform([-1, 0.2], [2, 0.36], (count, 2)).T
    rewards = -np.hypot(vx - 0.6, 15 * (height - 0.25)) + noise * rng.normal(size=count)
    values = peak(from_samples({"height": height, "vx": vx}, rewards).task_vector)
    assert values["vx"] == pytest.approx(0.6, abs=0.1)
    assert values["height"] == pytest.approx(0.25, abs=0.01)


def test_samples_do_not_send_it_faster_than_was_sampled():
    speeds = np.linspace(0, 1, 11)
    task = from_samples({"vx": speeds}, speeds)
    assert peak(task.task_vector)["vx"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("features", "rewards", "cause"),
    [
        ({"x": [0, 1]}, [0, 1], "among vx"),
        ({"vx": [0, np.inf]}, [0, 1], "vx is not finite"),
        ({"vx": [0, 1]}, [np.nan, 1], "reward is not finite"),
        ({"vx": [0, 1, 2]}, [0, 1], "one value for each"),
        ({"vx": [0, 1]}, [3, 3], "equal everywhere"),
        ({"vx": [1, 1]}, [0, 1], "constant"),
        ({"vx": []}, [], "empty"),
    ],
)
def test_bad_samples_are_refused_by_name(features, rewards, cause):
    with pytest.raises(InputError, match=cause):
        from_samples(features, rewards)
