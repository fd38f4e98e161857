"""Operators' commands: each is a new task, and is carried out whole or not at all."""

import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import rclpy
from dds import StandIn, goal, wait_for
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.serialization import serialize_message
from std_msgs.msg import Empty, Header, String, UInt8MultiArray
from std_srvs.srv import Trigger
from test_nodes import command
from visualization_msgs.msg import MarkerArray

from zs_robot.errors import InputError
from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros import commands, outgoing, topics
from zs_robot.ros.messages.frames import UNMOVED
from zs_robot.ros.messages.paths import path_from_poses, unpack_poses
from zs_robot.ros.repeat_filter import RepeatFilter
from zs_robot.ros.sender import Sender
from zs_robot.ros.task_handler import SCORES
from zs_robot.ros.tour import Stop, TourPlayer
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Goal, Overlay, Path

NEAR = np.array([0.4, 0.0, 0.4])
BALL = Obstacle("sphere", (-0.5, 0.5, 0.8), (0.1, 0.1, 0.1))


def keep_out(height):
    return Overlay([[-0.5, -0.5, height]], [-1.0])


def test_a_path_keeps_its_orientations_on_the_wire():
    for turns in (None, [[1, 0, 0, 0], [0, 1, 0, 0]]):
        message = outgoing.path_message(Path([NEAR, NEAR + 0.1], orientations=turns))
        found = path_from_poses(unpack_poses(serialize_message(message)), UNMOVED, 0.1).orientations
        assert found is None if turns is None else np.allclose(np.abs(found), turns)


@pytest.mark.parametrize("length", range(9))
def test_a_path_is_unpacked_whatever_the_lengths_of_its_frames(length):
    table = np.random.default_rng(length).normal(size=(9, 7))
    table[:, 3:] /= np.linalg.norm(table[:, 3:], axis=1, keepdims=True)
    message = outgoing.path_message(Path(table[:, :3], orientations=table[:, 3:]))
    message.header.frame_id = "/" + "a" * length
    for count, pose in enumerate(message.poses):
        pose.header = Header(frame_id="b" * count)
    poses = unpack_poses(raw := serialize_message(message))
    assert (poses.frame, poses.pose_frames) == ("a" * length, {"b" * n for n in range(9)})
    assert poses.table == pytest.approx(table, abs=1e-15)
    with pytest.raises(InputError, match="but a pose in 'b"):
        path_from_poses(poses, UNMOVED, 0.1)
    with pytest.raises(InputError, match="cannot be decoded"):
        unpack_poses(raw[: -10 * (length + 1)])
    message.poses = []
    with pytest.raises(InputError, match="empty"):
        path_from_poses(unpack_poses(serialize_message(message)), UNMOVED, 0.1)


@pytest.mark.parametrize("rate", [1, 30])
@pytest.mark.parametrize("kind", ["goal", "path", "scores"])
def test_a_stream_does_not_undo_a_cancel_until_it_pauses_or_changes(kind, rate):
    rng = np.random.default_rng(0)
    tasks = {
        "goal": lambda: Goal(NEAR + rng.normal(0, 0.001, 3)),
        "path": lambda: Path([NEAR, NEAR + 0.1]),
        "scores": lambda: SCORES,
    }
    for successor, delay in ((tasks[kind](), 2.1), (Goal(NEAR + 0.1), 0.0)):
        repeats = RepeatFilter()
        for now in np.arange(0, 3, 1 / rate):
            repeats.admit(tasks[kind](), now)
            repeats.accepted = True
        repeats.hold()
        for now in np.arange(3, 9, 1 / rate):
            with pytest.raises(InputError, match="still being published"):
                repeats.admit(tasks[kind](), now)
        repeats.admit(successor, now + delay)


@pytest.mark.parametrize(("count", "accepted"), [(1, True), (30, False)])
def test_a_task_that_was_sent_once_or_never_began_may_follow_a_cancel(count, accepted):
    repeats = RepeatFilter()
    for now in 0.1 * np.arange(count):
        repeats.admit(Goal(NEAR), now)
    repeats.accepted = accepted
    repeats.hold()
    repeats.admit(Goal(NEAR), now + 0.1)
    assert repeats.accepted == accepted


def test_a_command_is_a_new_task_and_all_or_nothing(bench, runtime, tmp_path):
    driver, _ = StandIn(bench), runtime()
    sender = Sender(bench.node)
    overlays = bench.record(type(outgoing.cloud_message(keep_out(0))), topics.HELD_OVERLAY)
    bench.expect("idle")

    def give(file, frame=""):
        replies = []
        sender.command(file, replies.append, frame, timeout=60)
        return wait_for(lambda: replies)[0]

    assert give(TaskFile(Goal(NEAR), keep_out(0.25))) == ("", 1)
    bench.expect("reached")
    bench.send(topics.COMMAND, UInt8MultiArray(data=[1, 2, 3]))
    bench.send("goal_point", goal(NEAR))
    assert bench.expect(accepted_stamp="0.000000000")["task_id"] == "1"
    assert give(TaskFile(Goal(NEAR))) == ("", 2)

    assert "unreachable" in give(TaskFile(Goal([3, 0, 0.3]), keep_out(0.5), (BALL,))).refusal
    assert "moon" in give(TaskFile(Goal(NEAR), obstacles=(BALL,)), "moon").refusal
    wait_for(lambda: overlays)
    bench.expect("reached", task_id=2, rejected="moon")
    assert sender.obstacles == {}
    assert np.frombuffer(overlays[-1].data)[2] == 0.25

    wipe = TaskFile(Path([NEAR, [0.4, 0.05, 0.4]]), keep_out(0.5), (BALL,))
    (tmp_path / "wipe.yaml").write_text(wipe.text())
    for task_id in (3, 4):
        driver.targets.clear()
        assert command("task", tmp_path / "wipe.yaml", "--timeout", 60).stdout[:7] == "reached"
        assert bench.expect("reached")["task_id"] == str(task_id)
        assert np.ptp(driver.targets, axis=0).max() > 0.05
    assert len(sender.obstacles) == 1
    wait_for(lambda: np.frombuffer(overlays[-1].data)[2] == 0.5)

    words = [sys.executable, "-m", "zs_robot", "goal", "-0.4", "-0.4", "0.4", "--timeout", "60"]
    with subprocess.Popen(words) as process:
        bench.expect("running", task_id=5)
        process.send_signal(signal.SIGINT)
    assert process.returncode != 0
    bench.expect("idle")

    bench.node.create_timer(0.2, lambda: bench.send("goal_point", goal(NEAR)))
    bench.expect("reached", task_id=6)
    assert command("cancel", "--timeout", 60).stdout == "cancelled\n"
    bench.expect("idle", task_id=6, rejected="still being published")


def test_constraints_and_sequences(bench, runtime, tmp_path):
    bench.node.create_publisher(String, topics.CONSTRAINT, topics.LATCHED).publish(
        String(data="z > 0.1")
    )
    driver, _ = StandIn(bench), runtime()
    bench.expect("idle", constraint="z > 0.1")
    bench.send("goal_point", goal([0.4, 0, 0.07]))
    bench.expect("idle", rejected="z > 0.1")

    (file := tmp_path / "steps.yaml").write_text(
        "constraint: z > 0.2\n"
        "sequence:\n"
        "- goal: {position: [0.4, 0, 0.4]}\n"
        "- {goal: {position: [-0.4, -0.4, 0.4]}, speed: 0.01, time_limit: 0.3}\n"
        "- goal: {position: [0.4, 0.3, 0.4]}\n"
    )
    result = command("task", file, "--timeout", 60)
    first, second = result.stdout.splitlines()
    assert first.startswith("step 1 of 3: reached")
    assert second.startswith("step 2 of 3: blocked: the task's time limit")
    assert result.returncode == 1
    assert bench.expect("blocked", task_id=2)["constraint"] == "z > 0.1"
    assert np.linalg.norm(driver.tool - NEAR) < 0.02

    # A cancel between two steps ends the sequence too.
    sender, replies = Sender(bench.node), []

    def cancel_now(_):
        sender.retract(lambda _: None, 60, replies[0].task_id)

    twice = TaskFile(sequence=(TaskFile(Goal(NEAR)),) * 2)
    sender.command(twice, replies.append, timeout=60, on_end=cancel_now)
    wait_for(lambda: len(replies) == 2)
    assert "the sequence was ended" in replies[1].refusal

    bench.send("goal_point", goal([-0.4, -0.4, 0.4]))
    bench.expect("running")
    assert "tilt" in command("constraint", "tlit < 0.1", "--timeout", 60).stderr
    bench.expect("fault", detail="tlit")
    for transition in ("DEACTIVATE", "CLEANUP", "CONFIGURE", "ACTIVATE"):
        change = Transition(id=getattr(Transition, f"TRANSITION_{transition}"))
        assert bench.call(ChangeState, "zs_runtime/change_state", transition=change).success
    refused = command("resume", "--timeout", 60)
    assert (refused.returncode, "tlit" in refused.stderr) == (1, True)
    bench.send(topics.CONSTRAINT, String(), topics.BEST_EFFORT)
    wait_for(lambda: bench.call(Trigger, topics.RESUME).success)
    bench.expect("idle")
    assert command("resume", "--timeout", 60).stdout == "resumed\n"
    broken = command("constraint", "z > 2", "--timeout", 60)
    assert (broken.returncode, broken.stdout[:34]) == (1, "in force, and the robot is blocked")


@pytest.mark.parametrize("cause", [topics.ACTIVITY, topics.GOAL_POINT, topics.COMMAND])
def test_the_tour_ends_at_once_and_leaves_nothing_behind(bench, runtime, cause):
    announced = commands.pack({commands.HEADER: Header(), commands.TASK_HEADER: Header()})
    message = {topics.ACTIVITY: Empty(), topics.GOAL_POINT: goal(NEAR), topics.COMMAND: announced}
    successor = cause == topics.GOAL_POINT
    far = np.array([-0.4, -0.4, 0.4])
    driver, _ = StandIn(bench), runtime(speed_scale=0.1)
    held = bench.record(MarkerArray, topics.HELD_OBSTACLES, topics.LATCHED)
    stops, told = [Stop("far", TaskFile(Goal(far), obstacles=(BALL,)))] * 2, []
    rclpy.init(args=[])
    try:
        player = TourPlayer(threading.Event(), "", 60)
        tour = threading.Thread(target=player.play, args=(stops, told.append), daemon=True)
        tour.start()
        bench.expect("running", source="tour")
        wait_for(lambda: [marker.ns for marker in held[-1].markers[1:]] == ["tour"])
        bench.send(cause, message[cause])
        tour.join(60)
        wait_for(lambda: len(held[-1].markers) == 1)
    finally:
        rclpy.shutdown()
    bench.expect("reached" if successor else "idle", task_id=1 + successor)
    assert told == []
    assert np.linalg.norm(driver.tool - far) > 0.3
