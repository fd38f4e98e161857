"""The console's view of a MuJoCo robot: its pose, its plots and its joystick. There is no DDS."""

import time
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from browser import open_page
from console_panel import Panel
from dds import wait_for
from geometry_msgs.msg import Point, Quaternion, Twist, Vector3
from legged import GO2, LEVER, encoder
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, JointState
from websockets.sync.client import connect

from zs_robot import Formula
from zs_robot.console.bar import StickEvent
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.networks import Architecture, initial_weights
from zs_robot.kinds.mujoco.sim import Simulation
from zs_robot.kinds.mujoco.view.panels import examples

TOP_SPEED = 1.02  # m/s, by default


def open_panel(robot):
    architecture = Architecture(hidden=(16,), discount=0.9)
    panel = Panel(
        Model(robot, architecture, initial_weights(robot, architecture, np.random.default_rng(0)))
    )
    panel.messages, panel.subscribers.status["kind"] = [], "mujoco"
    panel.client.parameters["enable_stamped_cmd_vel"] = True
    panel.context.node.create_publisher = lambda kind, *_: SimpleNamespace(
        msg_type=kind, publish=panel.messages.append
    )
    panel.run()
    return panel


@pytest.fixture
def panel():
    made = open_panel(GO2)
    yield made
    made.server.stop()


@pytest.fixture
def page():
    yield from open_page()


def velocities(panel):
    """Those published since the last call."""
    panel.run()
    twists = [getattr(message, "twist", message) for message in panel.messages]
    panel.messages.clear()
    return [pytest.approx((one.linear.x, one.linear.y, one.angular.z)) for one in twists]


def push(panel, *phases, right=0.0, up=1.0, age=0.0, client_id=1):
    for phase in phases:
        stamp = time.monotonic() - age
        panel.stick(StickEvent(phase=phase, right=right, up=up, stamp=stamp, client_id=client_id))
    return velocities(panel)


def publish(panel, sim, odometry=True, lift=0.0):
    """Give the view the simulation's messages, with the joints reversed and the IMU's yaw off."""
    state, odom = sim.state(), sim.odometry()

    def fill(kind, values):
        return kind(**dict(zip("xyzw", map(float, values), strict=False)))

    positions, speeds = state.positions[::-1].tolist(), state.velocities[::-1].tolist()
    joints = JointState(name=GO2.joint_names[::-1], position=positions, velocity=speeds)
    panel.subscribers.joint_states.append(joints)
    turn = (Rotation.from_euler("z", 1.0) * Rotation.from_quat(state.orientation)).as_quat()
    imu = Imu(orientation=fill(Quaternion, turn), angular_velocity=fill(Vector3, state.gyro))
    panel.subscribers.imu.append(imu)
    if odometry:
        message = Odometry()
        message.pose.pose.position = fill(Point, odom.position + np.array([0, 0, lift]))
        message.pose.pose.orientation = fill(Quaternion, odom.orientation)
        message.twist.twist.linear = fill(Vector3, odom.linear)
        panel.subscribers.odometry.append(message)
    panel.view.update()


@pytest.fixture
def shoved():
    """A simulation that has been turned, moved and pushed."""
    sim = Simulation(GO2, standing=True)
    sim.data.qpos[:2], sim.data.qpos[3:7] = (3, -2), (np.cos(1), 0, 0, np.sin(1))
    sim.advance(0.2)
    sim.push((0.6, 0.3))
    sim.advance(0.04)
    return sim


def true_features(sim):
    return sim.readings().features[0]


def test_the_pose_and_the_features_are_the_simulation_s(panel, shoved):
    assert np.isnan(panel.view.pose.features(time.monotonic())).all()
    publish(panel, shoved)
    assert panel.view.pose.data.qpos == pytest.approx(shoved.data.qpos, abs=1e-6)
    features = panel.view.pose.features(time.monotonic())
    assert np.hypot(*features[:2]) > 0.2
    assert features == pytest.approx(true_features(shoved), abs=0.005)
    assert np.isnan(panel.view.pose.features(time.monotonic() + 2)).all()


@pytest.mark.parametrize("options", [{"odometry": False}, {"lift": -0.3}, {"lift": 1.0}])
def test_without_a_true_height_it_stands_on_its_feet(panel, shoved, options):
    publish(panel, shoved, **options)
    features = panel.view.pose.features(time.monotonic())
    assert features[6:].min() == pytest.approx(0, abs=1e-6)
    assert features[2:] == pytest.approx(true_features(shoved)[2:], abs=0.02)
    assert np.isnan(features[:2]).all() == ("odometry" in options)


def test_bad_messages_leave_the_pose_as_it_was(panel, shoved):
    publish(panel, shoved)
    panel.subscribers.joint_states.append(JointState(name=GO2.joint_names, position=[np.nan] * 12))
    panel.subscribers.joint_states.append(JointState(name=GO2.joint_names, position=[0.0]))
    panel.subscribers.imu.append(Imu(orientation=Quaternion(w=0.0)))
    panel.view.update()
    assert panel.view.pose.data.qpos == pytest.approx(shoved.data.qpos, abs=1e-6)


def test_the_robot_stays_before_the_camera(panel, shoved):
    publish(panel, shoved)
    panel.view._drawn_at = -np.inf
    panel.run()
    drawn = panel.view._worlds[0].position + panel.view._meshes._frames[1].position
    assert drawn == pytest.approx([0, 0, shoved.data.qpos[2]], abs=1e-3)


def test_the_plots_show_what_z_asks_for(panel):
    formula = Formula("near(vx, 0.6, 0.4) * near(FL_height, 0.15, 0.05)")
    panel.subscribers.task_vector = encoder().encode(formula, 1.0).task_vector
    panel.subscribers.has_task, plots = True, panel.view._features
    assert np.isnan(plots._asked()).all()  # it is another model's
    panel.subscribers.identity, plots._due = panel.context.model.identity, 0
    panel.run()
    expected = [0.6, 0, 0, 0.3, 0, 0, 0.15, np.nan, np.nan, np.nan]
    assert plots._asked() == pytest.approx(expected, abs=0.03, nan_ok=True)
    assert [plot.title for plot in plots._plots if plot.visible] == ["vx (m/s)", "FL_height (m)"]


@pytest.mark.parametrize("robot", [GO2, LEVER])
def test_every_example_is_a_reward_of_the_robot_s_features(robot):
    formulas = [Formula(text) for text in examples(robot).values()]
    tasks = [encoder(robot.description.name).encode(one, 1.0) for one in formulas]
    assert len({task.task_vector.tobytes() for task in tasks}) == len(formulas) >= 2


def test_a_fixed_base_has_no_joystick():
    panel = open_panel(LEVER)
    panel.subscribers.joint_states.append(JointState(name=["hinge"], position=[0.4], velocity=[1]))
    panel.view.update()
    panel.server.stop()
    assert [*panel.view.toolbox.tools] == ["Formula"]
    assert panel.view.pose.features(time.monotonic()) == pytest.approx([0.4, 1])


def test_the_stick_sends_one_velocity_a_report_and_zero_on_release(panel):
    assert push(panel, "update") == []
    assert push(panel, "start", "update", right=0.1) == [(TOP_SPEED, 0, 0)] * 2
    assert velocities(panel) == push(panel, "update", client_id=2) == []
    assert push(panel, "update", right=1, up=0) == [(0, 0, -1.5 * TOP_SPEED)]
    assert push(panel, "end", "update") == [(0, 0, 0)]
    panel.use("Sidestep")
    panel.use("Top speed (m/s)", "3")
    assert push(panel, "start", right=-1, up=-1) == [(-1.5, 1, 0)]
    panel.client.parameters["enable_stamped_cmd_vel"] = False
    panel.run()
    panel.stick(StickEvent(phase="end", client_id=1))
    panel.run()
    assert panel.messages == [Twist()]


@pytest.mark.parametrize("cause", ["button", "estop", "offline", "late", "tool"])
def test_a_hold_that_is_interrupted_drives_no_more_until_the_next_press(panel, cause):
    assert push(panel, "start")
    panel.subscribers.halted, panel.subscribers.online = cause == "estop", cause != "offline"
    if cause == "button":
        panel.context.actions.clear()  # as STOP, Resume and Cancel do
    if cause == "tool":
        panel.take("Formula")
    assert push(panel, "update", age=2 * (cause == "late")) == []
    panel.subscribers.halted, panel.subscribers.online = False, True
    assert push(panel, "update", "end") == []
    assert push(panel, "start")


@pytest.mark.parametrize("label", ["Top speed (m/s)", "Speed"])
def test_the_stick_is_refused_while_a_speed_is_not_valid(panel, label):
    panel.use(label, "20")
    assert push(panel, "start", "update") == []
    assert panel.refusals[0].startswith(f"{label} must be from")


def test_the_stick_never_publishes_to_a_base_s_driver(panel):
    panel.subscribers.status["kind"] = "differential_base"
    panel.run()
    assert push(panel, "start", "update", "end") == []
    assert panel.refusals == ["no zs_runtime for this robot can be reached"]


def test_a_page_that_disconnects_releases_the_stick(panel):
    with (
        mock.patch("zs_robot.kinds.mujoco.view.panels._MAX_AGE", np.inf),
        connect(f"ws{panel.server.address.removeprefix('http')}bar", proxy=None) as bar,
    ):
        for text in ('{"phase": "start", "up": 9}', '{"phase": "start", "up": NaN}', "[]"):
            bar.send(text)
        bar.send('{"phase": "start", "up": 1, "stamp": 0}')
        assert wait_for(lambda: velocities(panel)) == [(TOP_SPEED, 0, 0)]
    assert wait_for(lambda: velocities(panel)) == [(0, 0, 0)]


@pytest.mark.live
def test_the_formula_box_and_the_stick_in_a_browser(panel, page):
    reports = []
    panel.context.stick_handlers[:] = [reports.append]
    panel.view._worlds[0].visible = False  # the robot is slow to draw in software
    page.goto(panel.server.address)
    page.locator("textarea:visible").fill("vx - 1.2")
    page.keyboard.type("5\n")
    assert wait_for(lambda: panel.run() or panel.sent)[0].task == Formula("vx - 1.25")

    panel.take("Joystick")
    for release in (
        page.mouse.up,
        lambda: page.evaluate("dispatchEvent(new Event('blur'))"),
        lambda: page.keyboard.press("Escape"),
    ):
        reports.clear()
        page.locator("#stick").hover(position={"x": 90, "y": 10})
        page.mouse.down()
        wait_for(lambda: len(reports) > 1)
        assert (reports[0].phase, reports[1].phase) == ("start", "update")
        assert (reports[1].right, reports[1].up) == pytest.approx((0, 1), abs=0.02)
        release()
        assert page.locator("#stick").get_attribute("style") is None
        page.mouse.up()
        panel.words.clear()
        page.get_by_role("checkbox", name="Sidestep").dispatch_event("input")
        wait_for(lambda: panel.words)  # so all earlier reports have come
        assert reports[-1].phase == "end"
