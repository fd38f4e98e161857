import numpy as np
import pytest

from zs_robot import Controller, Goal, InputError, Overlay, Path, RewardFunction, RewardSamples
from zs_robot.reaching.tasks.reward_field import overlay_field
from zs_robot.reaching.tasks.scores import ScoreHistory
from zs_robot.tasks.types import MAX_SAMPLES

PEAK = np.array([0.4, -0.3, 0.4])


@pytest.fixture(scope="module")
def task_encoder():
    return Controller.load("ur5e").pipeline.encoder


@pytest.fixture(scope="module")
def points(task_encoder):
    return task_encoder.workspace.sample(1000, np.random.default_rng(0))


def bump(points, width=0.15):
    return np.exp(-0.5 * ((points - PEAK) ** 2).sum(-1) / width**2)


def test_a_goals_reward_peaks_at_the_goal(task_encoder, points):
    inference, goals = task_encoder.inference, points[:200].astype(np.float32)
    misses = np.linalg.norm(inference.latent(inference.from_goals(goals)).peak - goals, axis=1)
    assert np.mean(misses < 1e-3) >= 0.99


def test_shifting_scaling_repeating_and_holes_change_nothing(task_encoder, points):
    plain = task_encoder.encode(RewardSamples(points, bump(points)))
    rows = np.append(np.arange(1000)[::-1], np.arange(100).repeat(30))
    positions = np.vstack([points[rows], [np.nan, 0, 0]])
    rewards = np.append(1e3 * bump(points[rows]) - 77, np.nan)
    assert task_encoder.encode(RewardSamples(positions, rewards)).same_as(plain)
    assert not task_encoder.encode(RewardSamples(points, -bump(points))).same_as(plain)


def test_the_peak_is_found_between_the_samples(task_encoder, points):
    setpoint = task_encoder.encode(RewardSamples(points, bump(points))).setpoint
    assert (
        np.linalg.norm(setpoint.points - PEAK) < 0.01 < np.linalg.norm(points - PEAK, axis=1).min()
    )


def test_a_crowd_of_samples_does_not_pull_the_task_vector(task_encoder, points):
    crowded = np.vstack(
        [points, np.random.default_rng(1).normal([-0.4, 0.3, 0.4], 0.05, (20000, 3))]
    )
    even, uneven = (
        task_encoder.encode(RewardSamples(p, bump(p))).setpoint for p in (points, crowded)
    )
    assert (even.latent.task_vector * uneven.latent.task_vector).sum() > 0.99


def test_typed_samples_lead_to_the_best_of_them(task_encoder):
    grid = np.array([[x, y, 0.3] for x in (0.3, 0.45, 0.6) for y in np.arange(-0.4, 0.5, 0.1)])
    for rewards in (np.eye(len(grid))[11], -np.linalg.norm(grid - grid[11], axis=1)):
        setpoint = task_encoder.encode(RewardSamples(grid, rewards)).setpoint
        assert np.linalg.norm(setpoint.points - grid[11]) < 0.02
        assert np.linalg.norm(setpoint.latent.peak - grid[11]) < 0.15


def test_explained_variance_tells_smooth_rewards_from_fine_ones(task_encoder):
    def explained(reward):
        return task_encoder.encode(RewardFunction(reward)).setpoint.explained_variance(
            task_encoder.inference
        )

    assert explained(lambda points: bump(points, 0.25)) > 0.9
    assert explained(lambda points: np.sin(60 * points[:, 0])) < 0.3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Goal([0.4, np.nan, 0.3]), "not finite"),
        (lambda: Goal([0.4, 0.3]), "x, y and z"),
        (lambda: Goal([2, 0, 0.3]), "unreachable.*beyond the reach"),
        (lambda: Goal([1e300, 0, 0.3]), "too large"),
        (lambda: Goal([0.5, 0, -0.1]), "unreachable.*below"),
        (lambda: Goal(PEAK, [0, 0, 0, 0]), "quaternion"),
        (lambda: Goal(PEAK, [np.nan, 0, 0, 1]), "quaternion"),
        (lambda: RewardSamples([], []), "empty"),
        (lambda: RewardSamples([PEAK, -PEAK], [1, np.nan]), "sample 2 is not finite"),
        (lambda: RewardSamples([PEAK, -PEAK], [1, 1]), "equal everywhere"),
        (lambda: RewardSamples([[5, 0, 0], [6, 0, 0]], [0, 1]), "unreachable"),
        (lambda: RewardSamples([], np.zeros(MAX_SAMPLES + 1)), "more than 2,000,000"),
        (lambda: RewardFunction(lambda points: 1.0), r"shape \(n,\)"),
        (lambda: Path([]), "empty"),
        (lambda: Path([PEAK], speed=0), "speed"),
        (lambda: Path([[0.5, 0, 0.2], [-0.5, 0, 0.2]]), "between the points"),
        (lambda: [0.4, 0, 0.3], "must be a Goal"),
    ],
)
def test_a_bad_task_is_refused_with_its_cause(task_encoder, make, message):
    with pytest.raises(InputError, match=message):
        task_encoder.encode(make())


def test_a_quaternion_is_normalised_and_equals_its_negative(task_encoder):
    turn = np.array([0.5, 0.5, -0.5, 0.5])
    first, second = (task_encoder.encode(Goal(PEAK, q)) for q in (turn, -1.01 * turn))
    assert first.same_as(second)
    assert not first.same_as(task_encoder.encode(Goal(PEAK)))


def test_an_overlay_is_zero_away_from_its_samples(task_encoder):
    patch = PEAK + np.random.default_rng(0).uniform(-0.1, 0.1, (3000, 3))
    field = overlay_field(Overlay(patch, np.full(3000, -2.0)), task_encoder.workspace)
    assert field(PEAK + np.array([[0, 0, 0], [0.16, 0, 0]])) == pytest.approx([-2, 0])


def test_a_changed_reward_clears_the_scorebook_and_old_scores_fade():
    history = ScoreHistory()
    for position, reward in [(-PEAK, 0.0), *[(PEAK, 1.0)] * 1000]:
        history.add(position, reward)
    _, rewards, weights = history.read()
    assert rewards.tolist() == [0, 1]
    assert weights[0] < 0.9 < weights[1]
    history.add(PEAK, 0.1)
    assert len(history.read()[0]) == 1
