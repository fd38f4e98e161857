"""Rewards lead to their best place, or the status says why not."""

import math

import numpy as np
import pytest
from scipy.spatial import KDTree

from zs_robot import Controller, InputError, Obstacle, Overlay, RewardFunction, RewardSamples
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.kinds.diff_drive.tasks.encoder import MobileTaskEncoder
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.evaluation.suite import is_over
from zs_robot.reaching.tasks.reward_field import KEEP_OUT, RewardScale
from zs_robot.robots.robot import load_robot

BEST, ZONE = np.array([0.4, -0.3, 0.4]), np.array([-0.3, 0.3, 0.4])
FLOOR_BEST, FLOOR_ZONE = np.array([1.5, -0.5, 0]), np.array([-1.0, 1.0, 0])


@pytest.fixture(scope="module")
def task_encoder():
    return Controller.load("ur5e").pipeline.encoder


def distance(points, centre):
    return np.linalg.norm(points - centre, axis=-1)


def destination(task):
    return MobileTaskEncoder(load_robot("turtlebot3")).encode(task).destination


def floor_points(count, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, (count, 3)) * [1, 1, 0]


def penalties(best, zone, size):
    return {
        "zone": lambda p: 1000.0 * (distance(p, zone) < size),
        "huge": lambda p: 1e300 * (distance(p, zone) < size),
        "smooth": lambda p: 1000 * np.exp(-((distance(p, zone) / size * 1.5) ** 2)),
        "nested": lambda p: 50.0 * (distance(p, zone) < size) + 1e9 * (p[:, 0] < 2 * zone[0]),
        "most": lambda p: 1000.0 * (p[:, 1] > best[1] / 3),
        "nearly all": lambda p: 1000.0 * (distance(p, np.add(best, [size / 2, 0, 0])) > size),
    }


@pytest.mark.parametrize("name", penalties(BEST, ZONE, 0.2))
def test_a_deep_penalty_does_not_move_the_best_point(task_encoder, name):
    for best, zone, size in ((BEST, ZONE, 0.2), (FLOOR_BEST, FLOOR_ZONE, 0.5)):
        penalty = penalties(best, zone, size)[name]
        task = RewardFunction(lambda p: -distance(p, best) - penalty(p))  # noqa: B023
        if best is BEST:
            points = task_encoder.workspace.sample(5000, np.random.default_rng(0))
            samples = RewardSamples(points, task.at(points))
            exact, sampled = (task_encoder.encode(one).setpoint for one in (task, samples))
        else:
            samples = RewardSamples(floor_points(3000), task.at(floor_points(3000)))
            exact, sampled = destination(task), destination(samples)
        assert distance(exact.points, best).max() < 0.005
        assert distance(sampled.points, best).max() < 0.06
        assert not exact.shortfall


def test_a_deep_penalty_is_a_keep_out_and_leaves_the_rest_its_slope(task_encoder):
    plain, zoned = (
        task_encoder.encode(
            RewardFunction(lambda p, d=depth: -distance(p, BEST) - d * (distance(p, ZONE) < 0.2))
        ).setpoint
        for depth in (0, 1000)
    )
    places = np.array([BEST, np.add(BEST, [0, 0.3, 0]), ZONE])
    assert zoned.reward(places[:2]) == pytest.approx(plain.reward(places[:2]), abs=0.02)
    assert zoned.reward(places)[1] < zoned.good_reward - zoned.policy_slack
    assert zoned.keep_out(places).tolist() == [False, False, True]
    assert plain.keep_out is None
    assert distance(zoned.latent.peak[0], BEST) < 0.1


def test_a_deep_overlay_leaves_the_task_vector_its_peak(task_encoder):
    patch = ZONE + np.random.default_rng(0).uniform(-0.15, 0.15, (3000, 3))
    term = task_encoder.encode_overlay(Overlay(patch, np.full(3000, -1000.0)))
    setpoint = task_encoder.encode(RewardFunction(lambda p: -distance(p, BEST))).setpoint
    assert distance(term.added_to(setpoint, task_encoder.inference).latent.peak[0], BEST) < 0.1


def test_a_best_point_keeps_clear_of_a_zone_that_covers_the_peak(task_encoder):
    centre = np.add(BEST, [0.05, 0, 0])
    task = RewardFunction(lambda p: -distance(p, BEST) - 1000 * (distance(p, centre) < 0.15))
    points = task_encoder.encode(task).setpoint.points
    assert distance(points, centre).min() > 0.152
    assert distance(points, BEST).max() < 0.115


def test_the_scale_keeps_the_order_and_leaves_ordinary_rewards_linear():
    points = floor_points(500)
    rewards = -distance(points, FLOOR_BEST)
    linear = (rewards - rewards.min()) / np.ptp(rewards)
    assert RewardScale.fit(points, rewards)(rewards) == pytest.approx(linear)
    rewards[:2] = -1e3, -1.7e308
    scaled = RewardScale.fit(points, rewards)(rewards)
    assert np.array_equal(scaled.argsort(), rewards.argsort())
    assert scaled[0] < KEEP_OUT
    assert np.ptp(scaled[2:]) == 1


def test_a_few_typed_samples_are_told_apart_beside_a_deep_penalty(task_encoder):
    points = np.array([[0.5, y, 0.3] for y in (-0.5, -0.25, 0, 0.25, 0.5)])
    samples = RewardSamples(points, [1, -1000, -1000, -1000, 0.5])
    assert distance(task_encoder.encode(samples).setpoint.points, points[0]).max() < 0.01
    assert distance(destination(samples).points, points[0] * [1, 1, 0]).max() < 0.01


@pytest.mark.parametrize("seed", range(6))
def test_rough_samples_lead_to_one_of_the_highest(task_encoder, seed):
    rng = np.random.default_rng(seed)
    lone, ratings = np.append(10, rng.random(63)), rng.integers(1, 6, 64)
    floor, space = floor_points(64, seed), task_encoder.workspace.sample(64, rng)
    for rewards in (lone, ratings):
        found = (
            (floor, destination(RewardSamples(floor, rewards))),
            (space, task_encoder.encode(RewardSamples(space, rewards)).setpoint),
        )
        for points, setpoint in found:
            highest = points[rewards == rewards.max()]
            assert distance(setpoint.points[:, None], highest).min(1).max() < 0.03


@pytest.mark.parametrize("slope", [0, 0.1])
def test_a_reward_two_centimetres_across_is_found(task_encoder, slope):
    def spot(centre):
        return RewardFunction(lambda p: (distance(p, centre) < 0.01) - slope * distance(p, ZONE))

    for centre in task_encoder.workspace.sample(2, np.random.default_rng(3)):
        assert distance(task_encoder.encode(spot(centre)).setpoint.points, centre).max() < 0.008
    centre = np.array([3.337, -1.261, 0])
    assert distance(destination(spot(centre)).points, centre).max() < 0.01


def test_a_peak_outside_the_workspace_is_a_shortfall_and_a_slope_is_not(task_encoder):
    cube = np.random.default_rng(0).uniform(-1.3, 1.3, (20000, 3))
    outside = np.array([1.0, 0, 0.4])
    for reward, peak in ((lambda p: -distance(p, outside), True), (lambda p: p[:, 2], False)):
        for task in (RewardFunction(reward), RewardSamples(cube, reward(cube))):
            setpoint = task_encoder.encode(task).setpoint
            assert ("outside the workspace" in setpoint.shortfall) == peak
            assert ("rises beyond" in setpoint.remark) != peak
    typed = task_encoder.encode(RewardSamples([BEST, ZONE, [5, 0, 0]], [2, 1, 3])).setpoint
    assert "outside the workspace" in typed.shortfall
    assert distance(typed.points, BEST).max() < 0.01


def test_a_function_need_only_be_defined_in_the_workspace(task_encoder):
    def height(points):
        if not task_encoder.workspace.contains(points).all():
            raise ValueError("out of bounds")
        return points[:, 2]

    assert not task_encoder.encode(RewardFunction(height)).setpoint.shortfall


@pytest.mark.parametrize(
    ("reward", "obstacles", "message"),
    [
        (lambda p: p[:, 2] - abs(p[:, 0] - 0.4), (), "reached"),
        (lambda p: -distance(p, [1.2, 0, 0.4]), (), "blocked"),
        (lambda p: -distance(p, BEST), [Obstacle("sphere", tuple(BEST), (0.04,) * 3)], "blocked"),
    ],
)
def test_an_arm_says_reached_only_at_the_best_place(new_run, reward, obstacles, message):
    run = new_run(obstacles=obstacles)
    run.controller.set_task(RewardFunction(reward))
    run.run(40, until=is_over)
    assert run.controller.status.message == message


def test_a_base_follows_a_reward_to_a_far_peak():
    for peak in ([12, 0, 0], [-150, 300, 0]):
        found = destination(RewardFunction(lambda p, peak=peak: -distance(p, peak)))
        assert distance(found.points, peak).max() < 0.005
        assert not found.shortfall
    room = destination(RewardFunction(lambda p: 1.0 * (distance(p, [12, 5, 0]) < 0.5)))
    assert distance(room.points, [12, 5, 0]).max() < 0.46


def test_a_base_ends_blocked_on_a_reward_with_no_peak():
    run = MobileRollout(Controller.load("turtlebot3"), np.zeros(3))
    run.run(0.1)
    run.controller.set_task(RewardFunction(lambda p: p[:, 0] - abs(p[:, 1])))
    assert math.dist(run.finish(60)[-1, :2], [8, 0]) < 0.1
    assert run.controller.status.message == "blocked"
    assert "keeps rising" in run.controller.status.detail


@pytest.mark.filterwarnings("error")
def test_a_far_sample_changes_nothing_and_a_huge_one_is_refused(task_encoder):
    samples = RewardSamples([BEST, ZONE, [9e6, -9e6, 9e6]], [3, 1, 2])
    assert distance(task_encoder.encode(samples).setpoint.points, BEST).max() < 0.01
    assert distance(destination(samples).points, BEST * [1, 1, 0]).max() < 0.01
    with pytest.raises(InputError, match="coordinate"):
        RewardSamples([BEST, [1e300, 0, 0]], [0, 1])


def test_a_base_samples_every_small_disc_with_a_million_points_within_eight_metres():
    batches = []

    def reward(points):
        batches.append(points[:, :2])
        return -distance(points, FLOOR_BEST)

    destination(RewardFunction(reward))
    fine = np.vstack([batch for batch in batches if 10_000 < len(batch) <= 12_000])
    assert sum(map(len, batches)) < 1_150_000
    assert np.abs(fine).max() <= 8
    corner = fine[(fine > 7).all(1)]
    probes = np.random.default_rng(0).uniform(7.1, 7.99, (20_000, 2))
    assert KDTree(corner).query(probes)[0].max() < 0.01


@pytest.mark.parametrize(("short_by", "message"), [(0.03, "reached"), (0.06, "blocked")])
def test_the_policy_alone_has_reached_a_reward_only_near_its_peak(new_run, short_by, message):
    run = new_run(mode="policy")
    best = np.add(run.simulation.tool, [0, 0, short_by])
    run.controller.pipeline._make_policy = lambda _: Resting()
    run.controller.set_task(RewardFunction(lambda p: -distance(p, best)))
    run.run(10, until=is_over)
    setpoint, status = run.controller.target, run.controller.status
    reward = setpoint.reward(run.simulation.tool[None])[0]
    assert setpoint.good_reward - setpoint.policy_slack < reward < setpoint.good_reward
    assert status.message == message
    assert ("mm from the best point" in status.detail) == (message == "reached")


class Resting:
    activity = ""

    def track(self, setpoint, joints):
        return setpoint.points[0]

    def __call__(self, joints):
        return VelocityCommand(0 * joints)
