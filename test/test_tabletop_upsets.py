"""A tabletop robot behind a faulty tracker, after a restart, and when its surroundings change."""

import functools
import math

import numpy as np
import pytest
from tabletop_bench import Bench, Script, grasping, heading

from zs_robot import Controller, Goal, InputError, ObjectGoal, Obstacle, TaskLimits

OPENING = heading((0, 0, 0, 0.085))
ERROR = np.array([0.08, 0, 0])


def with_pose(pose):
    return lambda state: state._replace(object_pose=pose)


def test_a_tracker_that_freezes_counts_as_hidden_once_the_object_is_carried_away():
    bench = Bench(grasping(), mode="assisted").start()
    bench.run(4, lambda: bench.controller.pipeline.held)
    bench.alter = with_pose(bench.sim.state().object_pose._replace(age=0.0))
    assert bench.run(4, "reached").message == "reached"
    assert math.dist(bench.object[:3], (0.4, 0.1, 0.1)) < 0.01
    assert "stale" in bench.start((0.4, 0.1, 0.02)).run(5, "fault").detail


def test_a_wrong_pose_does_not_end_a_grasp_in_the_air_but_an_empty_gripper_does():
    bench = Bench(grasping()).start().lift()
    bench.alter = lambda state: state._replace(
        object_pose=state.object_pose._replace(position=state.object_pose.position + ERROR)
    )
    assert bench.run(1).detail == "waiting for the object's pose to settle"
    assert "the gripper holds the object, but the tracker" in bench.run(3, "blocked").detail
    assert bench.object[2] > 0.05

    bench.controller.cancel()
    bench.run(0.6)
    joints = bench.sim.positions  # a person takes the object out, and the fingers stay as they are
    bench.sim.place(0.6, 0.1)
    bench.alter = lambda state: state._replace(joints=joints)
    bench.run(0.5)
    bench.start().run(0.1)
    assert bench.commands[-1].gripper < joints[-1]
    bench.alter = lambda state: state
    bench.run(0.5)
    assert bench.controller.pipeline.object[:2] == pytest.approx([0.6, 0.1], abs=0.005)


def test_the_grip_stays_tight_if_the_first_pose_after_a_restart_comes_late():
    bench = Bench(grasping()).start().lift()
    bench.controller.cancel()
    tight = max(x.gripper for x in bench.commands[-2:])
    bench.run(0.5)
    old = bench.controller
    bench.controller = Controller(old.model, old.settings, functools.partial(Script, OPENING))
    bench.alter = with_pose(None)
    bench.start().run(0.4)
    bench.alter = lambda state: state
    bench.run(0.1)
    assert max(x.gripper for x in bench.commands[-5:]) < tight + 0.0005


def test_a_refused_task_with_a_constraint_leaves_the_running_one_alone():
    bench = Bench(grasping()).start()
    bench.run(0.2)
    with pytest.raises(InputError, match="at the goal"):
        bench.controller.set_task(ObjectGoal((0.4, 0.2, 0)), limits=TaskLimits("object_y < 0.05"))
    assert bench.run(0.1).message == "running"
    bench.controller.set_constraint("object_y < 0.05")
    assert bench.run(0.1).message == "blocked"


def test_a_constraint_that_keeps_the_tool_from_the_object_refuses_its_tasks():
    bench = Bench(grasping())
    bench.controller.set_constraint("z > 0.08")
    for height, where in [(0.02, "at the object's goal"), (0.2, r"at the object \(")]:
        with pytest.raises(InputError, match=where):
            bench.start((0.4, 0.1, height))


def test_a_tool_goal_stays_blocked_when_the_objects_constraint_is_cleared():
    bench = Bench(grasping())
    bench.controller.set_task(Goal((0.3, -0.4, 0.4)))
    bench.run(0.2)
    bench.controller.set_constraint("object_y > 0.1")
    assert bench.run(0.8).message == "blocked"
    bench.controller.set_constraint("")
    assert (bench.run(0.2).message, bench.commands[-1]) == ("blocked", None)


def test_an_arm_that_holds_the_object_gives_way_to_a_ball_and_comes_back():
    bench = Bench(grasping(), mode="assisted").start((0.5, 0, 0.15))
    assert bench.run(6, "reached").message == "reached"
    statuses = []
    for y in np.arange(0.5, -0.6, -0.012):
        bench.controller.set_obstacles([Obstacle("sphere", (0.52, y, 0.15), (0.06,) * 3)])
        statuses.append(bench.run(0.04))
    assert {x.message for x in statuses} == {"reached", "running"}
    assert "giving way to a moving obstacle" in {x.detail for x in statuses}
    assert bench.run(3, "reached").message == "reached"
    assert math.dist(bench.object[:3], (0.5, 0, 0.15)) < 0.01
