"""From statuses to a task's outcome, and from that to Nav2's messages."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry

from zs_robot.ros.action_goals import GoalQueue
from zs_robot.ros.commands import Reply
from zs_robot.ros.messages import nav2
from zs_robot.ros.outcome import Outcome, TaskFollower

RUNNING = {"task_id": "3", "message": "running", "detail": "", "rejected": "old", "task_ending": ""}
RUNNING |= {"error_m": "0.5", "error_rad": "nan", "explained_variance": "nan"}


@pytest.mark.parametrize(
    ("continuous", "change", "ending", "text"),
    [
        (False, {"message": "reached", "error_m": "0.001"}, "reached", "error 1.0 mm"),
        (False, {"task_id": "4"}, "preempted", "another task"),
        (False, {"task_id": "0"}, "stopped", "started again"),
        (False, {"message": "fault", "task_ending": "dropped", "detail": "odom"}, "fault", "odom"),
        (False, {"message": "blocked", "task_ending": "timed_out"}, "timed_out", "blocked"),
        (True, {"message": "blocked", "task_ending": "timed_out"}, "done", "time limit"),
        (True, {"message": "idle", "task_ending": "stopped"}, "stopped", "to rest"),
        (True, {"message": "idle", "task_ending": "dropped", "detail": "over"}, "blocked", "over"),
        (
            False,
            {"message": "waiting", "task_ending": "dropped", "rejected": "no"},
            "blocked",
            "no",
        ),
    ],
)
def test_each_ending_has_its_outcome(continuous, change, ending, text):
    follower = TaskFollower(3, deadline=5.0, until_started=False)
    assert follower.update(RUNNING | {"task_id": "2", "message": "reached"}, 0.0) is None
    for now in (1.0, 9.0):
        assert follower.update(RUNNING | {"continuous": str(continuous).lower()}, now) is None
    outcome = follower.update(RUNNING | change, 10.0)
    assert (outcome.ending, outcome.success) == (ending, ending in ("reached", "done"))
    assert text in outcome.text


def test_a_task_whose_time_ends_while_the_robot_stands_up_is_not_done():
    follower = TaskFollower(3, deadline=5.0, until_started=False)
    rising = RUNNING | {"continuous": "true", "preparing": "true", "detail": "standing up"}
    assert follower.update(rising, 1.0) is None
    outcome = follower.update(RUNNING | {"message": "blocked", "task_ending": "timed_out"}, 2.0)
    assert (outcome.success, outcome.ending) == (False, "timed_out")
    assert "standing up" in outcome.text


def test_a_goal_ends_when_the_runtime_falls_silent(monkeypatch):
    client, node = MagicMock(status={}), MagicMock()
    monkeypatch.setattr("zs_robot.ros.action_goals.CommandClient", lambda *_: client)
    run = GoalQueue(node).submit(("reward_formula", "z"), {})
    client.announce.call_args.args[3](Reply(task_id=3))
    each_second = node.create_timer.call_args.args[1]
    for second in range(14):
        if second < 10:
            client.status = dict(RUNNING)
        each_second()
    assert not run.outcome.done()
    each_second()
    assert run.outcome.result().ending == "stopped"
    client.retract.assert_called_once()


def test_nav2s_messages_are_filled_in_every_distribution():
    odometry = Odometry()
    odometry.header.frame_id, odometry.twist.twist.linear.x = "odom", -0.2
    feedback = SimpleNamespace(
        current_pose=PoseStamped(), navigation_time=Duration(), estimated_time_remaining=Duration()
    )
    nav2.navigation_feedback(feedback, odometry, 1.0, 2.5)
    assert (feedback.current_pose.header.frame_id, feedback.distance_remaining) == ("odom", 1)
    assert feedback.navigation_time == Duration(sec=2, nanosec=500_000_000)
    assert feedback.estimated_time_remaining == Duration(sec=5)

    jazzy, tracking = SimpleNamespace(), SimpleNamespace(robot_pose=PoseStamped())
    for feedback in (jazzy, SimpleNamespace(tracking_feedback=tracking)):
        nav2.path_feedback(feedback, odometry, 1.0)
    assert [(one.distance_to_goal, one.speed) for one in (jazzy, tracking)] == [(1, 0.2)] * 2

    for ending, text, codes in [
        ("reached", "", [0, 0]),
        ("preempted", "", [0, 0]),
        ("blocked", "a wall", [9000, 105]),
        ("refused", "unknown frame 'map'", [9002, 102]),
    ]:
        outcome, fills = (
            Outcome(ending == "reached", text, ending),
            (
                nav2.navigation_result,
                nav2.path_result,
            ),
        )
        assert [fill(SimpleNamespace(error_code=0), outcome).error_code for fill in fills] == codes
        assert [vars(fill(SimpleNamespace(), outcome)) for fill in fills] == [{}, {}]  # Humble
