"""What no policy can make a tabletop robot do."""

import functools
import math

import numpy as np
import pytest
from tabletop_bench import Bench, Script, grasping, heading, load

from zs_robot import (
    Controller,
    Formula,
    Goal,
    InputError,
    ObjectGoal,
    ObjectPose,
    Obstacle,
    Tracker,
)

WALL = Obstacle("box", (0.5, 0.15, 0.1), (0.6, 0.02, 0.2))
BEHIND = (0.5, -0.05, 0.06, 0.003), (0.5, -0.05, 0.01, 0.003)  # the cube, which is at (0.5, 0)


def going(*velocity, width=0.0):
    return lambda *_: ([*velocity, 0], width)


def test_the_fingers_stop_above_the_table():
    bench = Bench(going(0.05, 0, -1), pose=(0.3, 0.2, 0)).start()
    bench.run(2)
    assert 0.003 < bench.sim.tool[2] < 0.005


def test_the_palm_stops_above_an_object_that_is_taller_than_the_fingers():
    robot = load("ur5e_cube").with_object(size=(0.04, 0.04, 0.076))
    bench = Bench(heading((0.5, 0, 0.12, 0.085), (0, 0, -1, 0.085)), robot).start()
    bench.run(2)
    assert 0.008 < bench.sim.tool[2] < 0.012


@pytest.mark.parametrize(("offset", "most"), [(0.0, 1), (0.038, 40)])
def test_a_finger_presses_on_the_object_little_even_if_the_tracker_is_wrong(offset, most):
    bench = Bench(heading((0.5, 0, 0.08, 0.003), (0, 0, -1, 0.003)))
    bench.alter = lambda state: state._replace(
        object_pose=state.object_pose._replace(
            position=state.object_pose.position + np.array([0, offset, 0])
        )
    )
    bench.run(0.5)
    bench.start().run(2.5)
    assert bench.sim.tool[2] == pytest.approx(0.041, abs=0.0025)
    assert bench.sim.touching == (offset > 0)
    assert bench.forces[1] < most


def test_an_object_that_is_stuck_is_not_pushed_hard():
    bench = Bench(
        heading(*BEHIND, (0, 1, 0, 0.003)), load("ur5e_cube").with_object(mass=20, friction=3)
    )
    bench.start().run(3)
    assert bench.sim.touching
    assert 2 * bench.forces[0] < 110
    assert 2 * bench.sim.forces()[0] < 60


def test_the_grip_is_limited_and_a_held_object_is_not_pressed_on_the_table():
    bench = Bench(grasping(going(0, 0, -1))).start()
    bench.run(3)
    assert bench.controller.pipeline.held
    assert bench.forces[0] == pytest.approx(bench.robot.grip_force, rel=0.1)
    assert bench.sim.forces()[1] < 3


def test_a_push_is_slow_and_stops_at_the_edge_of_the_area():
    bench = Bench(heading(*BEHIND, (0, 1, 0, 0.003))).start()
    bench.run(5.5)
    y = np.array(bench.poses)[:, 1]
    assert 0.235 < y.max() <= bench.robot.features[1].upper
    assert (y[5:] - y[:-5]).max() / 0.1 < 1.15 * bench.robot.description.handling.contact_speed


def test_a_carried_object_stays_over_the_area():
    bench = Bench(grasping(going(1, -1, 1))).start()
    bench.run(5)
    limits = np.array([0.75, 0.25, 0.27])
    assert (np.abs(bench.poses)[:, :3] <= limits).all()
    assert np.abs(bench.object[:3]) == pytest.approx(limits, abs=0.01)


@pytest.mark.parametrize("held", [False, True])
def test_the_object_keeps_off_an_obstacle(held):
    robot = load("ur5e_cube").with_object(size=(0.04, 0.14, 0.04))  # longer than the hand is wide
    back = [(0.5, -0.1, z, 0.003) for z in (0.06, 0.01)]
    policy = grasping(going(0, 1, 0.02)) if held else heading(*back, (0, 1, 0, 0.003))
    bench = Bench(policy, robot, obstacles=[WALL]).start()
    bench.run(4)
    assert bench.controller.pipeline.held == held
    assert 0.045 < bench.object[1] < 0.068  # it would touch at 0.07


@pytest.mark.parametrize("robot", ["ur5e_cube", "so101_cube"])
def test_a_wild_policy_makes_no_forbidden_contact(robot):
    rng, robot = np.random.default_rng(0), load(robot)
    noise, scale = np.zeros(5), robot.scale

    def wild(pipeline, state):
        noise[:] = 0.9 * noise + 0.45 * rng.normal(size=5)
        pull = 5 * (pipeline.object - state.tool)[:3] - [0, 0, 0.05 * scale]
        return [*pull + 0.15 * scale * noise[:3], noise[3]], robot.max_width * (1 + noise[4]) / 2

    x, y, z, _ = robot.features
    post = Obstacle("cylinder", ((x.lower + x.upper) / 2, 0.1 * scale, 0), (0.04, 0.04, 0.04))
    bench = Bench(wild, robot, obstacles=[post]).start((x.upper, y.upper, z.upper))
    assert bench.run(10).message == "running"
    poses = np.array(bench.poses)
    assert np.ptp(poses[:, :2], axis=0).max() > 0.02 * scale
    assert (poses[:, :2] >= [x.lower, y.lower]).all()
    assert (poses[:, :2] <= [x.upper, y.upper]).all()


def test_nothing_opens_the_gripper_on_a_lifted_object():
    opening = []
    bench = Bench(grasping(lambda *_: ([0, 0, 0.1 * (not opening), 0], 0.085 * len(opening))))
    controller = bench.start().lift().controller
    opening.append(True)
    bench.run(0.5)
    for stop in (controller.cancel, lambda: controller.estop(True), controller.wind_down):
        stop()
        bench.run(0.6)
        controller.estop(False)
        controller.resume()
        bench.start().run(0.4)
    policy = functools.partial(Script, going(0, 0, 0, width=0.085))
    controller = bench.controller = Controller(controller.model, controller.settings, policy)
    bench.start().run(1)  # as after a restart of the node
    controller.set_task(Goal((0.4, 0.1, 0.2)))
    assert bench.run(5, "reached").message == "reached"
    assert math.dist(bench.object[:3], bench.sim.tool) < 0.02
    assert bench.sim.forces()[0] == pytest.approx(bench.robot.grip_force, rel=0.1)


def test_a_stale_pose_stops_the_arm_but_a_short_occlusion_or_a_held_object_does_not():
    bench = Bench(grasping()).start()
    bench.run(0.2)
    before, bench.sim.hidden = bench.sim.tool, True
    assert bench.run(0.7).message == "running"
    assert math.dist(before, bench.sim.tool) > 0.05
    bench.sim.hidden = False
    bench.lift().sim.hidden = True
    assert bench.run(4, "reached").message == bench.run(1.5).message == "reached"
    assert math.dist(bench.object[:3], (0.4, 0.1, 0.1)) < 0.01

    bench.controller.set_mode("assisted")
    bench.start((0.45, 0.1, 0.02)).run(4, lambda: not bench.controller.pipeline.held)
    assert bench.run(0.5).message == "running"
    bench.sim.hidden = False
    assert bench.run(2, "reached").message == "reached"

    bench = Bench(going(0, 0.05, 0)).start()
    bench.sim.hidden = True
    status = bench.run(1.6)
    assert (status.message, bench.commands[-1]) == ("fault", None)
    assert "the object's pose is stale" in status.detail


@pytest.mark.parametrize(
    "pose", [ObjectPose((math.nan, 0, 0)), ObjectPose((0.5, 0, 0.02), (0, 0, 0, 0))]
)
def test_a_pose_that_is_no_pose_stops_the_arm(pose):
    bench = Bench(going(0, 0.05, 0)).start()
    bench.run(0.3)
    bench.alter = lambda state: state._replace(object_pose=pose)
    status = bench.run(0.6)
    assert (status.message, bench.commands[-1]) == ("fault", None)
    assert "the object's pose" in status.detail


def test_no_task_starts_before_the_first_pose():
    bench = Bench(going(0, 0.05, 0))
    bench.controller = Controller(bench.controller.model, bench.controller.settings)
    bench.alter = lambda state: state._replace(object_pose=None)
    status = bench.start().run(1)
    assert (status.message, status.detail) == ("waiting", "no object pose yet")
    assert not any(bench.commands)


def test_after_a_jump_the_arm_pauses_until_the_pose_settles():
    bench = Bench(going(0, 0.05, 0)).start()
    bench.run(0.4)
    tools = []
    for step in range(10):
        bench.sim.place(0.4 + 0.1 * (step % 2), -0.1)
        status = bench.run(0.1)
        tools.append(bench.sim.tool)
    assert (status.message, status.detail) == ("running", "waiting for the object's pose to settle")
    assert math.dist(tools[3], tools[-1]) < 1e-4
    assert bench.run(0.8).detail == ""
    assert math.dist(bench.sim.tool, tools[-1]) > 0.01


@pytest.mark.parametrize(
    ("position", "hidden", "reason"),
    [
        ((1.1, 0, 0.02), False, "out of reach"),
        ((0.5, 0, 0.6), False, "out of reach"),
        ((0.8, 0, -0.7), False, "fallen off the table"),
        ((0.8, 0, -0.1), True, "fallen off the table"),
    ],
)
def test_a_lost_object_blocks_the_task(position, hidden, reason):
    bench = Bench(going(0, 0.05, 0)).start()
    bench.run(0.3)
    since = bench.sim.time
    bench.alter = lambda state: state._replace(
        object_pose=ObjectPose(position, age=hidden * (bench.sim.time - since))
    )
    status = bench.run(2)
    assert (status.message, bench.commands[-1]) == ("blocked", None)
    assert reason in status.detail


def test_constraints_on_the_arm_and_on_the_object_hold():
    bench = Bench(grasping(going(-1, 1, 1)), tracker=Tracker(noise=0.001))
    controller = bench.controller
    controller.set_constraint("tilt < 0.1 and object_y < 0.05 and x > 0.45 and object_z < 0.08")
    with pytest.raises(InputError, match=r"'object_y < 0\.05' is broken at the goal"):
        controller.set_task(ObjectGoal((0.5, 0.1, 0.02)))
    controller.set_task(Formula("object_y"))
    assert 0.02 < controller.target.points[0, 1] < 0.05
    assert bench.start((0.6, 0, 0.05)).run(3.5).message == "running"
    assert (np.max(bench.poses, 0)[1:3] < [0.05, 0.08]).all()
    assert [bench.sim.tool[0], *bench.object[1:3]] == pytest.approx([0.45, 0.05, 0.08], abs=0.01)
    with pytest.raises(InputError, match="both the arm and the object"):
        controller.set_constraint("object_z < z")


def test_a_push_keeps_a_constraint_on_the_object():
    bench = Bench(heading(*BEHIND, (0, 1, 0, 0.003)))
    bench.controller.set_constraint("object_y < 0.06")
    assert bench.start((0.4, 0, 0.02)).run(3.5).message == "running"
    assert 0.045 < np.max(bench.poses, 0)[1] < 0.06
