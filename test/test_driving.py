import dataclasses
import math

import numpy as np
import pytest
from driving import DynamicWindow, hostile
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from zs_robot import (
    CostMap,
    Goal,
    InputError,
    MobileSimulation,
    Obstacle,
    Overlay,
    Path,
    RewardFunction,
)
from zs_robot import RewardSamples as Samples
from zs_robot.control.mobile.controller import MobileController
from zs_robot.control.settings import Settings
from zs_robot.environments.mobile.world import box, load_world, pillar, wall
from zs_robot.evaluation.generators import Stream
from zs_robot.evaluation.kinds import suite_of
from zs_robot.evaluation.mobile.episodes import turn_drive_turn
from zs_robot.evaluation.mobile.rooms import draw_room
from zs_robot.evaluation.mobile.trial import MobileTrial
from zs_robot.model.folder import Model
from zs_robot.robots.mobile.footprints import Footprint
from zs_robot.robots.mobile.poses import placed_by


@pytest.fixture(scope="module")
def turtlebot():
    return Model.load("turtlebot3")


@pytest.fixture
def drive(turtlebot):
    """Makes a trial, after its first tick."""

    def make(start=(0, 0, 0), obstacles=(), **settings):
        made = MobileTrial(
            MobileController(turtlebot, Settings(**settings)), np.array(start), obstacles
        )
        made.run(1 / made.controller.settings.rate)
        return made

    return make


def pose_goal(x, y, heading):
    return Goal([x, y, 0], Rotation.from_euler("z", heading).as_quat())


def disc(centre, radius, reward):
    points = np.mgrid[-radius:radius:0.04, -radius:radius:0.04, 0:1].reshape(3, -1).T
    points = points[np.linalg.norm(points, axis=1) < radius]
    return Overlay(points + centre, np.full(len(points), reward))


@pytest.mark.parametrize("kind", ["goal", "room", "forbidden", "nearer", "larger"])
def test_each_kind_of_task_is_done(turtlebot, kind):
    outcome = suite_of(turtlebot, "assisted", stream=Stream.VALIDATION).outcome(kind, 1)
    assert outcome["success"]
    assert not outcome["contact"]


def test_the_policy_alone_gets_there_and_only_with_its_training(turtlebot, drive):
    trained = drive(mode="policy")
    blank = {name: 0 * w if "actor" in name else w for name, w in turtlebot.weights.items()}
    model = dataclasses.replace(turtlebot, weights=blank)
    untrained = MobileTrial(MobileController(model, Settings(mode="policy")), np.zeros(3))
    for trial in (trained, untrained):
        trial.controller.set_task(Goal([-1.5, 1.0, 0]))
    assert math.dist(trained.finish(20)[-1, :2], [-1.5, 1.0]) < 0.06
    assert math.dist(untrained.finish(20)[-1, :2], [-1.5, 1.0]) > 1


@pytest.mark.parametrize("mode", ["policy", "assisted"])
def test_the_motion_is_the_same_at_any_heading_and_far_from_the_origin(turtlebot, mode):
    def twists(start):
        controller, pose, sent = MobileController(turtlebot, Settings(mode=mode)), start.copy(), []
        controller.set_task(pose_goal(*placed_by(start, np.array([0.5, 0.6, 0]))[:2], start[2] + 1))
        for _ in range(60):
            controller.set_scan(empty)
            sent.append(controller.step([*pose[:2], math.remainder(pose[2], math.tau)]))
            length, turn = sent[-1] / 20
            pose += [length * math.cos(pose[2]), length * math.sin(pose[2]), turn]
        return np.array(sent)

    empty = MobileTrial(MobileController(turtlebot, Settings()), np.zeros(3)).simulation.scan()
    near, far = twists(np.zeros(3)), twists(np.array([5e5, -4e6, math.pi - 0.3]))
    assert near[:, 0].max() > 0.15
    assert np.allclose(near, far, atol=2e-3)


def test_turn_drive_turn_is_timed_right(turtlebot):
    limits = turtlebot.base.description.limits
    seconds = turn_drive_turn(np.zeros(3), np.array([0, 2.2, 0]), math.pi / 2, limits)
    assert seconds == pytest.approx(math.pi / 4 + 2 / 6 + 10 + 0.22 / 0.6)


def test_a_path_is_followed_at_its_speed_and_round_what_is_on_it(drive):
    trial = drive(obstacles=[pillar(1.5, 0, 0.2)])
    trial.controller.set_task(Path([[0, 0, 0], [2.5, 0, 0], [2.5, 0.8, 0]], speed=0.15))
    poses = trial.finish(60)
    assert trial.statuses[-1].message == "reached"
    assert np.abs(poses[poses[:, 0] < 0.8, 1]).max() < 0.01
    assert np.linalg.norm(poses[:, :2] - [2.5, 0], axis=1).min() < 0.08
    assert 0.14 < max(twist[0] for twist in trial.commands) <= 0.15 + 1e-9
    assert not trial.simulation.touched


def test_an_overlay_is_skirted_and_can_outweigh_the_goal(drive):
    trial = drive()
    trial.controller.set_overlay(disc([0.8, 0, 0], 0.3, -1))
    trial.controller.set_task(Goal([1.6, 0, 0]))
    assert np.linalg.norm(trial.finish(40)[:, :2] - [0.8, 0], axis=1).min() > 0.3
    assert trial.statuses[-1].message == "reached"
    trial.controller.set_task(Goal([0.8, 0, 0]))
    assert 0.3 < math.dist(trial.finish(40)[-1, :2], [0.8, 0]) < 0.6
    assert "under the overlay" in trial.statuses[-1].detail


def test_a_turned_map_and_markers_are_kept_clear_of_though_the_lidar_sees_neither(drive):
    cells = np.full((10, 30), -1)
    cells[4:6, 5:25] = 100  # after the turn, from x = 0.7 to 0.8 and y = -0.5 to 0.5
    trial, overhead = drive(), Obstacle("box", (2.4, 0, 1), (1, 1, 1))
    trial.controller.set_map(CostMap(cells, 0.05, origin=(1.0, -0.75, math.pi / 2)))
    trial.controller.set_obstacles([box(1.7, 0.3, 0.2, 0.8), overhead])
    trial.controller.set_task(Goal([2.4, 0, 0]))
    trial.finish(60)
    assert trial.statuses[-1].message == "reached"
    for solid in (box(0.75, 0, 0.1, 1.0), box(1.7, 0.3, 0.2, 0.8)):
        assert 0.135 < KDTree(Footprint(solid).outline()).query(trial.tools)[0].min() < 0.6


def test_a_reward_function_and_a_few_typed_samples_lead_to_their_best(drive):
    trial = drive()
    trial.controller.set_task(RewardFunction(lambda p: -np.hypot(p[:, 0] - 0.63, p[:, 1] + 0.27)))
    assert math.dist(trial.finish(20)[-1, :2], [0.63, -0.27]) < 0.04
    points = [[0, 0.5, 0], [1, -0.3, 0], [0, 0, 0]]
    trial.controller.set_task(Samples(points, [3, 2, 1]))
    trial.controller.set_task(Samples(points * 2, [130, 120, 110] * 2))
    assert trial.controller.status.task_id == 2
    assert math.dist(trial.finish(20)[-1, :2], [0, 0.5]) < 0.02


def test_shut_in_it_ends_blocked_and_goes_on_when_the_way_clears(drive):
    corners = 0.5 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    pen = [wall(*corners[side], *corners[side + 1]) for side in range(4)]
    trial = drive()
    trial.controller.set_obstacles(pen)
    trial.controller.set_task(Goal([1, 0, 0]))
    assert 0.2 < trial.finish(30)[-1, 0] < 0.32
    assert trial.statuses[-1].message == "blocked"
    trial.controller.set_obstacles([])
    trial.finish(30)
    assert trial.statuses[-1].message == "reached"


def test_hostile_policies_break_no_limit(turtlebot):
    result = hostile(turtlebot, 1200, ticks_a_room=600)
    assert result["contacts"] == 0
    assert 0.025 < result["least_gap_m"] < 0.07
    assert all(0.9 < use <= 1 + 1e-9 for use in result["uses"].values()), result


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("odom", "no odometry"),
        ("scan", "scan is stale"),
        ("jump", "jumped"),
        ("motors", "not following"),
    ],
)
def test_trouble_sends_zero_and_latches(drive, trouble, words):
    trial = drive()
    controller, simulation = trial.controller, trial.simulation
    controller.set_task(Goal([5, 0, 0]))
    trial.run(1.5)
    sent, pose = [], simulation.odometry
    for tick in range(60):
        if trouble != "scan":
            controller.set_scan(simulation.scan())
        shift = {"scan": 0.01 * tick, "jump": 2.0}.get(trouble, 0)
        sent.append(controller.step(None if trouble == "odom" else pose + [shift, 0, 0]))  # noqa: RUF005
    first = next(tick for tick, twist in enumerate(sent) if not twist.any())
    assert first <= {"odom": 0, "jump": 0, "scan": 12, "motors": 29}[trouble]
    assert sent[-1] is None
    assert controller.status.message == "fault"
    assert words in controller.status.detail
    with pytest.raises(InputError, match="no task is taken now"):
        controller.set_task(Goal([1, 0, 0]))


def test_it_does_not_start_without_a_scan_or_inside_an_obstacle(turtlebot, drive):
    controller = MobileController(turtlebot, Settings())
    controller.set_task(Goal([1, 0, 0]))
    assert controller.step([0, 0, 0]) is None
    assert (controller.status.message, controller.status.detail) == ("waiting", "no scan yet")
    trial = drive()
    trial.controller.set_obstacles([box(0, 0, 2, 2)])
    trial.run(0.1)
    assert "inside the obstacle" in trial.controller.status.detail


def test_rooms_keep_their_gaps_and_the_shipped_worlds_load():
    rng = np.random.default_rng(0)
    for _ in range(3):
        solids = draw_room(rng, trap=False).obstacles[4:]
        outlines = [Footprint(solid).outline() for solid in solids]
        assert 8 <= len(solids) <= 15
        for index, outline in enumerate(outlines[1:], 1):
            assert KDTree(np.concatenate(outlines[:index])).query(outline)[0].min() >= 0.45
    assert [len(load_world(name)) for name in ("open", "trap", "pillars", "flat")] == [0, 3, 12, 16]


def test_a_blocked_base_goes_on_when_its_keep_out_is_cleared(drive):
    made = drive(mode="policy")
    band = np.mgrid[0.5:0.9:0.04, -2:2:0.04, 0:1].reshape(3, -1).T
    made.controller.set_overlay(Overlay(band, np.full(len(band), -3.0)))
    made.controller.set_task(Goal([1.6, 0, 0]))
    made.finish(40)
    assert made.controller.status.message == "blocked"
    made.controller.set_overlay(None)
    made.finish(40)
    assert np.linalg.norm(made.tools[-1] - [1.6, 0, 0]) < 0.1


def test_a_scan_ages_while_the_odometry_is_away(turtlebot):
    controller = MobileController(turtlebot, Settings())
    controller.set_scan(MobileSimulation(turtlebot.base).scan())
    for _ in range(40):
        controller.step(None)
    controller.set_task(Goal([1, 0, 0]))
    assert controller.step([0, 0, 0]) is None
    assert "scan is stale" in controller.status.detail
    with pytest.raises(InputError, match="the state lacks"):
        controller.step({"x": 0, "y": 0, "yaw": 0})


def test_the_benchmarks_dynamic_window_still_drives(turtlebot):
    made = MobileTrial(MobileController(turtlebot, Settings(), DynamicWindow), np.zeros(3))
    made.controller.set_task(Goal([0.5, 0.1, 0]))
    made.finish(15)
    assert made.controller.status.message == "reached"
