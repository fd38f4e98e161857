"""Paths and poses are done as given or refused at rest, and routes respect keep-outs."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from zs_robot import Goal, InputError, Obstacle, Overlay, Path, RewardFunction, RewardSamples
from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning import devices, ik
from zs_robot.kinds.arm.planning.path_check import FailedStarts, PathCheck
from zs_robot.kinds.arm.planning.path_follower import PathFollower
from zs_robot.kinds.arm.tasks.encoder import ArmTaskEncoder
from zs_robot.reaching.tasks.objective import point_setpoint
from zs_robot.ros.messages.frames import Placement
from zs_robot.ros.messages.paths import Poses, path_from_poses
from zs_robot.ros.tour import tour_of
from zs_robot.tasks.formula import Formula

DOWN = [1, 0, 0, 0]
LEFT, RIGHT = np.array([0.45, 0.35, 0.2]), np.array([0.45, -0.35, 0.2])
ZIGZAG = np.array([[0.4, 0.3, 0.3], [0.7, 0, 0.1], [0.4, -0.3, 0.4]])


@pytest.fixture(scope="module")
def so101():
    return Model.load("so101")


def finish(run, task):
    """The tool's positions and orientations, and whether it was on the path, at each tick."""
    first = len(run.states)
    run.controller.set_task(task)
    tools = run.run(40, until=lambda status: status.message != "running")
    axes = run.controller.pipeline.scene.observe(np.array(run.states[first:])).orientation
    following = [status.detail == "following the path" for status in run.statuses[first:]]
    return tools, Rotation.from_matrix(axes), np.array(following)


def distances(tools, corners):
    starts, legs = corners[:-1], np.diff(corners, axis=0)
    shares = (((tools[:, None] - starts) * legs).sum(2) / (legs**2).sum(1)).clip(0, 1)
    return np.linalg.norm(tools[:, None] - starts - shares[..., None] * legs, axis=2).min(1)


def degrees(turns, target):
    return np.degrees((turns * target.inv()).magnitude())


def assert_refused_at_rest(run, task, reason):
    tools, _, _ = finish(run, task)
    assert run.controller.status.message == "blocked"
    assert reason in run.controller.status.detail
    assert np.ptp(tools, axis=0).max() < 1e-4


def at_left(new_run, obstacles=()):
    run = new_run()
    finish(run, Goal(LEFT, DOWN))
    return new_run(run.simulation.positions, obstacles)


def slab(centre, half_size, reward=-1.0):
    lines = [np.arange(c - h, c + h + 1e-9, 0.025) for c, h in zip(centre, half_size, strict=True)]
    points = np.stack(np.meshgrid(*lines), -1).reshape(-1, 3)
    return Overlay(points, np.full(len(points), reward))


@pytest.mark.parametrize("orientations", [DOWN, None])
def test_a_tool_that_points_down_stays_so_and_keeps_to_a_fast_path(new_run, orientations):
    run = new_run()
    tools, turns, following = finish(run, Path(ZIGZAG, 1.0, orientations))
    target = turns[0] if orientations is None else Rotation.from_quat(DOWN)
    assert run.controller.status.message == "reached"
    assert degrees(turns[following], target).max() < 1
    assert distances(tools[following], ZIGZAG).max() < 0.005


def test_an_arm_too_slow_for_a_path_cuts_no_corner(new_run):
    run = new_run(speed_scale=0.1)
    corners = run.simulation.tool + np.array([[0, 0, 0], [0.15, 0, 0], [0.1, 0, -0.1]])
    tools, _, _ = finish(run, Path(corners, 0.2))
    assert run.controller.status.message == "reached"
    assert np.linalg.norm(tools - corners[1], axis=1).min() < 0.008
    assert distances(tools, corners).max() < 0.005


def test_the_tool_turns_evenly_between_points_and_on_the_spot(new_run):
    run = new_run()
    keys = Rotation.from_euler("xy", [[0, 0], [0.6, 0], [0.6, -0.5]]) * Rotation.from_quat(DOWN)
    tools, turns, following = finish(run, Path([LEFT, RIGHT, RIGHT], 0.2, keys.as_quat()))
    moving = following & (tools[:, 1] > RIGHT[1] + 0.03)
    shares = ((LEFT[1] - tools[moving, 1]) / (LEFT[1] - RIGHT[1])).clip(0, 1)
    assert degrees(turns[moving], Slerp([0, 1], keys[:2])(shares)).max() < 1.5
    assert degrees(turns[-1], keys[2]) < 1
    assert distances(tools[following], np.array([LEFT, RIGHT])).max() < 0.004
    assert run.controller.status.message == "reached"


def test_five_joints_follow_the_orientations_that_they_can_and_refuse_others(new_run, so101):
    corners = np.array([[0.2, 0.08, 0.04], [0.2, -0.08, 0.04]])
    run = new_run(so101.arm.description.home, model=so101)
    sideways = Rotation.from_euler("x", np.pi / 2).as_quat()
    assert_refused_at_rest(run, Path(corners, 0.1, sideways), "cannot be followed")
    down = Rotation.from_euler("y", np.pi)
    tools, turns, following = finish(run, Path(corners, 0.1, down.as_quat()))
    assert run.controller.status.message == "reached"
    assert degrees(turns[following], down).max() < 1.5
    assert distances(tools[following], corners).max() < 0.003


def test_five_joints_follow_the_circle_of_the_tour(new_run, so101):
    [path] = [s.file.task for s in tour_of(so101.arm).stops if isinstance(s.file.task, Path)]
    run = new_run(so101.arm.description.home, model=so101)
    tools, _, following = finish(run, path)
    assert run.controller.status.message == "reached"
    assert distances(tools[following], path.positions).max() < 0.003


def test_an_arm_on_a_path_does_not_leave_it_to_change_posture(new_run):
    run = new_run([-2.429, -3.263, 0.911, 0.781, -1.57, -2.429])
    start = run.simulation.tool
    assert_refused_at_rest(run, Path([start, start - [0, 0, 0.14]]), "table")


@pytest.mark.parametrize("seed", [0, 1])
def test_a_path_that_few_postures_can_follow_is_planned_in_seconds(arm, model, seed):
    """It passes close over the base, where the wrist meets the forearm from nearly every start."""
    start = np.array([-2.657, 5.787, -1.419, -0.568, 5.265, 5.658])
    corners = [[0.145, -0.353, 0.479], [-0.147, -0.241, 0.622], [-0.057, 0.083, 0.553]]
    path = Path([*corners, [0.235, -0.028, 0.41], corners[0]])
    setpoint = ArmTaskEncoder(model).encode(path).setpoint
    follower, ticks = PathFollower(Scene(arm), start, setpoint, np.random.default_rng(seed)), 0
    while follower.activity == "planning":
        follower.plan_piece()
        ticks += 1
    assert follower.activity == "going to the path"
    assert ticks < 500


def test_a_failed_start_rules_out_its_whole_turns_but_for_those_of_a_joint_near_its_limit(arm):
    failed, start, turns = FailedStarts(arm, 0.25), np.full(6, 1.0), 2 * np.pi * np.eye(6)
    failed.add(start, PathCheck([start + 5.2 * np.eye(6)[0]], "a limit"))
    assert start + 0.1 in failed
    assert start - turns[1] in failed
    assert start - turns[0] not in failed
    assert start + 0.5 not in failed


def test_no_posture_on_that_line_lets_the_elbow_change_sides(arm):
    """So the refusal above is right: at the line's end, only the other side clears the table."""
    scene, start = Scene(arm), np.array([-2.429, -3.263, 0.911, 0.781, -1.57, -2.429])
    top, rng = scene.bare.place(start).tool().copy(), np.random.default_rng(0)
    for depth in (0, 0.07, 0.14):
        query = scene, start, top - [0, 0, depth], None, rng
        postures = np.vstack([ik.finish(ik.inverse_kinematics(*query)) for _ in range(4)])
        assert np.abs(np.sin(postures[:, 2] / 2)).min() > 0.3
    same_side = postures[(postures[:, 2] > 0) & (np.abs(postures[:, 0] - start[0]) < 1)]
    assert len(same_side) > 50
    assert max(scene.close.place(posture).clearance() for posture in same_side) < 0


def test_a_path_round_an_obstacle_is_retraced_to_its_start(new_run):
    corners = np.array([LEFT, [0.45, 0.35, 0.45], [0.45, -0.35, 0.45], RIGHT])
    run = at_left(new_run, [Obstacle("box", (0.5, 0, 0.12), (0.2, 0.05, 0.24))])
    tools, _, _ = finish(run, Path(corners[::-1], 0.4))
    assert run.controller.status.message == "reached"
    assert distances(tools, corners).max() < 0.015


def test_a_path_through_an_obstacle_or_a_wide_keep_out_is_refused(new_run):
    run = new_run(obstacles=[Obstacle("sphere", (0.45, -0.1, 0.2), (0.1, 0.1, 0.1))])
    assert_refused_at_rest(run, Path([LEFT, RIGHT]), "obstacle")
    run = new_run()
    run.controller.set_overlay(slab((0.45, -0.15, 0.3), (0.4, 0.025, 0.4)))
    assert_refused_at_rest(run, Path([LEFT, RIGHT]), "keep-out")


def test_an_obstacle_that_comes_later_does_not_push_the_tool_off_its_path(new_run):
    run = at_left(new_run)
    run.controller.set_task(Path([LEFT, RIGHT], 0.2))
    run.run(1)
    run.controller.set_obstacles([Obstacle("sphere", (0.52, -0.1, 0.2), (0.1, 0.1, 0.1))])
    tools = run.run(5)
    assert distances(tools, np.array([LEFT, RIGHT])).max() < 0.003
    assert -0.1 < tools[-1, 1] < 0.05


def test_a_preference_elsewhere_does_not_draw_the_tool_from_a_path(new_run):
    run = at_left(new_run)
    run.controller.set_overlay(slab((0.3, 0, 0.6), (0.05, 0.05, 0.05), reward=2.0))
    tools, _, _ = finish(run, Path([LEFT, RIGHT], 0.5))
    assert run.controller.status.message == "reached"
    assert distances(tools, np.array([LEFT, RIGHT])).max() < 0.003


@pytest.mark.parametrize("task", [Goal(RIGHT, DOWN), Path([RIGHT, RIGHT - [0, 0.1, 0]], 0.3)])
def test_a_pose_or_path_behind_a_wall_is_reached_with_the_tool_upright(new_run, task):
    run = at_left(new_run, [Obstacle("box", (0.5, 0, 0.3), (0.6, 0.05, 0.6))])
    _, turns, _ = finish(run, task)
    assert run.controller.status.message == "reached"
    assert turns.apply([0, 0, 1])[:, 2].max() < -np.cos(np.radians(25))
    assert not run.simulation.touched


def test_a_pose_that_a_wall_rules_out_is_refused(new_run):
    run = new_run(obstacles=[Obstacle("box", (0.65, 0, 0.3), (0.04, 0.6, 0.6))])
    assert_refused_at_rest(run, Goal([0.78, 0, 0.2], DOWN), "obstacle")


@pytest.mark.parametrize(
    ("source", "thickness"), [("overlay", 0.3), ("overlay", 0.05), ("task", 0.3)]
)
def test_the_tool_goes_round_a_keep_out(new_run, source, thickness):
    centre, half_size = np.array([0.55, 0, 0.3]), np.array([0.35, thickness / 2, 0.35])

    def gaps(points):
        return (np.abs(points - centre) - half_size).max(1)

    run, task = at_left(new_run), Goal(RIGHT)
    if source == "overlay":
        run.controller.set_overlay(slab(centre, half_size))
    else:
        task = RewardFunction(lambda p: -np.linalg.norm(p - RIGHT, axis=1) - 1000 * (gaps(p) < 0))
    tools, _, _ = finish(run, task)
    assert np.linalg.norm(tools[-1] - RIGHT) < 0.01
    assert gaps(tools).min() > 0


@pytest.mark.parametrize("source", ["overlay", "formula"])
def test_a_small_keep_out_leaves_most_of_a_reward_explained(model, source):
    controller, text = Controller(model, Settings()), "-distance(0.35, -0.55, 0.3)"
    if source == "overlay":
        controller.set_overlay(slab([0.6, 0.25, 0.2], [0.05] * 3))
    else:
        text += " - 10 * (distance(0.6, 0.25, 0.2) < 0.07)"
    controller.step(np.array(model.arm.description.home))
    controller.set_task(Formula(text))
    assert controller.target.zones
    assert 0.7 < controller.status.explained_variance < 1


def test_the_tool_may_leave_a_keep_out_that_it_is_in(new_run):
    run = at_left(new_run)
    run.controller.set_overlay(slab(LEFT, (0.1, 0.1, 0.1)))
    finish(run, Goal(RIGHT))
    assert run.controller.status.message == "reached"


@pytest.mark.parametrize(
    ("quaternions", "expected"),
    [([[0, 0, 0, 0], [0, 0, 0, 1]], None), ([DOWN, DOWN], np.eye(3))],
)
def test_orientations_count_as_given_in_the_messages_own_frame(quaternions, expected):
    poses = Poses("upside_down", {"upside_down"}, np.hstack([np.zeros((2, 3)), quaternions]))
    placement = Placement(np.diag([1.0, -1, -1]), np.zeros(3))
    path = path_from_poses(poses, placement, 0.1)
    if expected is None:
        assert path.orientations is None
    else:
        assert np.allclose(Rotation.from_quat(path.orientations).as_matrix(), expected)


def test_a_path_with_other_orientations_is_another_path():
    path = Path(ZIGZAG, 0.1, DOWN)
    assert path.same_as(Path(ZIGZAG, 0.1, [-1, 0, 0, 0]))
    assert not path.same_as(Path(ZIGZAG, 0.1, [0, 1, 0, 0]))
    assert not path.same_as(Path(ZIGZAG))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Path([LEFT, RIGHT], 0.1, [DOWN, [0, 0, 0, 0]]), "point 2"),
        (lambda: Path([LEFT, RIGHT], 0.1, [DOWN, [np.nan] * 4]), "point 2"),
        (lambda: Path(ZIGZAG, 0.1, [DOWN, DOWN]), "needs orientations"),
        (lambda: Path([LEFT, [1e300, 0, 0]]), "coordinate"),
        (lambda: Goal([0, -1e200, 0]), "coordinate"),
        (lambda: RewardSamples([LEFT, [0, 0, 1e39]], [0, 1]), "coordinate"),
    ],
)
def test_bad_orientations_and_huge_coordinates_are_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


@pytest.mark.parametrize("fails", ["in the trial", "after the trial"])
def test_device_auto_uses_the_cpu_whatever_the_gpu_raises(model, monkeypatch, fails):
    def broken(*_):
        raise RuntimeError("CUDA error: out of memory")

    monkeypatch.setattr(
        devices, "_quicker", broken if fails == "in the trial" else lambda _: "cuda"
    )
    monkeypatch.setitem(
        sys.modules, "zs_robot.reaching.model.gpu", SimpleNamespace(gpu_runtime=broken)
    )
    assert devices.rollouts_on("auto", model).candidates == devices.CANDIDATES["cpu"]
    with pytest.raises(RuntimeError, match="CUDA"):
        devices.rollouts_on("cuda", model)


def test_the_policy_alone_ends_a_path_blocked_once_the_tool_tilts_away(new_run):
    run = new_run(mode="policy")
    _, turns, following = finish(run, Path([LEFT, RIGHT], 0.2, DOWN))
    assert run.controller.status.message == "reached"
    assert degrees(turns[following], Rotation.from_quat(DOWN)).max() < 5
    run.controller.set_task(Path([RIGHT, LEFT], 0.1, DOWN))
    run.run(2)
    policy = run.controller.pipeline.monitor.policy
    track = policy.track
    askew = Rotation.from_euler("x", 0.3).as_matrix()
    inference = run.controller.pipeline.inference
    policy.track = lambda setpoint, joints: track(
        point_setpoint(setpoint.goal, inference, askew @ setpoint.orientation), joints
    )
    tools = run.run(15, until=lambda status: status.message != "running")
    assert run.controller.status.message == "blocked"
    assert "over 5 degrees from the path's orientation" in run.controller.status.detail
    assert tools[:, 1].max() < 0


@pytest.mark.parametrize(("swerving", "field"), [(False, "shortfall"), (True, "remark")])
def test_a_tool_that_strays_from_its_path_is_reported_and_one_that_lags_is_not(
    new_run, swerving, field
):
    encoder = new_run().controller.pipeline.encoder
    for offset, words in (([0, 0.04, 0], ""), ([0, 0, 0.03], "left the path by up to 30 mm")):
        path = encoder.encode(Path([LEFT, RIGHT], 0.1))
        for tick in range(80):
            path.advance(LEFT, 0.0, 0.1)
            if tick == 30:
                path.check_pose(path.setpoint.goal + offset, np.eye(3), swerving)
        assert words in getattr(path.setpoint, field)
        assert bool(path.setpoint.shortfall or path.setpoint.remark) == bool(words)
