"""The action servers, over real DDS."""

import math
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from dds import StandIn, goal, wait_for
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.action import ActionClient
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from test_base_nodes import patient  # noqa: F401

from zs_robot import Goal, RewardSamples
from zs_robot import Path as PathTask
from zs_robot.ros import outgoing, topics

NEAR, FAR = np.array([0.4, 0.0, 0.4]), np.array([-0.4, -0.4, 0.4])
SUCCEEDED, CANCELED, ABORTED = (
    GoalStatus.STATUS_SUCCEEDED,
    GoalStatus.STATUS_CANCELED,
    GoalStatus.STATUS_ABORTED,
)


class Action:
    """A blocking client of one action."""

    def __init__(self, bench, action, name):
        self._action, self.client = action, ActionClient(bench.node, action, name)
        self.feedback = []
        assert self.client.wait_for_server(60)

    def request(self, **fields):
        def keep(message):
            self.feedback.append(message.feedback)

        return self.client.send_goal_async(self._action.Goal(**fields), keep)

    def start(self, **fields):
        """The goal's handle, whose `ending` is the future of its result; None if it is rejected."""
        self.feedback.clear()
        handle = wait_for(self.request(**fields).result)
        handle.ending = handle.accepted and handle.get_result_async()
        return handle if handle.accepted else None


def ending(handle):
    response = wait_for(handle.ending.result)
    return response.status, response.result


def outcome(handle):
    status, result = ending(handle)
    return status, result.outcome


@pytest.fixture
def execute(bench, runtime):
    """An arm, its runtime's process, and a client of `zs_runtime/execute`."""
    actions = pytest.importorskip("zs_robot_interfaces.action", reason="run make interfaces")
    driver, process = StandIn(bench), runtime(actions="all")
    client = Action(bench, actions.ExecuteTask, topics.EXECUTE)
    bench.expect("idle")
    return driver, process, client


def test_goals_succeed_and_are_rejected_cancelled_and_preempted(bench, execute):
    driver, _, client = execute
    status, result = ending(client.start(goal_point=[goal(NEAR)]))
    assert (status, result.outcome) == (SUCCEEDED, result.REACHED)
    assert result.error_m == pytest.approx(np.linalg.norm(driver.tool - NEAR), abs=1e-3)
    assert math.isnan(result.error_rad)
    errors = [one.error_m for one in client.feedback if one.state == "running"]
    assert np.nanmax(errors) > 0.01 > errors[-1]

    slow = {"goal_point": [goal(FAR)], "speed": 0.01}
    first = client.start(**slow, constraint="z > 0.2")
    for refused in (
        {},
        {"goal_point": [goal(NEAR)], "reward_formula": "z"},
        {"goal_point": [goal([3, 0, 0])]},
        {"goal_point": [goal(NEAR, "moon")]},
        {"goal_point": [goal(NEAR)], "speed": -1.0},
        {"goal_point": [goal(NEAR)], "time_limit": math.nan},
        {"goal_point": [goal(NEAR)], "constraint": "z > 0.45"},
        {"goal_point": [goal(NEAR)], "constraint": "z >"},
        {"object_goal_point": [goal(NEAR)]},
        {"reward_formula": "z", "constraint": "tlit < 1"},
        {"imitate": "nobody"},
        {"reward_formula": "heigth"},
    ):
        assert client.start(**refused) is None, refused
    bench.expect("running", task_id=2, source="action", constraint="z > 0.2", rejected="heigth")

    second = client.start(**slow)
    assert outcome(first) == (ABORTED, "preempted")
    assert not wait_for(first.cancel_goal_async().result).goals_canceling
    assert bench.expect("running", task_id=3)["constraint"] == ""
    second.cancel_goal_async()
    assert outcome(second) == (CANCELED, "cancelled")
    bench.expect("idle")

    assert outcome(client.start(**slow, time_limit=0.3)) == (ABORTED, "timed_out")
    assert np.linalg.norm(driver.tool - NEAR) < 0.2
    same = client.start(goal_point=[goal(FAR)])
    bench.send(topics.GOAL_POINT, goal(FAR))
    assert outcome(same) == (ABORTED, "preempted")

    line = outgoing.path_message(PathTask([NEAR, [0.4, 0.03, 0.4]]))
    cloud = outgoing.cloud_message(RewardSamples([NEAR, FAR], [1, 0]))
    burst = [client.request(**task) for task in ({"reward_samples": [cloud]}, slow)]
    assert outcome(client.start(path=[line], speed=0.2)) == (SUCCEEDED, "reached")
    assert np.linalg.norm(driver.tool - [0.4, 0.03, 0.4]) < 0.005
    assert [request.result().status for request in burst] == [ABORTED, ABORTED]


def test_every_stop_ends_the_goal_with_its_reason(bench, execute):
    _, process, client = execute
    slow = {"goal_point": [goal(FAR)], "speed": 0.01}

    handle = client.start(**slow)
    bench.call(Trigger, topics.CANCEL)
    assert outcome(handle) == (ABORTED, "cancelled")

    handle = client.start(**slow)
    bench.send(topics.ESTOP, Bool(data=True))
    assert outcome(handle) == (ABORTED, "stopped")
    assert "estop" in ending(handle)[1].reason
    assert client.start(**slow) is None
    bench.send(topics.ESTOP, Bool(data=False))
    wait_for(lambda: bench.call(Trigger, topics.RESUME).success)

    def change(transition):
        request = {"transition": Transition(id=transition)}
        assert bench.call(ChangeState, "zs_runtime/change_state", **request).success

    handle = client.start(**slow)
    change(Transition.TRANSITION_DEACTIVATE)
    assert outcome(handle) == (ABORTED, "stopped")
    assert client.start(**slow) is None
    change(Transition.TRANSITION_ACTIVATE)

    client.start(**slow)
    bench.expect("running", source="action")
    os.kill(server_of(process), signal.SIGKILL)
    bench.expect("idle", task_ending="cancelled")

    requests = []

    def answered():
        """Until DDS misses the killed server, a request may go to that one only."""
        if not requests or time.monotonic() > requests[-1][0] + 1:
            requests.append((time.monotonic(), client.request(**slow)))
        return requests[-1][1].result()

    handle = wait_for(answered)
    client.feedback.clear()
    handle.ending = handle.get_result_async()
    wait_for(lambda: client.feedback)
    process.send_signal(signal.SIGINT)
    assert outcome(handle) == (ABORTED, "stopped")
    assert process.wait(60) == 0


def server_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return next(
        int(n) for n in children if b"action_node" in Path(f"/proc/{n}/cmdline").read_bytes()
    )


def test_a_base_serves_nav2s_actions(bench, patient):  # noqa: F811
    nav2 = pytest.importorskip("nav2_msgs.action", reason="nav2_msgs comes with a ROS install")
    bench.start("sim", robot="turtlebot3")
    bench.start("runtime", robot=patient)
    navigate = Action(bench, nav2.NavigateToPose, "navigate_to_pose")
    follow = Action(bench, nav2.FollowPath, "follow_path")
    bench.expect("idle")

    def pose(x, frame="odom"):
        _, message = outgoing.task_message(Goal([x, 0, 0], [0, 0, 0, 1]))
        message.header.frame_id = frame
        return message

    def path(*xs):
        return outgoing.path_message(PathTask([[x, 0, 0] for x in xs]))

    assert ending(navigate.start(pose=pose(0.3)))[0] == SUCCEEDED
    last = navigate.feedback[-1]
    place = last.current_pose.pose.position
    assert last.distance_remaining == pytest.approx(math.hypot(place.x - 0.3, place.y), abs=0.03)
    assert navigate.feedback[0].distance_remaining > last.distance_remaining + 0.1
    assert last.navigation_time.sec >= 1

    first = follow.start(path=path(0.3, 5))
    wait_for(lambda: follow.feedback)
    status, result = ending(navigate.start(pose=pose(0.3, "moon")))
    assert status == ABORTED
    assert "moon" in getattr(result, "error_msg", "moon")
    status, result = ending(follow.start())
    assert status == ABORTED
    assert not hasattr(result, "error_code") or result.error_code == result.INVALID_PATH
    assert not first.ending.done()

    second = follow.start(path=path(0.3, 6))
    assert ending(first)[0] == ABORTED
    wait_for(
        lambda: any(getattr(one, "tracking_feedback", one).speed > 0.1 for one in follow.feedback)
    )
    second.cancel_goal_async()
    assert ending(second)[0] == CANCELED
    bench.expect("idle")
