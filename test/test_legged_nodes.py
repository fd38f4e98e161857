"""A Go2 behind ROS: its messages, its tour, and the nodes over real DDS."""

import signal
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import yaml
from dds import goal, wait_for
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import TwistStamped
from legged import GO2, LEVER
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState, LaserScan
from std_msgs.msg import String
from std_srvs.srv import Trigger
from test_hardware import transit
from test_nodes import command

from zs_robot import Controller, Formula, InputError
from zs_robot.control.pipeline import task_encoder
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.ros.driver import MujocoDriver, StateTracker
from zs_robot.kinds.mujoco.sim import Simulation
from zs_robot.resources import find_robot
from zs_robot.ros import topics
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.task_handler import RepeatFilter
from zs_robot.ros.tour import tour_of


def test_a_state_needs_every_joints_velocity_by_name_and_a_fresh_imu():
    names, values = GO2.joint_names, np.arange(12.0)
    tracker, imu = StateTracker(GO2, names, timeout=0.1), Imu()
    backwards = JointState(name=names[::-1], position=values[::-1].tolist())
    tracker.update_joints(backwards, 1.0)
    assert tracker.state(1.0) == (None, "joint_states has no velocity for FL_hip_joint")
    backwards.velocity = (-values[::-1]).tolist()
    tracker.update_joints(backwards, 1.0)
    assert tracker.state(1.0) == (None, "nothing has come on imu")
    imu.orientation.x, imu.orientation.w, imu.angular_velocity.z = 0.6, 0.8, 3.0
    tracker.update_imu(imu, 0.95)
    state, _ = tracker.state(1.0)
    assert np.concatenate(state[1:]).tolist() == [*values, *-values, 0.6, 0, 0, 0.8, 0, 0, 3]
    assert "imu is stale" in tracker.state(1.08)[1]
    imu.orientation_covariance[0] = -1
    assert "no orientation" in tracker.state(1.0)[1]


def test_ticks_are_left_out_only_for_zs_sim_and_only_until_the_state_timeout():
    node, state = MagicMock(), Simulation(GO2).state()
    driver = MujocoDriver(node, RuntimeParameters(), Controller.load("go2"), MagicMock(), None)
    times = GO2.description.safety.state_timeout * np.array([0, 0.5, 1.1])
    for start, (names, expected) in enumerate(
        [(["zs_sim"], [0, 1, 0]), (["go2_driver"], [0, 0, 0]), (["zs_sim", "other"], [0, 0, 0])]
    ):
        publishers = [SimpleNamespace(node_name=name) for name in names]
        node.get_publishers_info_by_topic.return_value = publishers
        driver.refresh()
        assert [driver.paused(state, start + now) for now in times] == expected


def test_a_formula_that_is_streamed_does_not_start_again_after_a_cancel():
    repeats, encode = RepeatFilter(), task_encoder(Model.load("go2")).encode
    for now in (0.0, 0.3, 0.6):
        repeats.admit(encode(Formula("vx")), now)
    repeats.accepted = True
    repeats.hold()
    with pytest.raises(InputError, match="still being published"):
        repeats.admit(encode(Formula("vx")), 0.9)
    repeats.admit(encode(Formula("-vx")), 1.2)


def test_the_go2_does_each_stop_of_its_tour():
    controller, sim = Controller.load("go2"), Simulation(GO2)
    for stop in tour_of(GO2).stops:
        controller.set_task(stop.file.task)
        features = []
        for _ in range(round(stop.seconds / GO2.period)):
            if (targets := controller.step(sim.state())) is not None:
                sim.command(targets)
            sim.advance(GO2.period)
            features.append(sim.features())
        assert controller.status.message == "running", stop.title
        for name, (low, high) in stop.expected.items():
            assert low < np.mean([one[name] for one in features[-50:]]) < high, stop.title


def test_a_robot_without_legs_tours_its_own_features():
    assert [stop.file.task.text for stop in tour_of(LEVER).stops] == [
        "-abs(hinge - 0.40)",
        "-abs(speed - 0.80)",
    ]


def test_a_go2_takes_formulas_samples_and_cmd_vel_and_lies_down_at_the_end(bench, tmp_path):
    path = find_robot("go2")
    values = yaml.safe_load(path.read_text())
    values["mjcf"], values["safety"]["state_timeout"] = str(path.parent / values["mjcf"]), 0.5
    (robot := tmp_path / "go2.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
    odometry = bench.record(Odometry, topics.ODOM, 1)
    features = bench.record(DiagnosticStatus, topics.SIM_FEATURES, 1)
    sim = bench.start("sim", robot="go2")
    doctor = bench.start("doctor", command=("-m", "zs_robot"), robot=robot)
    assert doctor.wait(60) == 0
    commands, runtime = (
        bench.record(JointState, "joint_commands"),
        bench.start("runtime", robot=robot),
    )

    def feature(name):
        return float(next(pair.value for pair in features[-1].values if pair.key == name))

    def drive(vx):
        twist = TwistStamped()
        twist.twist.linear.x = vx
        bench.send("cmd_vel", twist)

    def assert_it_lay_down_and_then_damped():
        wait_for(lambda: not commands[-1].position)
        last = next(message for message in reversed(commands) if message.position)
        assert last.position == pytest.approx(GO2.rest, abs=0.01)
        assert (feature("height") < 0.15, abs(feature("roll")) < 0.2) == (True, True)

    bench.expect("idle", kind="mujoco")
    bench.send("reward_formula", String(data="2 * hieght"))
    assert "height" in bench.expect("idle", rejected="hieght")["rejected"]
    assert (commands, feature("height") < 0.15) == ([], True)

    result = command("formula", "-abs(pitch - 0.3)")
    assert (result.returncode, result.stdout[:7]) == (0, "running"), result.stderr
    bench.expect("running", formula="-abs(pitch - 0.3)", continuous="true")
    wait_for(lambda: feature("pitch") > 0.2 and feature("height") > 0.22)

    stalls = [sim, runtime] * 3  # as on a busy computer
    while (x := odometry[-1].pose.pose.position.x) < 0.5 or stalls:
        assert bench.status["message"] == "running"
        drive(0.6)
        time.sleep(0.05)
        if x > 0.2 and stalls:
            stalls[-1].send_signal(signal.SIGSTOP)
            time.sleep(0.25)
            stalls.pop().send_signal(signal.SIGCONT)
    assert bench.expect(task_id=2)["formula"] == ""
    drive(0.0)
    bench.send("reward_formula", String(data="-height"))
    for _ in range(10):  # an idle joystick, and then its timeout
        drive(0.0)
        time.sleep(0.05)
    wait_for(lambda: feature("height") < 0.24)
    time.sleep(0.6)
    bench.expect("running", formula="-height")

    start = odometry[-1].pose.pose.position
    bench.send("goal_point", goal([0.4, 0, 0], "base_link"))
    bench.expect("reached", continuous="false")
    end = odometry[-1].pose.pose.position
    assert np.hypot(end.x - start.x, end.y - start.y) == pytest.approx(0.4, abs=0.12)
    bench.send("scan", LaserScan(angle_increment=0.1, range_max=3.0, ranges=[np.nan] * 60))
    bench.expect("fault", rejected="blind")
    bench.send("scan", LaserScan(angle_increment=0.1, range_max=3.0, ranges=[2.0] * 63))
    wait_for(lambda: bench.call(Trigger, topics.RESUME).success)

    assert transit(bench, "DEACTIVATE")
    assert_it_lay_down_and_then_damped()
    assert transit(bench, "ACTIVATE")
    (tmp_path / "lean.csv").write_text("pitch,reward\n-0.2,0\n0,0.5\n0.25,1\n0.45,0\n")
    assert command("reward", tmp_path / "lean.csv").returncode == 0
    wait_for(lambda: feature("pitch") > 0.2 and feature("height") > 0.28)
    runtime.send_signal(signal.SIGINT)
    bench.expect(detail="lying down")
    runtime.send_signal(signal.SIGTERM)
    assert runtime.wait(30) == 0
    assert_it_lay_down_and_then_damped()
