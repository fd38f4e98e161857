"""A constraint holds in every tick as measured, and a task that cannot keep it moves nothing."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from zs_robot import Controller, Formula, Goal, InputError, Obstacle, Path, TaskLimits
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.features import ArmFeatures
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.robots.poses import angles_between

GOAL = np.array([0.4, -0.45, 0.3])
PILLAR = Obstacle("cylinder", (0.5, -0.15, 0.25), (0.1, 0.1, 0.5))


def over(status):
    return status.message != "running"


def at_home(model, mode="assisted", obstacles=(), policy=None):
    controller = Controller(model, Settings(mode=mode), policy)
    return Rollout(controller, np.array(model.arm.description.home), obstacles)


def least_margin(text, values):
    return Formula(text).bind_condition(values).margin(values).min()


def measured(run):
    states = np.array(run.states)
    return ArmFeatures(run.controller.model.arm)(states[1:], 100 * np.diff(states, axis=0))


class Wild:
    activity = "thrashing"

    def __init__(self, _):
        self.rng, self.ticks = np.random.default_rng(1), 0

    def track(self, setpoint, joints):
        return setpoint.points[0]

    def __call__(self, joints):
        if self.ticks % 50 == 0:
            self.velocity = self.rng.normal(0, 3, len(joints))
        self.ticks += 1
        return VelocityCommand(self.velocity)


@pytest.mark.parametrize(
    "text",
    [
        "tilt < 0.03",
        "z > 0.47 and not 100 * x > 52",
        "speed < 0.1 or z > 0.48",
        "look_at(0.49, 0.13, 0) < 0.2 and 1.4 < elbow_joint < 1.7",
    ],
)
def test_the_filter_alone_keeps_a_constraint_against_any_policy(model, text):
    run = at_home(model, policy=Wild)
    run.controller.set_constraint(text)
    run.controller.set_task(Goal(run.simulation.tool))
    run.run(3)
    run.controller.cancel()
    run.run(0.3)
    assert least_margin(text, measured(run)) > 0
    assert np.ptp(run.states, axis=0).max() > 0.5


@pytest.mark.parametrize("mode", ["assisted", "policy"])
def test_a_cup_is_not_tipped_on_its_way_round_a_pillar(model, mode):
    run, text = at_home(model, mode, [PILLAR]), "tilt < 0.1 and z > 0.15"
    run.controller.set_constraint(text)
    run.controller.set_task(Goal(GOAL))
    run.run(8 if mode == "assisted" else 3, over)
    assert least_margin(text, measured(run)) > 0
    assert np.ptp(run.tools, axis=0).max() > 0.05
    assert not run.simulation.touched
    assert run.controller.status.constraint == text
    assert mode == "policy" or run.controller.status.message == "reached"


@pytest.mark.parametrize("mode", ["assisted", "policy"])
def test_a_task_that_cannot_keep_the_constraint_moves_nothing(model, mode):
    run = at_home(model, mode)
    run.controller.set_constraint("z > 0.25 and abs(shoulder_pan_joint) < 0.2")
    with pytest.raises(InputError, match=r"'z > 0.25' is broken at the goal \(z = 0.2\)"):
        run.controller.set_task(Goal([0.5, 0.1, 0.2]))
    with pytest.raises(InputError, match="broken on the path"):
        run.controller.set_task(Path([[0.5, 0.1, 0.4], [0.5, 0.1, 0.2], [0.5, 0.2, 0.4]]))
    run.controller.set_task(Goal(GOAL))
    run.run(5, over)
    assert run.controller.status.message == "blocked"
    assert "constraint" in run.controller.status.rejected
    assert np.ptp(run.tools, axis=0).max() < 1e-5


@pytest.mark.parametrize("text", ["tilt <", "tilt + 1", "tlit < 0.1", 3])
def test_a_refused_constraint_stops_the_robot_until_it_is_replaced(model, text):
    controller = (run := at_home(model)).controller
    controller.set_task(Goal(GOAL))
    run.run(0.1)
    with pytest.raises(InputError, match="constraint"):
        controller.set_constraint(text)
    assert (controller.status.message, controller.has_task) == ("fault", False)
    with pytest.raises(InputError, match="a good or an empty constraint"):
        controller.resume()
    controller.set_constraint("")
    assert controller.resume()
    controller.set_task(Goal(GOAL), restart=True)


def test_a_constraint_that_is_already_broken_blocks_the_robot_until_it_is_cleared(model):
    controller = (run := at_home(model)).controller
    controller.set_task(Goal(GOAL))
    run.run(0.3)
    controller.set_constraint("y < -0.4")
    run.run(0.6)
    assert controller.status.message == "blocked"
    assert "clear the constraint" in controller.status.detail
    assert np.ptp(run.tools[-10:], axis=0).max() < 1e-4
    with pytest.raises(InputError, match="broken here"):
        controller.set_task(Goal(GOAL), restart=True)
    controller.set_constraint("")
    controller.set_task(Goal(GOAL), restart=True)
    run.run(5, over)
    assert controller.status.message == "reached"


def test_a_tasks_own_limits_end_with_it(model):
    controller = (run := at_home(model)).controller
    controller.set_constraint("z > 0.1")
    controller.set_task(Goal(GOAL), limits=TaskLimits("tilt < 0.05", speed=0.1, time_limit=1))
    run.run(0.5)
    with pytest.raises(InputError, match="broken at the goal"):
        controller.set_task(Goal(GOAL), limits=TaskLimits("z > 0.4"))
    assert controller.status.constraint == "(z > 0.1) and (tilt < 0.05)"
    run.run(0.8)
    assert 0.08 < measured(run)["speed"].max() < 0.1
    assert (controller.status.message, controller.timed_out) == ("blocked", True)
    assert controller.status.constraint == "z > 0.1"
    controller.set_task(Goal(GOAL))
    run.run(0.5)
    assert measured(run)["speed"].max() > 0.3


@pytest.mark.parametrize("goal", [(0.3, 0.3, 0.3), (-0.5, -0.2, 0.3)])
def test_the_tool_keeps_its_orientation_between_like_poses(model, goal):
    run = at_home(model)
    axes = run.simulation.orientation
    run.controller.set_task(Goal(goal, Rotation.from_matrix(axes).as_quat()))
    run.run(10, over)
    assert run.controller.status.message == "reached"
    assert angles_between(np.array(run.orientations), axes).max() < np.radians(5)


def test_the_tool_tilts_little_on_its_way_to_a_position(model):
    run = at_home(model)
    run.controller.set_task(Goal([-0.2, 0.6, 0.15]))
    run.run(6, over)
    assert run.controller.status.message == "reached"
    assert measured(run)["tilt"].max() < np.radians(15)


@pytest.fixture
def base():
    run = MobileRollout(Controller(Model.load("turtlebot3"), Settings()), np.zeros(3))
    run.run(0.2)
    return run


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("distance(0.35, 0.02) > 0.12", (0.7, 0, 0)),
        ("abs(yaw) < 0.5 and abs(wz) < 0.4 and (vx < 0.1 or x < 0.2)", (0.4, 0.12, 0)),
    ],
)
def test_a_base_keeps_its_constraint(base, text, goal):
    base.controller.set_constraint(text)
    base.controller.set_task(Goal(goal))
    rows = []
    while not over(base.controller.status) and len(rows) < 400:
        base.run(0.05)
        rows.append([*base.simulation.odometry, *base.simulation.twist])
    assert base.controller.status.message == "reached"
    values = dict(zip(("x", "y", "yaw", "vx", "wz"), np.transpose(rows), strict=True))
    assert least_margin(text, values) > 0


@pytest.mark.parametrize(
    ("text", "task", "reason"),
    [
        ("x < 0.5", Goal((1, 0, 0)), "at the goal"),
        ("x < 0.5", Path([(0, 0, 0), (1, 0, 0), (0, 1, 0)]), "on the path"),
        ("abs(x - 0.5) > 0.1", Goal((1, 0, 0)), "no way"),
        ("abs(yaw) < 0.5", Goal((0, 1, 0)), "on the way"),
        ("x > 0.5", Goal((1, 0, 0)), "broken here"),
    ],
)
def test_a_base_refuses_a_task_that_cannot_keep_its_constraint(base, text, task, reason):
    base.controller.set_constraint(text)
    with pytest.raises(InputError, match=reason):
        base.controller.set_task(task)


@pytest.mark.parametrize(("speed", "rate"), [(0.005, 100.0), (0.04, 100.0), (0.02, 500.0)])
def test_an_arm_moves_at_a_low_speed_limit(speed, rate):
    controller = Controller.load("ur5e", mode="policy", rate=rate)
    joints, errors = np.array(controller.model.robot.description.home), []
    controller.set_task(Goal([0.45, -0.3, 0.35]), limits=TaskLimits(speed=speed))
    for _ in range(round(0.8 * rate)):
        targets = controller.step(joints)
        joints = joints if targets is None else targets
        errors.append(controller.status.error_m)
    assert 0.5 * speed < (errors[-1 - round(0.4 * rate)] - errors[-1]) / 0.4 <= speed
