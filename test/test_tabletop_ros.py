"""A tabletop robot's topics, its doctor and its console."""

import math
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from console_panel import Panel
from dds import marker, wait_for
from geometry_msgs.msg import PoseStamped, TransformStamped
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray
from visualization_msgs.msg import MarkerArray

from zs_robot import Formula, InputError, ObjectGoal, ObjectPose
from zs_robot.kinds.tabletop.ros.checks import pose_findings
from zs_robot.kinds.tabletop.ros.object_pose import ObjectPoseInput
from zs_robot.kinds.tabletop.sim import Simulation
from zs_robot.robots.robot import load_robot
from zs_robot.ros import topics
from zs_robot.ros.messages.frames import Frames, Placement

ROBOT = load_robot("ur5e_cube")
CAMERA = Placement(Rotation.from_euler("x", math.pi).as_matrix(), np.array([0.5, 0, 1]))
NOW = 100.0


def pose_message(x=0.4, y=0.1, z=0.02, frame="", stamp=0.0, w=1.0):
    message = PoseStamped()
    message.header.frame_id, message.header.stamp = frame, Time(nanoseconds=1e9 * stamp).to_msg()
    position, message.pose.orientation.w = message.pose.position, w
    position.x, position.y, position.z = x, y, z
    return message


@pytest.fixture
def tracker():
    def lookup(_target, source, _stamp):
        if source != "camera":
            raise InputError("no transform")
        return CAMERA, 0.0

    return ObjectPoseInput(Frames(ROBOT, lookup), SimpleNamespace(now=lambda: Time(seconds=NOW)))


def test_a_pose_is_transformed_and_as_old_as_its_stamp(tracker):
    assert tracker.pose(5.0) is None
    tracker.update(pose_message(0.1, 0.1, 0.98, "camera", NOW - 0.05), 5.0)
    assert tracker.pose(5.2).position == pytest.approx([0.6, -0.1, 0.02])
    assert tracker.pose(5.2).age == pytest.approx(0.25)
    tracker.update(pose_message(), 6.0)
    assert tracker.pose(6.0).age == 0


@pytest.mark.parametrize("change", [{"stamp": NOW - 0.1}, {"stamp": NOW - 0.2}, {"frame": "nope"}])
def test_a_repeated_late_or_unplaced_pose_leaves_the_last_to_age(tracker, change):
    tracker.update(pose_message(stamp=NOW - 0.1), 5.0)
    tracker.update(pose_message(x=0.7, **change), 6.0)
    assert (tracker.pose(6.0).position[0], tracker.pose(6.0).age) == pytest.approx((0.4, 1.1))
    assert ("unknown frame 'nope'" in tracker.warning()) == ("frame" in change)


def test_an_invalid_pose_is_passed_on_as_not_finite(tracker):
    tracker.update(pose_message(w=0.0), 5.0)
    assert np.isnan(tracker.pose(5.0).orientation).all()
    tracker.update(pose_message(x=math.nan), 5.0)
    assert np.isnan(tracker.pose(5.0).position[0])


def test_a_tracker_on_another_clock_is_named(tracker):
    tracker.update(pose_message(stamp=3.0), 5.0)
    assert tracker.pose(5.0).age > 90
    assert "object_pose are behind this node's clock: check use_sim_time" in tracker.warning()


@pytest.mark.parametrize(
    ("position", "failed"),
    [
        ((0.4, 0.1, 0.02), []),
        ((0.4, 0.1, 0.04), ["object height"]),  # a tag on top, taken for the centre
        ((0.4, 0.5, 0.02), ["object"]),
        ((0.4, math.nan, 0.02), ["object"]),
    ],
)
def test_the_doctor_judges_where_the_tracker_puts_the_object(position, failed):
    findings = pose_findings(ROBOT, [ObjectPose(position, age=0.05)] * 3)
    assert [finding.subject for finding in findings if not finding.good] == failed


@pytest.mark.parametrize("flipped", [False, True])
def test_the_apriltag_example_finds_the_centre_whichever_way_the_tag_s_z_points(tracker, flipped):
    example = runpy.run_path(Path(__file__).parents[1] / "examples/trackers/apriltag_relay.py")
    tag = TransformStamped(header=pose_message(frame="camera").header)
    tag.transform.translation.x, tag.transform.translation.z = 0.1, 0.96
    tag.transform.rotation.x, tag.transform.rotation.w = float(flipped), float(not flipped)
    tracker.update(example["object_pose"](tag, 0.02), 0.0)
    assert tracker.pose(0.0).position == pytest.approx([0.6, 0, 0.02])
    assert all(finding.good for finding in pose_findings(ROBOT, [tracker.pose(0.0)]))


@pytest.fixture(params=["ur5e_cube", "so101_cube"])
def panel(request):
    robot = load_robot(request.param)
    made = Panel(mock.Mock(robot=robot, robot_as=lambda _: robot))
    yield made
    made.server.stop()


def test_the_console_shows_the_simulation_and_sends_the_object_s_goal(panel):
    robot, view = panel.context.model.robot, panel.view
    simulation, (x, y, z, _) = Simulation(robot), robot.features
    state = JointState(name=robot.joints, position=simulation.positions.tolist())
    panel.subscribers.joint_states.append(state)
    panel.context.node.create_subscription.call_args.args[2](pose_message(x.lower, 0.0, z.lower))
    view.update()
    assert view.robot.data.qpos == pytest.approx(simulation.data.qpos[:-7])
    assert view.object.point == pytest.approx([x.lower, 0, z.lower])

    panel.run()
    handle = view.toolbox.tools["Object"]._handle
    for phase in ("start", "update", "end"):
        handle._impl.position[:] = x.upper + 1, y.lower / 2, z.lower + 0.002
        panel.fire(handle._impl_aux.update_cb, handle, phase=phase)
    with mock.patch.object(panel.server, "get_clients", return_value={0}):
        panel.run()
    goal = panel.client.send.call_args.args[0]
    assert isinstance(goal, ObjectGoal)
    assert goal.position == pytest.approx([x.upper, y.lower / 2, z.lower])

    panel.use("Knock it away")
    panel.run()
    landing = panel.context.node.create_publisher.return_value.publish.call_args.args[0].pose
    assert math.hypot(landing.position.x - x.lower, landing.position.y) > 0.05 * robot.scale
    assert x.lower < landing.position.x < x.upper
    assert y.lower < landing.position.y < y.upper

    panel.use("Send")
    panel.run()
    assert panel.sent[-1].task == Formula(panel.control("Formula").value)
    assert not panel.refusals


def test_a_pick_over_dds_with_a_best_effort_tracker_in_another_frame(bench, robot_file):
    timeouts = {"joint_states": 5.0, "object_pose": 5.0}
    robot = robot_file("ur5e_cube", timeouts=timeouts, limits={"max_lead": 1.0})
    tracker = bench.node.create_publisher(PoseStamped, "object_pose", topics.BEST_EFFORT)
    seen, grips = [], bench.record(Float64MultiArray, "gripper_controller/commands")

    def relay(message):  # `base` is `base_link`, turned by half a turn about z
        p, q = message.pose.position, message.pose.orientation
        seen.append((message.header.frame_id, p.x, p.y, p.z))
        message.header.frame_id, p.x, p.y = "base", -p.x, -p.y
        q.x, q.y, q.z, q.w = -q.y, q.x, q.w, -q.z
        tracker.publish(message)

    def position():
        return np.mean([row[1:] for row in seen[-5:]], 0)

    bench.node.create_subscription(PoseStamped, "simulated_pose", relay, 10)
    bench.start("sim", remap="object_pose:=simulated_pose", robot=robot, rate=50)
    bench.start("runtime", robot=robot, rate=50, actions="none")
    bench.expect("idle")
    assert wait_for(lambda: seen)[0][0] == "base_link"
    bench.send("zs_sim/place_object", pose_message(0.45, 0.1))
    wait_for(lambda: position()[1] > 0.095)
    command = [
        "-m",
        "zs_robot",
        "doctor",
        "--seconds",
        "0.5",
        "--ros-args",
        "-p",
        f"robot:={robot}",
    ]
    doctor = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=False)
    assert "it rests on the table" in doctor.stdout, doctor.stderr
    assert doctor.returncode == 0, doctor.stdout

    bench.send("obstacles", MarkerArray(markers=[marker([0.7, -0.2, 0.05])]))
    bench.send("object_goal", pose_message(0.7, -0.2, 0.02))
    bench.expect("idle", rejected="the object's goal is inside")
    bench.send("object_goal", pose_message(0.5, 0.05, 0.1))
    bench.expect("reached")
    assert position() == pytest.approx([0.5, 0.05, 0.1], abs=0.012)
    holding = grips[-1].data[0]
    assert ROBOT.gripper.width(holding) < 0.04
    bench.send(topics.ESTOP, Bool(data=True))
    bench.expect("stopped")
    stopped = len(seen)
    wait_for(lambda: len(seen) > stopped + 15)
    assert grips[-1].data[0] == pytest.approx(holding, abs=0.001)
    assert position()[2] > 0.085
