"""Goals that obstacles or a constraint put out of the object's reach, and the ways round."""

import dataclasses
import functools

import numpy as np
import pytest
from tabletop_bench import Bench, heading, load, turned

from zs_robot import Controller, Formula, InputError, ObjectGoal, Obstacle
from zs_robot.fb.model_folder import Model

STILL = heading((0, 0, 0, 0.085))
CRATE = Obstacle("box", (0.5, 0.18, 0.03), (0.1, 0.1, 0.06), name="crate")
GOAL = ObjectGoal((0.5, 0.18, 0.02))
STRIP = "1 - distance(0.4, 0.18) / 0.4 - 3 * (0.08 < object_y < 0.11 and object_x < {})"


def wall(height, length=0.7, x=0.5):
    return Obstacle("box", (x, 0.1, height / 2), (length, 0.01, height))


@functools.cache
def bench_for(width):
    return Bench(STILL, load("ur5e_cube").with_object(size=(width, width, 0.04)), "assisted")


def controller_among(obstacles, width=0.04, constraint=""):
    controller = bench_for(width).controller
    controller.cancel()
    controller.set_obstacles([])  # or the next ones would seem to have moved
    controller.set_obstacles(obstacles)
    controller.set_constraint(constraint)
    return controller


@pytest.mark.parametrize(
    ("obstacles", "width", "task", "cause"),
    [
        ([CRATE], 0.04, GOAL, "inside the obstacle crate"),
        ([CRATE], 0.04, ObjectGoal((0.575, 0.18, 0.02)), "within 0.01 m"),
        ([CRATE], 0.04, ObjectGoal((0.585, 0.18, 0.02), turned(0.8)), "within 0.01 m"),
        ([CRATE], 0.04, Formula("distance(0.5, 0.18) < 0.03"), "inside the obstacle crate"),
        ([Obstacle("sphere", (0.5, 0.2, 0.04), (0.03,) * 3)], 0.04, GOAL, "inside an obstacle"),
        ([Obstacle("cylinder", (0.5, 0.2, 0.1), (0.2, 0.2, 0.02))], 0.04, GOAL, "under an"),
        ([wall(0.4)], 0.04, GOAL, "only through an obstacle"),
        ([wall(0.02)], 0.1, GOAL, "only through an obstacle"),
        ([wall(0.04, 0.32, 0.3), wall(0.04, 0.32, 0.7)], 0.1, GOAL, "only through an obstacle"),
    ],
)
def test_a_goal_in_or_behind_an_obstacle_is_refused(obstacles, width, task, cause):
    controller = controller_among(obstacles, width)
    with pytest.raises(InputError, match=cause):
        controller.set_task(task)
    assert cause in controller.status.rejected


@pytest.mark.parametrize(
    ("obstacles", "width", "position"),
    [
        ([CRATE], 0.04, (0.5, 0.18, 0.11)),
        ([CRATE], 0.04, (0.585, 0.18, 0.02)),
        ([wall(0.2)], 0.04, (0.5, 0.18, 0.02)),
        ([wall(0.4, 0.3)], 0.1, (0.5, 0.18, 0.02)),
    ],
)
def test_a_goal_over_beside_or_round_an_obstacle_is_taken(obstacles, width, position):
    controller = controller_among(obstacles, width)
    controller.set_task(ObjectGoal(position))
    assert controller.status.message == "running"


def test_a_goal_that_the_constraint_cuts_off_is_refused():
    controller = controller_among([], constraint="object_y < 0.05 or object_y > 0.1")
    with pytest.raises(InputError, match="only through what the constraint forbids"):
        controller.set_task(GOAL)


def test_a_formula_gets_the_best_pose_on_the_near_side_of_a_wall():
    controller = controller_among([wall(0.4)])
    controller.set_task(Formula("object_y"))
    assert 0.02 < controller.target.best[1] < 0.055


def test_an_obstacle_on_the_goal_blocks_the_task_only_once_it_stands_still():
    bench = Bench(STILL).start(GOAL.position)
    for x in np.arange(0.44, 0.56, 0.008):
        bench.controller.set_obstacles([dataclasses.replace(CRATE, position=(x, 0.18, 0.03))])
        assert bench.run(0.1).message == "running"
    assert "inside the obstacle crate" in bench.run(2.5, "blocked").detail


def test_a_stall_names_a_penalised_strip_that_has_no_way_round():
    controller = controller_among([], 0.1)
    controller.set_task(Formula(STRIP.format(1)))
    bench_for(0.1).run(0.3)
    controller.pipeline._run.progress.still_for = 25
    assert bench_for(0.1).run(0.1).detail.endswith("a penalised region is in its way")


def test_the_shipped_model_pushes_a_box_round_a_long_strip():
    bench = Bench(STILL, bench_for(0.1).robot, "assisted", pose=(0.45, -0.02, 0))
    model = dataclasses.replace(Model.load("ur5e_cube"), robot=bench.robot)
    bench.controller = Controller(model, bench.controller.settings)
    bench.run(0.2)
    bench.controller.set_task(Formula(STRIP.format(0.56)))
    bench.run(20, lambda: bench.object[1] > 0.13)
    x, y = np.array(bench.poses)[:, :2].T
    assert y[-1] > 0.13
    assert x[(y > 0.08) & (y < 0.11)].min() > 0.56
