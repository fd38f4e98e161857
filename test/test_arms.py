import dataclasses

import numpy as np
import pytest
import urdfs
from arms import least_angle
from scipy.spatial.transform import Rotation
from test_bags import record

from zs_robot import Controller, Goal, Path, Simulation
from zs_robot.control.settings import Settings
from zs_robot.evaluation.report import summary
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.angle_unwrapper import AngleUnwrapper
from zs_robot.kinds.arm.bags import read_bag
from zs_robot.kinds.arm.evaluation import generators
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.evaluation.suite import ArmSuite
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.importing.importer import import_arm
from zs_robot.kinds.arm.planning.ik import finish, nearest_postures
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.urdf import urdf_mismatch

TURN = 2 * np.pi
# The origins in the maker's URDF, to the tip.
SO101 = [
    ("0.0388353 0 0.0624", "3.14159 0 -3.14159"),
    ("-0.0303992 -0.0182778 -0.0542", "-1.5708 -1.5708 0"),
    ("-0.11257 -0.028 0", "0 0 1.5708"),
    ("-0.1349 0.0052 0", "0 0 -1.5708"),
    ("0 -0.0611 0.0181", "1.5708 0.0486795 3.14159"),
    ("-0.0079 -0.000218121 -0.0981274", "0 3.14159 0"),
]


@pytest.fixture(scope="module")
def so101():
    return Model.load("so101")


@pytest.fixture(scope="module")
def crane(tmp_path_factory, so101):
    """An imported arm, with another's weights. They mislead it, and the assistance makes up."""
    path = tmp_path_factory.mktemp("crane") / "crane.urdf"
    path.write_text(urdfs.crane())
    return dataclasses.replace(so101, robot=import_arm(path, "tip", "crane").arm)


def ended(status):
    return status.message != "running"


def test_the_so101_is_the_makers_and_its_model_is_for_it(so101):
    arm, joints = Arm.load("so101"), [0.5, -0.4, 0.9, 1.1, -2.0]
    assert so101.arm.mjcf == arm.mjcf
    assert so101.arm.description == arm.description.model_copy(update={"mjcf": "robot.xml"})
    place, turn = np.zeros(3), Rotation.identity()
    for (xyz, rpy), angle in zip(SO101, [*joints, 0], strict=True):
        place = place + turn.apply(np.array(xyz.split(), float))
        turn *= Rotation.from_euler("xyz", np.array(rpy.split(), float))
        turn *= Rotation.from_rotvec([0, 0, angle])
    assert np.allclose(Simulation(arm, joints).tool, place, atol=2e-5)
    assert np.allclose(Simulation(arm, joints).orientation, turn.as_matrix(), atol=1e-4)
    names = arm.description.joints
    urdf = [urdfs.joint(n, "revolute", "", "", o[0]) for n, o in zip(names, SO101, strict=False)]
    assert urdf_mismatch(f"<robot>{''.join(urdf)}</robot>", arm, names) == ""


@pytest.mark.parametrize(("mode", "tolerance"), [("assisted", 0.001), ("policy", 0.01)])
def test_the_so101_reaches_a_goal_at_its_own_rate(so101, mode, tolerance):
    new_run = Rollout(Controller.load("so101", mode=mode), so101.arm.description.home)
    new_run.controller.set_task(Goal([0.15, -0.2, 0.08]))
    assert np.linalg.norm(new_run.run(10, ended)[-1] - [0.15, -0.2, 0.08]) < tolerance
    assert (new_run.statuses[-1].message, new_run.controller.settings.rate) == ("reached", 50)


@pytest.mark.parametrize("angles", [(0, 1.57, 1.2), (2.0, -0.4, 0.3)])
def test_a_pose_beyond_five_joints_gets_the_nearest_orientation_and_says_so(so101, angles):
    target, turn = np.array([0.25, 0.05, 0.06]), Rotation.from_euler("xyz", angles)
    new_run = Rollout(Controller.load("so101"), so101.arm.description.home)
    new_run.controller.set_task(Goal(target, turn.as_quat()))
    tool, status = new_run.run(20, ended)[-1], new_run.statuses[-1]
    angle = (Rotation.from_matrix(new_run.simulation.orientation) * turn.inv()).magnitude()
    least = least_angle(Scene(so101.arm), target, turn.as_matrix(), samples=3000)
    assert np.linalg.norm(tool - target) < 0.001
    assert 0.1 < least < np.pi
    assert angle < least + np.radians(1)
    assert (status.message, status.error_rad) == ("blocked", pytest.approx(angle, abs=1e-3))
    assert "not the orientation" in status.detail
    assert not new_run.simulation.touched


def test_any_arm_finds_the_nearest_orientation(crane, arm):
    turn = Rotation.from_euler("y", -90, degrees=True).as_matrix()  # back towards the base
    for one, target in ((crane.arm, [0.3, 0.2, 0.45]), (arm, [0.84, 0, 0.25])):
        scene, home, target = Scene(one), np.array(one.description.home), np.array(target)
        best = finish(nearest_postures(scene, home, target, turn, np.random.default_rng(0)))[0][0]
        angle = Rotation.from_matrix(scene.bare.place(best).orientation() @ turn.T).magnitude()
        assert np.linalg.norm(scene.bare.tool() - target) < 0.001
        assert 0.05 < angle < least_angle(scene, target, turn, samples=3000) + np.radians(1) < np.pi


@pytest.mark.parametrize(
    ("start", "report"),
    [
        (3.0, lambda angle: (angle + np.pi) % TURN - np.pi),
        (6.1, lambda angle: angle % TURN),
        (3.0 + 5 * TURN, lambda angle: angle),
    ],
)
def test_a_continuous_joint_crosses_its_seam_and_a_slide_keeps_its_limits(crane, start, report):
    arm, rate = crane.arm, 50
    begin, end = np.array([[start, 0.5, 0.01, 1.2, 0], [start + 0.6, 0.5, 0.07, 1.2, 0]])
    simulation, goal = Simulation(arm, begin), Simulation(arm, end)
    controller, targets = (
        Controller(crane, Settings(rate=rate), lambda _: Straight(end)),
        [begin],
    )
    for _ in range(10):  # a motion starts only from a confirmed standstill
        controller.step([report(begin[0]), *begin[1:]])
    controller.set_task(Goal(goal.tool))
    for _ in range(4 * rate):
        reported = simulation.positions
        reported[0] = report(reported[0])
        targets.append(controller.step(reported))
        simulation.command(targets[-1])
        simulation.advance(1 / rate)
    assert controller.status.message == "reached"
    assert np.allclose(simulation.positions, end, atol=0.01)
    speeds, accelerations = (np.abs(np.diff(targets, n, 0)).max(0) * rate**n for n in (1, 2))
    assert (speeds <= arm.speeds).all()
    assert speeds[2] > 0.95 * 0.03
    assert (accelerations <= 1.001 * arm.description.limits.joint_acceleration * arm.scales).all()


class Straight:
    """A policy that heads for some joint positions, the first of them the short way round."""

    activity = ""

    def __init__(self, end):
        self._end = end

    def track(self, setpoint, joints):
        return setpoint.points[0]

    def __call__(self, joints):
        way = self._end - joints
        way[0] = (way[0] + np.pi) % TURN - np.pi
        return 5 * way, None


def test_after_a_leap_targets_follow_the_drivers_own_count(crane):
    unwrapper = AngleUnwrapper(crane.arm)
    for reported, commanded in (
        (3.1, 3.1),
        (-3.1, TURN - 3.1),
        (9.0, 9.0),
        (9.0 - TURN, 9.0 - TURN),
    ):
        seen = unwrapper.from_driver(np.array([reported, 0, 0, 0, 0]))
        assert abs(seen[0]) <= np.pi
        assert unwrapper.to_driver(seen)[0] == pytest.approx(commanded)


def test_a_recording_of_a_wrapped_joint_has_no_leaps(crane, tmp_path):
    def wrapped(time):
        return np.array([(0.5 * time + np.pi) % TURN - np.pi, 0, 0.04, 0, 0])

    bag = record(tmp_path / "bag", crane.arm, np.arange(5, 7, 0.02), wrapped, lead=0.05)
    data = read_bag(bag, crane.arm, period=0.2)
    assert len(data) >= 89
    assert np.allclose(data.next_joints[:, 0] - data.joints[:, 0], 0.1, atol=1e-5)
    assert np.allclose(data.velocities[:, 0], 0.625, atol=1e-4)


def test_an_imported_arm_gets_to_a_pose_that_needs_its_slide(crane):
    goal = Simulation(crane.arm, [1.0, 0.9, 0.075, 0.1, 0.5])
    new_run = Rollout(Controller(crane, Settings(rate=50)), crane.arm.description.home)
    new_run.controller.set_task(Goal(goal.tool, Rotation.from_matrix(goal.orientation).as_quat()))
    new_run.run(30, ended)
    assert new_run.statuses[-1].message == "reached"


def test_an_imported_arm_follows_the_poses_of_a_path(crane):
    joints = np.linspace([1.0, 0.9, 0.02, 0.1, 0.5], [1.3, 0.7, 0.06, 0.3, 0.2], 30)
    poses = Scene(crane.arm).observe(joints)
    new_run = Rollout(Controller(crane, Settings(rate=50)), crane.arm.description.home)
    new_run.controller.set_task(
        Path(poses.tool, 0.1, Rotation.from_matrix(poses.orientation).as_quat())
    )
    new_run.run(30, ended)
    assert new_run.statuses[-1].message == "reached"
    assert np.allclose(new_run.simulation.orientation, poses.orientation[-1], atol=0.02)


def test_an_evaluation_ends_and_says_so_where_no_task_fits(so101, monkeypatch):
    workspace = so101.arm.description.workspace.model_copy(update={"min_radius": 0.425})
    thin = Arm(so101.arm.description.model_copy(update={"workspace": workspace}), so101.arm.mjcf)
    monkeypatch.setattr(generators, "_MAX_ATTEMPTS", 10)
    suite = ArmSuite(dataclasses.replace(so101, robot=thin), Settings())
    result = suite.score(suite.measure({"path": 1}))
    assert result["no_task_fits"] == ["path"]
    assert "no such task fits" in summary(result)
