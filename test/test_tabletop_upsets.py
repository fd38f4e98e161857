"""A tabletop robot behind a faulty tracker, after a restart, and when its surroundings change."""

import functools
import math

import numpy as np
import pytest
from tabletop_bench import Bench, Script, grasping, heading, load

from zs_robot import (
    Controller,
    Goal,
    InputError,
    ObjectGoal,
    Obstacle,
    TabletopSimulation,
    TaskLimits,
)

OPENING = heading((0, 0, 0, 0.085))
ERROR = np.array([0.08, 0, 0])


def shifted(error):
    def alter(state):
        pose = state.object_pose
        return state._replace(object_pose=pose._replace(position=pose.position + error))

    return alter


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
    bench.alter = shifted(ERROR)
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


@pytest.mark.parametrize("error", [-0.015, 0.015])
def test_a_tracker_with_a_wrong_height_has_the_object_neither_dropped_nor_kept(error):
    bench = Bench(grasping(), mode="assisted")
    bench.controller = Controller(
        bench.controller.model, bench.controller.settings, functools.partial(Script, grasping())
    )
    bench.alter = shifted([0, 0, error])
    bench.run(0.5)
    bench.start((0.5, 0, 0.07)).run(5, "reached")
    assert bench.object[2] == pytest.approx(0.07, abs=0.006)
    bench.start((0.5, 0, 0.02)).run(4, lambda: not bench.controller.pipeline.held)
    assert not bench.controller.pipeline.held
    assert np.diff(bench.poses, axis=0)[:, 2].min() * 50 > -0.25  # a fall of 15 mm ends at 0.54 m/s


@pytest.mark.parametrize(("drift", "slip"), [(-0.035, 0), (0.018, 0), (0, 0.008)])
def test_the_arm_knows_when_a_carried_object_is_down_whatever_the_tracker_says(drift, slip):
    bench = Bench(grasping(), mode="assisted").start((0.5, 0, 0.07))
    assert bench.run(5, "reached").message == "reached"
    bench.sim.data.joint("the object").qpos[2] -= slip
    for share in np.linspace(0, 1, 8):
        bench.alter = shifted([0, 0, share * drift])
        bench.run(0.1)
    bench.poses.clear()
    assert bench.start((0.5, 0, 0.02)).run(5, "reached").message == "reached"
    assert np.diff(bench.poses, axis=0)[:, 2].min() * 50 > -0.25


@pytest.mark.parametrize(("tilt", "end"), [(0.1, "reached"), (0.5, "blocked"), (1.13, "blocked")])
def test_a_tipped_object_at_its_goal_is_not_reached(tilt, end, monkeypatch):
    monkeypatch.setattr("zs_robot.kinds.tabletop.progress._STUCK", 0.6)
    bench = Bench(OPENING, load("ur5e_cube").with_object(shape="cylinder", size=(0.05, 0.05, 0.07)))
    leaning = [math.sin(tilt / 2), 0, 0, math.cos(tilt / 2)]
    bench.alter = lambda x: x._replace(object_pose=x.object_pose._replace(orientation=leaning))
    status = bench.start(bench.object[:3]).run(1.5, end)
    assert (status.message, "stand it up" in status.detail) == (end, end == "blocked")


def test_a_height_learned_while_the_object_lay_on_a_board_is_unlearned():
    bench = Bench(grasping())
    for error in (0.015, -0.015):
        bench.alter = shifted([0, 0, error])
        bench.run(2)
    assert bench.start().run(0.5).message == "running"


def test_a_tracker_that_has_the_object_in_the_table_blocks_the_task():
    bench = Bench(grasping())
    bench.alter = shifted([0, 0, -0.035])
    assert "too low for the table" in bench.start().run(2, "blocked").detail


def test_an_object_that_is_smaller_than_it_should_be_is_not_dropped():
    bench = Bench(grasping(lambda _, state: ([0, 0, 0.1, 0], 0.085 * (state.object[2] > 0.04))))
    bench.sim = TabletopSimulation(bench.robot.with_object(size=(0.034, 0.034, 0.04)))
    bench.start().lift().run(0.5)
    assert bench.object[2] > 0.08


def test_a_goal_for_the_tool_neither_swings_a_held_object_nor_takes_it_off_the_area():
    bench, tilts = Bench(grasping()).start().lift(), []
    with pytest.raises(InputError, match="out of its area"):
        bench.controller.set_task(Goal((0.3, -0.45, 0.3)))
    bench.controller.set_task(Goal((0.6, -0.1, 0.03)))
    for _ in range(25):
        status = bench.run(0.1)
        tilts.append(math.acos(min(bench.sim.data.body("the object").xmat[8], 1)))
    assert (status.message, bench.controller.pipeline.held) == ("reached", True)
    assert max(tilts) < 0.1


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
