"""The runtime against stand-in drivers, over real DDS: what has bitten others."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from dds import JOINTS, StandIn, goal, wait_for
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray, String
from std_srvs.srv import Trigger

from zs_robot.ros import topics

FAR, NEAR = np.array([-0.4, -0.4, 0.4]), np.array([0.4, 0.0, 0.4])


def under_way(bench, runtime, **parameters):
    driver, process = StandIn(bench), runtime(**parameters)
    bench.expect("idle")
    bench.send("goal_point", goal(FAR))
    driver.wait_until_fast()
    return driver, process


def assert_gentle_stop(driver):
    """The targets came to rest short of the goal, within the limits of speed and acceleration."""
    time.sleep(1)
    steps = np.diff(driver.targets, axis=0)
    assert np.abs(steps).max() <= 0.75 / 100
    assert np.abs(np.diff(steps, axis=0)).max() <= 8.0001 / 100**2
    assert not steps[-1].any()
    assert np.linalg.norm(driver.tool - FAR) > 0.05


def transit(bench, name):
    transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
    return bench.call(ChangeState, "zs_runtime/change_state", transition=transition).success


def set_parameter(bench, name, value):
    changes = [Parameter(name, value=value).to_parameter_msg()]
    return bench.call(SetParameters, "zs_runtime/set_parameters", parameters=changes).results[0]


def doctor(*parameters):
    words = [word for parameter in parameters for word in ("-p", parameter)]
    command = [sys.executable, "-m", "zs_robot", "doctor", "--ros-args", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_sends_the_stop_first_and_exits_0(bench, runtime, number):
    driver, process = under_way(bench, runtime)
    process.send_signal(number)
    assert process.wait(30) == 0
    assert_gentle_stop(driver)


def test_the_simulated_arm_stops_when_the_runtime_is_killed(bench, runtime):
    states = bench.record(JointState, "joint_states", 1)
    bench.start("sim")
    process = runtime()
    bench.expect("idle")
    bench.send("goal_point", goal(FAR))
    wait_for(lambda: states and np.abs(states[-1].velocity).max() > 0.3)
    process.kill()
    wait_for(lambda: np.abs(states[-1].velocity).max() < 1e-3, timeout=2)


def test_estop_latches_and_an_arm_moved_by_hand_resumes_without_a_jump(bench, runtime):
    driver, _ = under_way(bench, runtime, speed_scale=0.3)
    bench.send("estop", Bool(data=True), topics.BEST_EFFORT)
    bench.expect("stopped")
    assert_gentle_stop(driver)
    assert not bench.call(Trigger, topics.RESUME).success
    bench.send("estop", Bool(data=False), topics.BEST_EFFORT)
    bench.expect("stopped", detail="call resume")
    driver.positions, driver.targets = (moved := driver.positions - 0.3), []
    assert bench.call(Trigger, topics.RESUME).success
    bench.expect("idle")
    bench.send("goal_point", goal(NEAR))
    bench.expect("reached")
    assert np.abs(driver.targets[0] - moved).max() < 1e-3
    bench.send("estop", Bool(data=True), topics.RELIABLE)
    bench.expect("stopped", detail="estop is true")


def test_an_earlier_estop_a_missing_controller_and_a_larger_arm_are_named(bench, runtime):
    estop = bench.node.create_publisher(Bool, "estop", topics.LATCHED)
    estop.publish(Bool(data=True))
    joints = "".join(f'<joint name="{name}"><origin xyz="0.6 0 0"/></joint>' for name in JOINTS)
    description = bench.node.create_publisher(String, "robot_description", topics.LATCHED)
    description.publish(String(data=f"<robot>{joints}</robot>"))
    StandIn(bench, name="joint_trajectory_controller"), runtime()
    bench.expect("stopped", detail="estop")
    estop.publish(Bool(data=False))
    wait_for(lambda: bench.call(Trigger, topics.RESUME).success)
    bench.expect("blocked", detail="another robot")
    description.publish(String(data="<robot/>"))
    bench.expect("idle", detail="nobody listens on /forward_position_controller/commands")


def test_an_estop_heartbeat_stops_on_silence(bench, runtime):
    StandIn(bench), runtime(timeouts={"estop": 1.0})
    bench.expect("stopped", detail="silent")
    publisher = bench.node.create_publisher(Bool, "estop", 1)
    beat = bench.node.create_timer(0.05, lambda: publisher.publish(Bool(data=False)))
    bench.expect("stopped", detail="call resume")
    assert bench.call(Trigger, topics.RESUME).success
    bench.expect("idle")
    beat.cancel()
    bench.expect("stopped", detail="silent")


def test_stale_state_and_a_paused_arm_are_faults(bench, runtime):
    driver, _ = under_way(bench, runtime, speed_scale=0.25)
    driver.publishing = False
    bench.expect("fault", detail="stale")
    assert_gentle_stop(driver)
    driver.publishing, driver.following, driver.targets = True, False, []
    assert bench.call(Trigger, topics.RESUME).success
    bench.expect("idle")
    bench.send("goal_point", goal(FAR))
    bench.expect("fault", detail="not following")
    wait_for(lambda: np.abs(driver.targets[-1] - driver.positions).max() < 0.01)
    assert np.abs(driver.targets - driver.positions).max() <= 0.25


def test_a_goal_before_any_state_sends_nothing(bench, runtime):
    driver = StandIn(bench)
    driver.publishing = False
    runtime()
    bench.expect("waiting")
    bench.send("goal_point", goal(FAR))
    bench.expect("waiting", rejected="dropped")
    assert driver.targets == []


def test_the_lifecycle_and_live_parameters(bench, runtime, model, tmp_path):
    driver, _ = StandIn(bench), runtime(autostart=False)
    bench.expect("stopped", detail="not configured")
    assert set_parameter(bench, "model", str(tmp_path / "absent")).successful
    assert not any(transit(bench, name) for name in ("CONFIGURE", "ACTIVATE", "DESTROY"))
    model.save(tmp_path, {}, {})
    assert set_parameter(bench, "model", str(tmp_path)).successful
    assert transit(bench, "CONFIGURE")
    bench.send("goal_point", goal(FAR))
    bench.expect("stopped", rejected="not active")
    assert transit(bench, "ACTIVATE")
    assert not any(transit(bench, name) for name in ("ACTIVATE", "CLEANUP"))
    assert "clean up first" in set_parameter(bench, "rate", 50.0).reason
    assert not set_parameter(bench, "mode", "fast").successful
    assert set_parameter(bench, "mode", "policy").successful
    assert not set_parameter(bench, "speed_scale", 2.0).successful
    assert set_parameter(bench, "speed_scale", 0.22).successful
    bench.send("goal_point", goal(FAR))
    driver.wait_until_fast()
    assert transit(bench, "DEACTIVATE")
    assert_gentle_stop(driver)
    assert np.abs(np.diff(driver.targets, axis=0)).max() <= 0.22 * 1.5 / 100

    bench.send("estop", Bool(data=True))
    assert all(transit(bench, name) for name in ("CLEANUP", "CONFIGURE", "ACTIVATE"))
    bench.expect("stopped", detail="estop")


def test_a_trajectory_controller_with_renamed_joints(bench, runtime):
    names = [f"j{number}" for number in range(6)]
    driver = StandIn(bench, [f"left_{name}" for name in names], name="scaled_trajectory")
    runtime(
        controller="joint_trajectory",
        controller_name="scaled_trajectory",
        prefix="left_",
        joint_names=names,
    )
    bench.expect("idle")
    bench.send("goal_point", goal(NEAR, "left_base_link"))
    bench.expect("reached")
    assert np.linalg.norm(driver.tool - NEAR) < 0.002
    travel = np.abs(np.diff(driver.targets, axis=0)).sum()
    assert travel < 2 * np.ptp(driver.targets, axis=0).sum()  # and not to and fro in each tick


def test_another_joint_order_is_named_and_nothing_is_sent(bench, runtime):
    driver, _ = StandIn(bench, order=sorted(JOINTS)), runtime()
    bench.send("goal_point", goal(NEAR))
    bench.expect("blocked", detail="joint order", rejected="joint order")
    assert driver.targets == []
    assert "FAIL     joint order" in doctor().stdout


def test_it_does_not_start_while_another_node_commands(bench, runtime):
    rival = bench.node.create_publisher(Float64MultiArray, topics.COMMANDS, 1)
    driver, _ = StandIn(bench), runtime()
    bench.send("goal_point", goal(NEAR))
    bench.expect("blocked", detail="another node publishes", rejected="bench")
    assert driver.targets == []
    bench.node.destroy_publisher(rival)
    bench.expect("idle")
    bench.send("goal_point", goal(NEAR))
    bench.expect("reached")
    bench.node.create_publisher(Float64MultiArray, topics.COMMANDS, 1)
    bench.expect("blocked", rejected="dropped")


def test_clock_trouble_is_named_and_a_jump_back_drops_the_task(bench, runtime):
    driver, _ = under_way(bench, runtime, use_sim_time=True, speed_scale=0.22)
    bench.send("/clock", Clock(clock=Time(sec=100)))
    time.sleep(0.2)
    bench.send("/clock", Clock(clock=Time(sec=1)))
    bench.expect("idle", detail="jumped back")
    assert_gentle_stop(driver)
    driver.publishing = False
    bench.send("/clock", Clock(clock=Time(sec=50)))
    bench.start("sim")
    bench.expect(detail="use_sim_time")


def test_the_doctor_passes_a_good_system_without_moving_it(bench, robot_file):
    driver = StandIn(bench)
    good = doctor(f"robot:={robot_file(timeouts={'joint_states': 0.5})}")
    assert good.returncode == 0, good.stdout + good.stderr
    assert "ok       joint order" in good.stdout
    assert "unknown  controller" in good.stdout
    bad = doctor("prefix:=left_", "controller:=joint_trajectory")
    assert bad.returncode == 1
    assert "FAIL     joint names" in bad.stdout
    assert "FAIL     command topic" in bad.stdout
    assert driver.targets == []


def test_an_inactive_controller_is_named_and_not_commanded(bench, runtime):
    driver, state = StandIn(bench), State(id=State.PRIMARY_STATE_INACTIVE)
    answer = lambda *_: GetState.Response(current_state=state)  # noqa: E731
    service = driver.node.create_service(GetState, "~/get_state", answer)
    runtime()
    bench.expect("blocked", detail="/forward_position_controller is inactive")
    bench.send("goal_point", goal(NEAR))
    bench.expect("blocked", rejected="inactive")
    assert driver.targets == []
    state.id = State.PRIMARY_STATE_ACTIVE
    bench.expect("idle")

    driver.node.destroy_service(service)
    value = KeyValue(key="forward_position_controller.state", value="inactive")
    report = DiagnosticStatus(name="controller_manager: Controllers Activity", values=[value])
    publisher = bench.node.create_publisher(DiagnosticArray, "/diagnostics", 1)
    bench.node.create_timer(0.2, lambda: publisher.publish(DiagnosticArray(status=[report])))
    result = doctor()
    assert result.returncode == 1
    assert "FAIL     controller        /forward_position_controller is inactive" in result.stdout
