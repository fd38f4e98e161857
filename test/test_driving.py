import dataclasses
import itertools
import math
import re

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
    Scan,
)
from zs_robot import RewardSamples as Samples
from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.evaluation.suite import Stream, load_suite
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.kinds.diff_drive.evaluation.rooms import draw_room
from zs_robot.kinds.diff_drive.evaluation.suite import turn_drive_turn
from zs_robot.kinds.diff_drive.world import box, load_world, pillar, wall
from zs_robot.robots.footprints import Footprint
from zs_robot.robots.poses import Polyline, placed_by


@pytest.fixture(scope="module")
def turtlebot():
    return Model.load("turtlebot3")


@pytest.fixture
def drive(turtlebot):
    """Makes a rollout, after its first tick."""

    def make(start=(0, 0, 0), obstacles=(), **settings):
        made = MobileRollout(
            Controller(turtlebot, Settings(**settings)), np.array(start), obstacles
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
@pytest.mark.slow
def test_each_kind_of_task_is_done(turtlebot, kind):
    outcome = load_suite(turtlebot, "assisted", stream=Stream.VALIDATION).outcome(kind, 1)
    assert outcome["success"]
    assert not outcome["contact"]


def test_the_policy_alone_gets_there_and_only_with_its_training(turtlebot, drive):
    trained = drive(mode="policy")
    blank = {name: 0 * w if "actor" in name else w for name, w in turtlebot.weights.items()}
    model = dataclasses.replace(turtlebot, weights=blank)
    untrained = MobileRollout(Controller(model, Settings(mode="policy")), np.zeros(3))
    for rollout in (trained, untrained):
        rollout.controller.set_task(Goal([-1.5, 1.0, 0]))
    assert math.dist(trained.finish(20)[-1, :2], [-1.5, 1.0]) < 0.06
    assert math.dist(untrained.finish(20)[-1, :2], [-1.5, 1.0]) > 1


@pytest.mark.parametrize("mode", ["policy", "assisted"])
def test_the_motion_is_the_same_at_any_heading_and_far_from_the_origin(turtlebot, mode):
    def twists(start):
        controller, pose, sent = Controller(turtlebot, Settings(mode=mode)), start.copy(), []
        controller.set_task(pose_goal(*placed_by(start, np.array([0.5, 0.6, 0]))[:2], start[2] + 1))
        for _ in range(60):
            controller.set_scan(empty)
            sent.append(controller.step([*pose[:2], math.remainder(pose[2], math.tau)]))
            length, turn = sent[-1] / 20
            pose += [length * math.cos(pose[2]), length * math.sin(pose[2]), turn]
        return np.array(sent)

    empty = MobileRollout(Controller(turtlebot, Settings()), np.zeros(3)).simulation.scan()
    near, far = twists(np.zeros(3)), twists(np.array([5e5, -4e6, math.pi - 0.3]))
    assert near[:, 0].max() > 0.15
    assert np.allclose(near, far, atol=2e-3)


def test_turn_drive_turn_is_timed_right(turtlebot):
    limits = turtlebot.base.description.limits
    seconds = turn_drive_turn(np.zeros(3), np.array([0, 2.2, 0]), math.pi / 2, limits)
    assert seconds == pytest.approx(math.pi / 4 + 2 / 6 + 10 + 0.22 / 0.6)


def test_a_path_is_followed_at_its_speed_and_round_what_is_on_it(drive):
    rollout = drive(obstacles=[pillar(1.5, 0, 0.2)])
    rollout.controller.set_task(Path([[0, 0, 0], [2.5, 0, 0], [2.5, 0.8, 0]], speed=0.15))
    poses = rollout.finish(60)
    assert rollout.statuses[-1].message == "reached"
    assert np.abs(poses[poses[:, 0] < 0.8, 1]).max() < 0.01
    [miss] = re.findall(r"left the path by up to ([\d.]+) m, at \(1\.", rollout.statuses[-1].detail)
    assert float(miss) == pytest.approx(np.abs(poses[poses[:, 0] < 2, 1]).max(), abs=0.05)
    assert np.linalg.norm(poses[:, :2] - [2.5, 0], axis=1).min() < 0.08
    assert 0.14 < max(twist[0] for twist in rollout.commands) <= 0.15 + 1e-9
    assert not rollout.simulation.touched


@pytest.mark.slow
def test_an_overlay_is_skirted_and_can_outweigh_the_goal(drive):
    rollout = drive()
    rollout.controller.set_overlay(disc([0.8, 0, 0], 0.3, -1))
    rollout.controller.set_task(Goal([1.6, 0, 0]))
    assert np.linalg.norm(rollout.finish(40)[:, :2] - [0.8, 0], axis=1).min() > 0.3
    assert rollout.statuses[-1].message == "reached"
    rollout.controller.set_task(Goal([0.8, 0, 0]))
    assert 0.3 < math.dist(rollout.finish(40)[-1, :2], [0.8, 0]) < 0.6
    assert "under the overlay" in rollout.statuses[-1].detail


@pytest.mark.slow
def test_a_turned_map_and_markers_are_kept_clear_of_though_the_lidar_sees_neither(drive):
    cells = np.full((10, 30), -1)
    cells[4:6, 5:25] = 100  # after the turn, from x = 0.7 to 0.8 and y = -0.5 to 0.5
    rollout, overhead = drive(), Obstacle("box", (2.4, 0, 1), (1, 1, 1))
    rollout.controller.set_map(CostMap(cells, 0.05, origin=(1.0, -0.75, math.pi / 2)))
    rollout.controller.set_obstacles([box(1.7, 0.3, 0.2, 0.8), overhead])
    rollout.controller.set_task(Goal([2.4, 0, 0]))
    rollout.finish(60)
    assert rollout.statuses[-1].message == "reached"
    for solid in (box(0.75, 0, 0.1, 1.0), box(1.7, 0.3, 0.2, 0.8)):
        assert 0.135 < KDTree(Footprint(solid).outline()).query(rollout.tools)[0].min() < 0.6


@pytest.mark.slow
def test_a_reward_function_and_a_few_typed_samples_lead_to_their_best(drive):
    rollout = drive()
    rollout.controller.set_task(RewardFunction(lambda p: -np.hypot(p[:, 0] - 0.63, p[:, 1] + 0.27)))
    assert math.dist(rollout.finish(20)[-1, :2], [0.63, -0.27]) < 0.04
    points = [[0, 0.5, 0], [1, -0.3, 0], [0, 0, 0]]
    rollout.controller.set_task(Samples(points, [3, 2, 1]))
    rollout.controller.set_task(Samples(points * 2, [130, 120, 110] * 2))
    assert rollout.controller.status.task_id == 2
    assert math.dist(rollout.finish(20)[-1, :2], [0, 0.5]) < 0.02


@pytest.mark.slow
def test_shut_in_it_waits_and_ends_blocked_until_a_new_task(drive):
    corners = 0.5 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    pen = [wall(*corners[side], *corners[side + 1]) for side in range(4)]
    rollout = drive()
    rollout.controller.set_obstacles(pen)
    rollout.controller.set_task(Goal([1, 0, 0]))
    assert 0.2 < rollout.finish(30)[-1, 0] < 0.32
    assert rollout.statuses[-1].message == "blocked"
    assert "an obstacle is in the way" in rollout.statuses[-1].detail
    assert any("waiting for the way to clear" in status.detail for status in rollout.statuses)
    rollout.controller.set_obstacles([])
    assert np.ptp(rollout.run(5), axis=0).max() < 1e-3
    assert rollout.statuses[-1].message == "blocked"
    rollout.controller.set_task(Goal([1, 0, 0]), restart=True)
    rollout.finish(30)
    assert rollout.statuses[-1].message == "reached"


def test_hostile_policies_break_no_limit(turtlebot):
    result = hostile(turtlebot, 1200, ticks_per_room=600)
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
    rollout = drive()
    controller, simulation = rollout.controller, rollout.simulation
    controller.set_task(Goal([5, 0, 0]))
    rollout.run(1.5)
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
    controller = Controller(turtlebot, Settings())
    controller.set_task(Goal([1, 0, 0]))
    assert controller.step([0, 0, 0]) is None
    assert (controller.status.message, controller.status.detail) == ("waiting", "no scan yet")
    rollout = drive()
    rollout.controller.set_obstacles([box(0, 0, 2, 2)])
    rollout.run(0.1)
    assert "inside the obstacle" in rollout.controller.status.detail


def test_rooms_keep_their_gaps_and_the_shipped_worlds_load():
    rng = np.random.default_rng(0)
    for _ in range(3):
        solids = draw_room(rng, trap=False).obstacles[4:]
        outlines = [Footprint(solid).outline() for solid in solids]
        assert 8 <= len(solids) <= 15
        for index, outline in enumerate(outlines[1:], 1):
            assert KDTree(np.concatenate(outlines[:index])).query(outline)[0].min() >= 0.45
    assert [len(load_world(name)) for name in ("open", "trap", "pillars", "flat")] == [0, 3, 12, 16]


@pytest.mark.parametrize("mode", ["policy", "assisted"])
@pytest.mark.slow
def test_a_keep_out_is_never_crossed_and_clearing_it_restarts_nothing(drive, mode):
    made, ring = drive(mode=mode), disc([0, 0, 0], 0.6, -1).positions
    ring = ring[np.linalg.norm(ring, axis=1) > 0.55]
    made.controller.set_overlay(Overlay(ring, np.full(len(ring), -1.0)))
    made.controller.set_task(Goal([1.2, 0, 0]))
    made.finish(40)
    assert made.controller.status.message == "blocked"
    assert mode == "policy" or "keep-out" in made.controller.status.detail
    made.controller.set_overlay(None)
    made.run(4)
    assert np.linalg.norm(made.tools, axis=1).max() < 0.52


def test_a_base_leaves_a_keep_out_that_is_put_on_it(drive):
    made = drive()
    made.controller.set_overlay(disc([0.1, 0, 0], 0.3, -1))
    made.controller.set_task(Goal([1, 0, 0]))
    made.finish(40)
    assert made.controller.status.message == "reached"


@pytest.mark.slow
def test_a_path_goes_round_a_keep_out_on_it(drive):
    made = drive()
    made.controller.set_overlay(disc([1, 0, 0], 0.3, -1))
    made.controller.set_task(Path([[0, 0, 0], [2, 0, 0]], speed=0.22))
    made.finish(40)
    assert made.controller.status.message == "reached"
    assert np.linalg.norm(made.tools - [1, 0, 0], axis=1).min() > 0.3


@pytest.mark.parametrize(
    "corners",
    [
        [[0, 0], [0.6, 0], [0, 0]],
        [[0, 0], [0.2, 0], [0, 0]],
        [[0, 0], [0.2, 0], [0.2, 0.2], [0, 0.2], [0, 0]],
        [[0.5, 0], [0.5, 0.5], [1, 0]],
    ],
)
def test_no_corner_or_end_of_a_path_is_left_out(drive, corners):
    made, points = drive(), np.pad(corners, ((0, 0), (0, 1)))
    made.controller.set_task(Path(points, speed=0.22))
    made.finish(40)
    assert made.controller.status.message == "reached"
    assert not made.controller.status.detail
    line = Polyline(points)
    assert KDTree(made.tools).query(line.at(np.linspace(0, line.length)))[0].max() < 0.03


def test_the_policy_alone_does_not_circle_a_corner_for_ever(drive):
    made = drive(mode="policy")
    made.controller.set_task(Path([[0.6, 0.3, 0], [1.2, 0.3, 0], [1.2, 0.8, 0]], speed=0.22))
    made.run(20, lambda _: math.dist(made.poses[-1][:2], [1.2, 0.8]) < 0.1)
    assert math.dist(made.poses[-1][:2], [1.2, 0.8]) < 0.1


def test_a_path_ends_with_its_last_heading_and_is_refused_if_it_goes_sideways(drive):
    made, points = drive(), [[0, 0, 0], [0.3, 0, 0], [0.6, 0, 0]]
    for axis, words in (("z", "pose 2 of the path does not face along it"), ("x", "tilted")):
        with pytest.raises(InputError, match=words):
            made.controller.set_task(Path(points, 0.2, Rotation.from_euler(axis, 1.5).as_quat()))
    made.controller.set_task(Path(points, 0.2, Rotation.from_euler("z", [[0], [0], [2]]).as_quat()))
    assert made.finish(20)[-1] == pytest.approx([0.6, 0, 2], abs=0.03)
    assert made.controller.status.message == "reached"


def filtered(rollout, change):
    """Pass the ranges of each scan through `change`, which is given the angles too."""

    def scan():
        angles, ranges = rollout.simulation.ranges()
        return Scan(angles, change(angles, ranges), 0.12, 3.5)

    rollout.simulation.scan = scan


@pytest.mark.parametrize("reading", [0.0, -1.0, 0.01])
def test_a_lidar_with_no_valid_return_stops_the_base_and_starts_no_task(drive, reading):
    rollout = drive(obstacles=[wall(1, -2, 1, 2)])
    rollout.controller.set_task(Goal([0.8, 0, 0]))
    rollout.run(0.95)
    filtered(rollout, lambda _, ranges: np.full_like(ranges, reading))
    before = len(rollout.commands)
    rollout.run(1)
    assert rollout.commands[before - 1][0] > 0.15
    assert rollout.controller.status.message == "fault"
    assert "no valid return" in rollout.controller.status.detail
    rollout.controller.resume()
    rollout.controller.set_task(Goal([0.8, 0, 0]))
    rollout.run(4)
    assert rollout.controller.status.message == "waiting"
    assert "no valid return" in rollout.controller.status.detail
    assert not np.any(rollout.commands[before:])
    assert len(rollout.controller.pipeline.obstacle_map.scan_buffer.points) > 50


def test_the_base_does_not_back_into_a_masked_sector_and_says_why(drive):
    rollout = drive()
    filtered(rollout, lambda angles, _: np.where(np.cos(angles) < -0.5, np.nan, 3.0))
    rollout.run(0.2)
    rollout.controller.set_task(Goal([-0.09, 0, 0]))
    assert rollout.finish(10)[:, 0].min() > -1e-3
    assert rollout.controller.status.message == "blocked"
    assert "leaves out a sector behind" in rollout.controller.status.detail


def test_returns_from_the_body_are_ignored_once_they_have_turned_with_it(drive):
    rollout = drive(obstacles=[wall(2, -2, 2, 2)])
    filtered(rollout, lambda angles, ranges: np.where(np.abs(angles - 0.3) < 0.05, 0.125, ranges))
    rollout.run(0.2)
    rollout.controller.set_task(Goal([1, 0, 0]))
    rollout.finish(30)
    assert rollout.controller.status.message == "reached"


@pytest.mark.parametrize(("bearing", "reading"), [(0, 0.145), (0, 0.2), (1.57, 0.125)])
def test_returns_from_a_body_that_is_too_wide_are_named(drive, bearing, reading):
    rollout = drive(obstacles=[wall(2, -2, 2, 2)])
    filtered(
        rollout, lambda angles, ranges: np.where(np.cos(angles - bearing) > 0.99, reading, ranges)
    )
    rollout.run(0.2)
    rollout.controller.set_task(Goal([1, 0, 0]))
    rollout.finish(30)
    assert rollout.controller.status.message in ("blocked", "fault")
    assert np.linalg.norm(rollout.tools, axis=1).max() < 0.4
    assert "own body" in rollout.controller.status.detail


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.slow
def test_a_door_with_nothing_in_range_behind_it_is_forgotten_when_it_goes(drive, late):
    ends = [(0.8, 0.4), (-0.4, 0.4), (-0.4, -0.4), (0.8, -0.4)]
    walls = [wall(*start, *end) for start, end in itertools.pairwise(ends)]
    rollout = drive(obstacles=[*walls, wall(*ends[0], *ends[-1])])
    rollout.controller.set_task(Goal([1.5, 0, 0]))
    rollout.run(30, lambda status: status.message == "blocked" if late else "wait" in status.detail)
    assert "the lidar has seen something" in rollout.controller.status.detail
    rollout.simulation = MobileSimulation(
        rollout.simulation.base, rollout.simulation.odometry, walls
    )
    if late:
        assert np.ptp(rollout.run(5), axis=0).max() < 1e-3
        rollout.controller.set_task(Goal([1.5, 0, 0]), restart=True)
    rollout.finish(30)
    assert rollout.controller.status.message == "reached"


@pytest.mark.parametrize("false", [[30, 0, 1], [1e300, 0, 0]])
def test_one_false_pose_erases_nothing_that_the_lidar_has_seen(drive, false):
    rollout = drive(obstacles=[pillar(0.3, 0, 0.1)])
    controller, seen = (
        rollout.controller,
        rollout.controller.pipeline.obstacle_map.scan_buffer.points,
    )
    assert controller.step(false) is None
    assert controller.step([0, 0, 0]) is None
    assert len(seen) > 3
    assert np.allclose(controller.pipeline.obstacle_map.scan_buffer.points, seen, atol=1e-4)


def test_a_scan_ages_while_the_odometry_is_away(turtlebot):
    controller = Controller(turtlebot, Settings())
    controller.set_scan(MobileSimulation(turtlebot.base).scan())
    for _ in range(40):
        controller.step(None)
    controller.set_task(Goal([1, 0, 0]))
    assert controller.step([0, 0, 0]) is None
    assert "scan is stale" in controller.status.detail
    with pytest.raises(InputError, match="the state lacks"):
        controller.step({"x": 0, "y": 0, "yaw": 0})


def test_the_benchmarks_dynamic_window_still_drives(turtlebot):
    made = MobileRollout(Controller(turtlebot, Settings(), DynamicWindow), np.zeros(3))
    made.controller.set_task(Goal([0.5, 0.1, 0]))
    made.finish(15)
    assert made.controller.status.message == "reached"


@pytest.mark.parametrize("goal", [(1.5, 0, 0), (0, 0, 3)])
def test_a_frozen_scan_stops_the_base_and_starts_no_task(drive, goal):
    rollout = drive(obstacles=[wall(2, -2, 2, 2)])
    live, frozen = rollout.simulation.scan, rollout.simulation.scan()
    rollout.simulation.scan = lambda: frozen
    rollout.run(2)
    assert rollout.controller.status.message == "idle"
    rollout.controller.set_task(pose_goal(*goal))
    rollout.finish(5)
    assert rollout.controller.status.message == "fault"
    assert "frozen" in rollout.controller.status.detail
    assert (np.abs(rollout.poses[-1]) < [0.2, 0.2, 1.5]).all()
    rollout.controller.resume()
    rollout.controller.set_task(pose_goal(*goal))
    assert np.ptp(rollout.run(1), axis=0).max() < 1e-3
    assert "frozen" in rollout.controller.status.detail
    rollout.simulation.scan = live
    rollout.finish(20)
    assert rollout.controller.status.message == "reached"


def test_a_scan_that_is_relayed_twice_is_not_frozen(drive):
    rollout = drive(obstacles=[wall(2, -2, 2, 2)])
    live = rollout.simulation.scan
    rollout.simulation.scan = (scan for scan in iter(live, None) for _ in range(2)).__next__
    rollout.controller.set_task(Goal([0, 0.6, 0]))
    rollout.finish(15)
    assert rollout.controller.status.message == "reached"
