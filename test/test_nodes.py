"""The nodes as processes, over real DDS: tasks of every kind, good and bad."""

import subprocess
import sys

import numpy as np
import pytest
from dds import StandIn, goal, marker, point, tool_at, wait_for
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Pose, PoseStamped, Quaternion
from nav_msgs.msg import Path
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Float32MultiArray, Float64, String
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot.ros import topics
from zs_robot.ros.input_queue import QueuedMessage
from zs_robot.ros.messages.task_messages import overlay_from_cloud
from zs_robot.ros.outgoing import cloud_message
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.session import RetainedInputs, RuntimeSession
from zs_robot.ros.transforms import make_lookup
from zs_robot.tasks.types import Samples

GOAL = np.array([0.4, -0.2, 0.3])
FAKE_TF = """
import pathlib, sys, numpy as np
from zs_robot.ros.messages.frames import Placement
from zs_robot.ros import runtime_node
def lookup(target, source, stamp):
    x, age = map(float, pathlib.Path(sys.argv[1]).read_text().split())
    return Placement(np.eye(3), np.array([x, 0, 0])), age
runtime_node.make_lookup = lambda node: lookup
runtime_node.main(sys.argv[3:])
"""


def command(*arguments):
    words = [sys.executable, "-m", "zs_robot", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=120)


@pytest.mark.heavy
def test_a_model_from_zs_pretrain_takes_zs_sim_to_a_goal(bench, runtime, tmp_path):
    progress = bench.record(DiagnosticStatus, topics.PROGRESS, topics.LATCHED)
    assert bench.start("pretrain", out=tmp_path / "model", minutes=0.2).wait(240) == 0
    wait_for(lambda: progress[-1].message == "finished")
    assert "training" in {report.message for report in progress}

    states = bench.record(JointState, topics.JOINT_STATES, 1)
    bench.start("sim")
    runtime(model=tmp_path / "model")
    result = command("goal", *GOAL, "--timeout", 60)
    assert (result.returncode, result.stdout[:7]) == (0, "reached")
    assert np.linalg.norm(tool_at(states[-1].position) - GOAL) < 0.002


def test_every_kind_of_task(bench, runtime, model, tmp_path):
    driver, _ = StandIn(bench), runtime(path_speed=0.2)
    vectors = bench.record(Float32MultiArray, topics.TASK_VECTOR, topics.LATCHED)
    health = bench.record(DiagnosticArray, "/diagnostics")
    bench.expect("idle")
    assert driver.targets == []

    bench.send("goal_point", goal(GOAL * [-1, -1, 1], "base"), topics.BEST_EFFORT)
    bench.expect("reached", task_id=1)
    assert np.linalg.norm(driver.tool - GOAL) < 0.002
    assert vectors[-1].layout.dim[0].label == model.identity
    assert np.isclose(np.linalg.norm(vectors[-1].data), 1)

    down = Pose(position=point(GOAL), orientation=Quaternion(x=1.0, w=0.0))
    bench.send("goal_pose", PoseStamped(pose=down))
    status = bench.expect("reached", task_id=2)
    assert float(status["error_rad"]) < 0.017
    assert 0.9 < float(status["explained_variance"]) <= 1

    corners = [GOAL, [0.4, 0, 0.3], [0.5, 0, 0.3]]
    bench.send("path", Path(poses=[PoseStamped(pose=Pose(position=point(p))) for p in corners]))
    bench.expect("reached", task_id=3)
    assert np.linalg.norm(driver.tool - corners[-1]) < 0.002

    points = model.arm.description.workspace.sample(100_000, np.random.default_rng(0))
    cone = -np.linalg.norm(points - GOAL, axis=1)
    bench.send("reward_samples", cloud_message(Samples(points, cone), np.float32))
    bench.expect("reached", task_id=4)
    assert np.linalg.norm(driver.tool - GOAL) < 0.02

    near, held = points[cone > -0.1], bench.record(PointCloud2, topics.HELD_OVERLAY)
    for overlay, kept_out in ((Samples(near, -np.ones(len(near))), True), (Samples([], []), False)):
        bench.send("reward_overlay", cloud_message(overlay))
        wait_for(lambda kept_out=kept_out: held and bool(held[-1].width) == kept_out)
        assert bench.call(Trigger, topics.CANCEL).success
        bench.send("reward_samples", cloud_message(Samples(points, cone), np.float32))
        bench.expect("reached", task_id=5 if kept_out else 6)
        distance = np.linalg.norm(driver.tool - GOAL)
        assert distance > 0.1 if kept_out else distance < 0.02

    (tmp_path / "r.csv").write_text("x;y;z;reward\n0,5;0,2;0,4;1\n0,3;-0,3;0,3;0\n")
    assert command("reward", tmp_path / "r.csv").returncode == 0
    assert np.linalg.norm(driver.tool - [0.5, 0.2, 0.4]) < 0.002

    bench.send("reward_formula", String(data="-distance(0.5, 0.1, 0.4)"))
    bench.expect("reached", task_id=8, formula="-distance")
    assert np.linalg.norm(driver.tool - [0.5, 0.1, 0.4]) < 0.02

    bench.send("reward_feedback", Float64(data=0.0))
    scores = bench.node.create_timer(0.1, lambda: bench.send("reward_feedback", Float64(data=0.0)))
    bench.expect("running", task_id=9, detail="exploring")
    scores.cancel()
    assert bench.call(Trigger, topics.CANCEL).success
    bench.expect("idle")
    figures = {pair.key for pair in health[-1].status[0].values}
    assert {"rate_hz", "tick_max_ms", "overruns", "state_age_s"} <= figures


def test_bad_messages_are_refused_by_name_and_the_task_stands(bench, runtime):
    StandIn(bench), runtime()
    bench.expect("idle")
    bench.send("goal_point", goal(GOAL))
    bench.expect("reached")

    def cloud(rewards, **changes):
        samples = Samples([GOAL, GOAL + 0.1], [0, 0])
        samples.rewards[:] = rewards
        message = cloud_message(samples)
        for name, value in changes.items():
            setattr(message, name, value)
        return message

    unturned = Pose(position=point(GOAL), orientation=Quaternion(w=0.0))
    for topic, message, reason in [
        ("goal_point", goal([np.nan, 0, 0.3]), "goal is not finite"),
        ("goal_point", goal([3, 0, 0.3]), "unreachable"),
        ("goal_point", goal(GOAL, "moon"), "unknown frame 'moon'"),
        ("goal_pose", PoseStamped(pose=unturned), "quaternion"),
        ("reward_samples", PointCloud2(), "samples are empty"),
        ("reward_samples", cloud([1, np.nan]), "sample 2"),
        ("reward_samples", cloud([1, 1]), "equal everywhere"),
        ("reward_samples", cloud([0, 1], fields=cloud([0, 1]).fields[:3]), "no field 'reward'"),
        ("reward_samples", cloud([0, 1], width=2**32 - 1), "more than 2,000,000"),
        ("reward_overlay", cloud([0, 1], point_step=3), "point_step"),
        ("reward_feedback", Float64(data=np.nan), "feedback is not finite"),
        ("path", Path(), "path is empty"),
    ]:
        bench.send(topic, message)
        assert bench.expect("reached", rejected=reason)["task_id"] == "1"
    refused = command("goal", 0, 0, 5)
    assert (refused.returncode, "unreachable" in refused.stderr) == (1, True)


def test_latched_obstacles_count_and_bad_ones_stop_but_latched_tasks_do_not_replay(bench, runtime):
    bench.node.create_publisher(MarkerArray, "obstacles", topics.LATCHED).publish(
        MarkerArray(markers=[marker(GOAL, 0.2)])
    )
    bench.node.create_publisher(type(goal(GOAL)), "goal_point", topics.LATCHED).publish(goal(GOAL))
    driver, _ = StandIn(bench), runtime()
    assert bench.expect("idle")["task_id"] == "0"
    bench.send("goal_point", goal(GOAL))
    wait_for(lambda: bench.status["detail"] == "planning")
    assert np.abs(driver.tool - GOAL).max() > 0.1

    bench.send("obstacles", MarkerArray(markers=[marker([np.nan, 0, 0], id=1)]))
    bench.expect("fault", rejected="obstacle")
    assert not bench.call(Trigger, topics.RESUME).success
    bench.send("obstacles", MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))
    bench.expect("fault", detail="on obstacles was refused")
    assert bench.call(Trigger, topics.RESUME).success
    bench.send("goal_point", goal(GOAL))
    bench.expect("reached")


def test_a_task_in_map_follows_it_and_stops_when_it_is_lost(bench, runtime, tmp_path):
    def localise(x, age=0.0):
        (tmp_path / "next").write_text(f"{x} {age}")
        (tmp_path / "next").replace(tmp_path / "map")

    localise(0.1)
    driver, _ = StandIn(bench), runtime(command=["-c", FAKE_TF, tmp_path / "map"])
    bench.expect("idle")
    bench.send("goal_point", goal(GOAL, "map"))
    for x in (0.1, -0.1):
        localise(x)
        wait_for(lambda x=x: np.linalg.norm(driver.tool - GOAL - [x, 0, 0]) < 0.002)
    localise(-0.1, age=5.0)
    assert bench.expect("fault", detail="'map' is stale")["task_id"] == "1"


def test_a_task_waits_for_the_overlay_before_it_and_for_no_later_one(bench):
    cloud = cloud_message(Samples([GOAL], [-1.0]))
    message = QueuedMessage(overlay_from_cloud, PointCloud2, serialize_message(cloud))
    kept = RetainedInputs(overlay=message)
    RuntimeSession(bench.node, RuntimeParameters(), make_lookup(bench.node), kept).close()
    assert kept.overlay is message  # though it was never worked out

    session = RuntimeSession(bench.node, RuntimeParameters(), make_lookup(bench.node), kept)
    session.driver.inhibit_reason = lambda: None
    try:
        session.expect_task()
        assert session.controller.gate.detail == "reading the overlay"
        wait_for(lambda: session.tasks.collect() or session.controller.overlay)
        session.tasks.overlay_queue.submit(message)
        session.update_gate()
        assert session.controller.gate is None
    finally:
        session.close()
