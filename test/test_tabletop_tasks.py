"""A tabletop robot's tasks, from their encoding to `reached`, under scripted policies."""

import math
import pickle

import numpy as np
import pytest
from tabletop_bench import Bench, grasping, heading, load, turned

from zs_robot import (
    Formula,
    Goal,
    InputError,
    ObjectGoal,
    Obstacle,
    Path,
    RewardFunction,
    RewardSamples,
    TabletopState,
    TaskLimits,
)


@pytest.fixture(scope="module")
def controller():
    return Bench(grasping()).controller


@pytest.mark.parametrize(
    ("robot", "shape", "goal"),
    [
        ("ur5e_cube", "box", (0.4, 0.1)),
        ("ur5e_cube", "cylinder", (0.4, 0.1)),
        ("so101_cube", "box", (0.17, 0.05)),
    ],
)
def test_an_object_is_placed_let_go_and_fetched_again(robot, shape, goal):
    robot = load(robot).with_object(shape=shape)
    bench = Bench(grasping(), robot, "assisted").start((*goal, 0), turned(0.5 + math.pi / 2))
    for _ in range(2):
        status = bench.run(12, "reached")
        assert (status.message, status.task_id) == ("reached", 1)
        assert math.dist(bench.object[:2], goal) < 0.003
        assert abs(math.remainder(bench.object[3] - 0.5, math.pi / 2)) < 0.03 or shape == "cylinder"
        assert bench.sim.at_rest
        assert bench.sim.tool[2] > bench.robot.description.object.size[2]
        bench.sim.knock(0.5 * bench.robot.scale, -0.7 * bench.robot.scale**0.5, 3)
        assert bench.run(0.3).message == "running"


def test_a_held_object_on_the_table_is_not_reached():
    bench = Bench(grasping()).start((0.45, 0, 0.02))
    status = bench.run(4)
    assert (status.message, status.error_m < 0.004) == ("running", True)


def test_a_policy_that_achieves_nothing_is_retried_and_then_blocked():
    bench = Bench(heading((0.5, 0.08, 0.01, 0.085), (0, 0, 0, 0.085)), mode="assisted").start()
    assert (
        bench.run(4, lambda: bench.controller.status.detail == "trying again").message == "running"
    )
    assert bench.controller.status.detail == "trying again"
    bench.controller.pipeline._run.progress.still_for = 24.9
    assert bench.run(0.2).detail == "the object gets no nearer"


def test_a_retry_shows_the_policy_a_larger_error():
    seen = []
    bench = Bench(lambda _, state: seen.append(state) or ([0] * 4, 0.085), mode="assisted")
    bench.start((0.5, 0.012, 0.02)).run(1.8)
    first, last = seen[10], seen[-1]
    assert (first.object[1], last.object[1]) == pytest.approx((0, -0.012), abs=0.002)
    assert last.tool[1] - last.object[1] == pytest.approx(bench.sim.tool[1], abs=0.002)


def test_the_arm_first_goes_to_its_working_posture():
    seen = []
    bench = Bench(
        lambda _, state: seen.append(state) or ([0] * 4, 0.085), start=[2, -2, 1, 0, 1, 0]
    )
    assert bench.start().run(0.3).detail == "moving to the working posture"
    bench.run(8, lambda: seen)
    assert bench.sim.positions[:-1] == pytest.approx(bench.robot.description.home, abs=0.02)


def test_the_tool_takes_a_way_round_an_obstacle_with_and_without_the_object():
    wall = Obstacle("box", (0.5, -0.1, 0.07), (0.7, 0.02, 0.14))
    home = np.add(load("ur5e_cube").description.home, [-0.45, 0, 0, 0, 0, -0.45])
    bench = Bench(grasping(), mode="assisted", pose=(0.5, 0.05, 0), obstacles=[wall], start=home)
    assert bench.start((0.5, -0.22, 0.02)).run(25, "reached").message == "reached"
    assert math.dist(bench.object[:2], (0.5, -0.22)) < 0.005


def test_goals_and_paths_for_the_tool_leave_the_object_and_the_gripper_alone():
    bench = Bench(heading((0.5, 0, 0.06, 0.085), (0, 0, -1, 0.085))).start()
    bench.run(2)
    assert bench.sim.tool[2] < 0.01
    for task in (
        Goal((0.6, 0.1, 0.04)),
        Goal((0.42, -0.08, 0.04)),
        Path([(0.4, 0, 0.2), (0.4, 0.1, 0.2)]),
    ):
        bench.controller.set_task(task)
        assert bench.run(8, "reached").message == "reached"
        end = task.position if isinstance(task, Goal) else task.positions[-1]
        assert math.dist(bench.sim.tool, end) < 0.01
    assert np.ptp(bench.poses, axis=0).max() < 1e-4
    assert bench.sim.width == pytest.approx(0.085, abs=1e-3)


def test_a_task_keeps_its_speed_limit():
    bench = Bench(lambda *_: ([0, 1, 0, 0], 0.085))
    bench.controller.set_task(ObjectGoal((0.4, 0, 0)), limits=TaskLimits(speed=0.05))
    bench.run(1)
    assert 0.035 < bench.sim.tool[1] < 0.055


POINTS = np.random.default_rng(0).uniform([0.25, -0.25, 0.02], [0.75, 0.25, 0.27], (3000, 3))
NEARNESS = -np.linalg.norm(POINTS - (0.6, 0.1, 0.15), axis=1)


@pytest.mark.parametrize(
    ("task", "best"),
    [
        (ObjectGoal((0.6, 0.1, 0)), (0.6, 0.1, 0.02)),
        (Formula("object_y"), (0.5, 0.24, 0.02)),
        (Formula("object_x > 0.6"), (0.635, 0, 0.02)),
        (RewardFunction(lambda p: -np.abs(p - (0.6, 0.1, 0.15)).sum(1)), (0.6, 0.1, 0.15)),
        (RewardFunction(lambda f: -abs(f["object_z"] - 0.1), ["object_z"]), (0.5, 0, 0.1)),
        (RewardSamples(POINTS, NEARNESS), (0.6, 0.1, 0.15)),
        (RewardSamples({"object_y": POINTS[:, 1]}, -abs(POINTS[:, 1] - 0.1)), (0.5, 0.1, 0.02)),
    ],
)
def test_a_task_leads_to_its_best_pose_and_a_repeat_is_the_same_task(controller, task, best):
    controller.cancel()
    controller.set_task(task)
    first = controller.task_id
    assert controller.target.points[0] == pytest.approx(best, abs=0.011)
    encoded = controller.pipeline.encoder.encode(task, controller.task_context)
    controller.set_task(
        encoded if isinstance(task, RewardFunction) else pickle.loads(pickle.dumps(encoded))
    )
    assert controller.task_id == first


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (ObjectGoal((0.9, 0, 0.02)), "out of reach: object_x is 0.9"),
        (ObjectGoal((0.5, 0, -0.1)), "out of reach: object_z"),
        (ObjectGoal((0.5, 0, 0.02), (0.38, 0, 0, 0.92)), "tilted"),
        (Formula("tilt"), "no feature 'tilt'"),
        (Formula("log(object_y)"), "not finite"),
        (Formula("object_x - object_x"), "constant"),
        (RewardSamples({"vx": [0, 1]}, [0, 1]), "no feature 'vx'"),
    ],
)
def test_a_bad_task_is_refused(controller, task, cause):
    with pytest.raises(InputError, match=cause):
        controller.set_task(task)


def test_a_box_that_is_too_wide_cannot_be_asked_into_the_air():
    with pytest.raises(InputError, match="too wide to grasp"):
        Bench(grasping(), load("ur5e_cube").with_object(size=(0.1, 0.1, 0.04))).start()


def test_a_state_has_the_gripper_too(controller):
    joints = dict(zip(controller.model.robot.joints, range(6), strict=False))
    for state, cause in [(TabletopState(joints), "finger_joint"), (np.zeros(7), "TabletopState")]:
        with pytest.raises(InputError, match=cause):
            controller.step(state)


def test_a_formula_lifts_the_object_as_high_as_it_may_go_and_names_that_height():
    bench = Bench(grasping(), "so101_cube", "assisted")
    with pytest.raises(InputError, match=r"object_z from 0\.01 to 0\.0515"):
        bench.controller.set_task(Formula("object_z > 0.053"))
    bench.controller.set_task(Formula("object_z > 0.05"))
    assert bench.run(6, "reached").message == "reached"
    assert bench.object[2] > 0.05
