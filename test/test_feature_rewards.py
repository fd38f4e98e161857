"""Rewards of orientation, speed, joints, heading and twist, and penalties on the way."""

import pickle

import numpy as np
import pytest

from zs_robot import (
    Controller,
    Formula,
    InputError,
    Obstacle,
    Overlay,
    RewardFunction,
    RewardSamples,
    TaskLimits,
)
from zs_robot.kinds.arm.features import ArmFeatures
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.sim import Simulation
from zs_robot.kinds.diff_drive.sim import MobileSimulation
from zs_robot.robots.poses import wrapped

PLACE = np.array([0.1, -0.5, 0.35])
TO_PLACE = "distance(0.1, -0.5, 0.35)"


@pytest.fixture(scope="module")
def controllers():
    return {name: Controller.load(name) for name in ("ur5e", "turtlebot3")}


def pursue(task, constraint="", obstacles=(), start=None, overlay=None, **options):
    """An arm's features in each tick of a task that is set before any state, and its status."""
    controller = Controller.load("ur5e")
    robot, states = Simulation(controller.model.arm, start, obstacles), []
    controller.set_constraint(constraint)
    controller.set_obstacles(obstacles)
    controller.set_overlay(overlay)
    controller.set_task(task, **options)
    while controller.status.message in ("waiting", "running") and len(states) < 3000:
        if overlay and len(states) % 20 == 0:  # as from a sensor
            controller.set_overlay(overlay)
        robot.command(controller.step(robot.positions))
        robot.advance(0.01)
        states.append((robot.positions, robot.velocities))
    assert not robot.touched
    values = ArmFeatures(controller.model.arm)(*np.swapaxes(states, 0, 1))
    return values | {"tool": np.column_stack([values[name] for name in "xyz"])}, controller.status


def drive(text, seconds, obstacles=(), mode="assisted"):
    """A base's poses and twists in each tick, and its controller."""
    controller = Controller.load("turtlebot3", mode=mode)
    robot, ticks = MobileSimulation(controller.model.base, obstacles=obstacles), []
    controller.set_task(Formula(text))
    while controller.status.message in ("waiting", "running") and len(ticks) < 20 * seconds:
        controller.set_scan(robot.scan())
        robot.command(twist := controller.step(robot.odometry))
        robot.advance(0.05)
        ticks.append([*robot.odometry, *(np.zeros(2) if twist is None else twist)])
    assert not robot.touched
    return np.array(ticks), controller


@pytest.mark.parametrize("name", ["ur5e", "so101"])
def test_the_features_agree_with_the_simulation(name):
    arm, rng = Arm.load(name), np.random.default_rng(0)
    joints, velocities = rng.uniform(arm.lower, arm.upper), rng.normal(size=len(arm.lower))
    robot, later = Simulation(arm, joints), Simulation(arm, joints + 1e-5 * velocities)
    values = {k: v[0] for k, v in ArmFeatures(arm)(joints[None], velocities[None]).items()}
    axis, speed = robot.orientation[:, 2], np.linalg.norm(later.tool - robot.tool) / 1e-5
    assert [*values] == [feature.name for feature in arm.features]
    expected = [*robot.tool, *axis, np.arccos(-axis[2]), speed, *joints]
    assert [*values.values()] == pytest.approx(expected, rel=3e-3, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "margins"),
    [
        ("a < 3 and 0 < b <= 7", [2, 2, 5]),
        ("a > 4 or b > 1.5", [0.5]),
        ("not (a < 0 or b > 5)", [1, 3]),
        ("not 0 < b < 5", [-2]),
        ("sqrt(-a) < 1", [-np.inf]),
    ],
)
def test_a_condition_has_signed_margins(text, margins):
    condition = Formula(text).bind_condition(["a", "b"])
    assert condition.margins({"a": np.array([1.0]), "b": np.array([2.0])})[0].tolist() == margins


def test_a_camera_aims_from_a_distance_without_going_far(home):
    start = home + np.array([2.0, 0, 0, 0, 0, 1])  # not the posture that the task is encoded for
    thing = np.array([-0.4, 0.7, 0.1])
    values, status = pursue(
        Formula("-look_at(-0.4, 0.7, 0.1) - abs(distance(-0.4, 0.7, 0.1) - 0.4)"), start=start
    )
    offset, axis = thing - values["tool"][-1], [values[f"axis_{one}"][-1] for one in "xyz"]
    assert status.message == "reached"
    assert np.linalg.norm(offset) == pytest.approx(0.4, abs=0.005)
    assert offset @ axis / np.linalg.norm(offset) > np.cos(np.radians(1))
    assert np.linalg.norm(values["tool"] - values["tool"][0], axis=1).max() < 0.3
    assert np.ptp(values["wrist_3_joint"]) < 0.05


def test_penalties_on_tilt_and_speed_hold_on_the_way():
    values, status = pursue(Formula(f"-{TO_PLACE} - 50 * (tilt > 0.2) - 10 * (speed > 0.35)"))
    assert status.message == "reached"
    assert np.linalg.norm(values["tool"][-1] - PLACE) < 0.005
    assert values["tilt"].max() < 0.2
    assert 0.22 < values["speed"].max() < 0.35


def test_a_function_and_samples_may_name_any_features():
    def reward(values):
        return -((values["elbow_joint"] - 1) ** 2) - 4 * (values["z"] - 0.6) ** 2

    rng = np.random.default_rng(0)
    columns = {"elbow_joint": rng.uniform(-3, 3, 800), "z": rng.uniform(0, 1, 800)}
    for task in (RewardFunction(reward, [*columns]), RewardSamples(columns, reward(columns))):
        values, status = pursue(task)
        assert status.message == "reached"
        assert values["elbow_joint"][-1] == pytest.approx(1, abs=0.02)
        assert values["z"][-1] == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize("form", ["formula", "samples"])
def test_the_tool_goes_round_a_zone(arm, form):
    centre = np.array([0.4, -0.22, 0.42])
    task = Formula(f"-{TO_PLACE} - 4 * (distance(0.4, -0.22, 0.42) < 0.17)")
    if form == "samples":
        points = arm.description.workspace.sample(5000, np.random.default_rng(0))
        task = RewardSamples(points, task.bind("xyz")(dict(zip("xyz", points.T, strict=True))))
    values, status = pursue(task)
    assert status.message == "reached"
    assert np.linalg.norm(values["tool"][-1] - PLACE) < 0.005
    assert np.linalg.norm(values["tool"] - centre, axis=1).min() > 0.17


def test_the_best_pose_is_the_best_that_the_constraint_allows():
    condition = "z > 0.4 and tilt < 0.1"
    function = RewardFunction(lambda points: -np.linalg.norm(points - PLACE, axis=1))
    encoded_before = Controller.load("ur5e").pipeline.encoder.encode(Formula(f"-{TO_PLACE}"))
    for task, tolerance in ((encoded_before, 0.01), (function, 0.03)):
        values, status = pursue(task, limits=TaskLimits(constraint=condition))
        assert status.message == "reached"
        assert np.linalg.norm(values["tool"][-1] - [0.1, -0.5, 0.4]) < tolerance
        assert values["z"].min() > 0.4
        assert values["tilt"].max() < 0.1


def test_obstacles_and_keep_outs_are_gone_round_and_an_occupied_pose_blocks():
    task, between = Formula(f"-{TO_PLACE} - tilt"), np.array([0.42, -0.26, 0.42])
    values, status = pursue(task, obstacles=[Obstacle("sphere", between, (0.2, 0.2, 0.2))])
    assert status.message == "reached"
    assert np.linalg.norm(values["tool"][-1] - PLACE) < 0.005
    cube = between + np.random.default_rng(0).uniform(-0.1, 0.1, (2000, 3))
    values, status = pursue(task, overlay=Overlay(cube, np.full(len(cube), -1.0)))
    assert status.message == "reached"
    assert np.abs(values["tool"] - between).max(1).min() > 0.1
    values, status = pursue(task, obstacles=[Obstacle("sphere", PLACE, (0.3, 0.3, 0.3))])
    assert status.message == "blocked"
    assert np.linalg.norm(values["tool"][-1] - PLACE) < 0.25


def test_an_arm_goes_as_far_as_it_can_towards_a_posture_that_is_cut_off():
    values, status = pursue(Formula("-abs(shoulder_lift_joint - 5.6)"))  # beyond the table
    assert status.message == "blocked"
    assert values["shoulder_lift_joint"][-1] > -0.7


def test_an_arm_that_has_the_best_reward_stays_still():
    for text in ("tilt < 0.5 and z > 0.2", "-speed"):
        values, status = pursue(Formula(text))
        assert status.message == "reached"
        assert values["speed"][20:].max() < 0.01


def test_the_explained_variance_is_what_the_model_holds(controllers):
    def explained(name, text):
        controllers[name].set_task(Formula(text))
        controllers[name].step([0, -1.57, 1.57, -1.57, -1.57, 0][: 6 if name == "ur5e" else 3])
        return controllers[name].pipeline.progress().explained_variance

    assert explained("ur5e", f"-{TO_PLACE} - axis_z") > 0.95
    assert 0.2 < explained("ur5e", f"-{TO_PLACE} - speed") < 0.8
    assert explained("ur5e", "-abs(wrist_3_joint)") < 0.1
    assert explained("turtlebot3", "cos(yaw - 1) - distance(1, 1)") > 0.9
    assert explained("turtlebot3", "near(vx, 0.1, 0.05)") < 0.1


@pytest.mark.parametrize(
    ("name", "text", "other"),
    [
        ("ur5e", "-look_at(1, 0, 0)", "-look_at(1, 0.1, 0)"),
        (
            "ur5e",
            "tilt < 1 and distance(0.5, 0, 0.2) < 0.02",
            "tilt < 1 and distance(0, 0.5, 0.2) < 0.02",
        ),
        ("turtlebot3", "near(vx, 0.1, 0.05)", "near(vx, 0.15, 0.05)"),
    ],
)
def test_a_repeat_is_the_same_task_at_any_scale(controllers, name, text, other):
    encode = controllers[name].pipeline.encoder.encode
    objective = pickle.loads(pickle.dumps(encode(Formula(text))))
    assert objective.same_as(encode(Formula(f"3 * ({text}) + 1")))
    assert not objective.same_as(encode(Formula(other)))


@pytest.mark.parametrize(
    ("name", "task", "cause"),
    [
        ("ur5e", Formula("speed"), "ends at rest"),
        ("ur5e", Formula("tilt - tilt"), "equal everywhere"),
        ("ur5e", Formula("log(axis_x)"), "not finite at axis_x"),
        ("ur5e", RewardFunction(len, ["yaw"]), "no feature 'yaw'"),
        ("ur5e", RewardFunction(len, ["tilt"]), r"shape \(n,\)"),
        ("turtlebot3", Formula("look_at(1, 0, 0)"), "no function 'look_at'"),
        ("turtlebot3", Formula("vx > 5"), "equal everywhere"),
        ("turtlebot3", RewardSamples({"tilt": [0, 1]}, [0, 1]), "no feature 'tilt'"),
    ],
)
def test_refusals_name_the_cause(controllers, name, task, cause):
    with pytest.raises(InputError, match=cause):
        controllers[name].pipeline.encoder.encode(task)


def test_a_base_parks_at_the_best_pose_within_the_speed_that_pays():
    ticks, controller = drive("cos(yaw - 2) - distance(0.6, 0.2) - 20 * (vx > 0.12)", 30)
    assert controller.status.message == "reached"
    assert np.linalg.norm(ticks[-1, :2] - [0.6, 0.2]) < 0.025
    assert abs(wrapped(ticks[-1, 2] - 2)) < 0.04
    assert 0.09 < ticks[:, 3].max() < 0.12


def test_a_base_turns_on_the_spot_for_a_heading():
    ticks, controller = drive("-abs(yaw - 2.5)", 10)
    assert controller.status.message == "reached"
    assert np.abs(ticks[:, :2]).max() < 0.02
    assert ticks[-1, 2] == pytest.approx(2.5, abs=0.04)


def test_a_base_holds_a_twist_until_its_travel_time_is_over():
    ticks, controller = drive("near(vx, 0.15, 0.05) * near(wz, 0.5, 0.2)", 31)
    assert len(ticks) == pytest.approx(600, abs=3)
    assert ticks[20:-2, 3:].mean(0) == pytest.approx([0.15, 0.5], abs=0.005)
    assert not ticks[-1, 3:].any()
    assert (controller.status.message, controller.status.detail) == (
        "idle",
        "the reward's travel time is over",
    )


def test_a_base_that_keeps_driving_follows_a_heading_and_spares_a_wall():
    wall = Obstacle("box", (0, 1.0, 0.25), (6, 0.1, 0.5))
    ticks, controller = drive("vx / 0.2 + cos(yaw - pi / 2)", 12, [wall])
    assert controller.status.message == "running"
    assert abs(wrapped(ticks[60, 2] - np.pi / 2)) < 0.3
    assert 0.4 < ticks[:, 1].max() < 0.85
