"""Nav2's actions `navigate_to_pose` and `follow_path`, for a mobile robot."""

import math
import time
from functools import partial
from typing import Any

from nav2_msgs.action import FollowPath, NavigateToPose
from nav_msgs.msg import Odometry
from rclpy.action import ActionServer, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from zs_robot.ros import topics
from zs_robot.ros.action_goals import FEEDBACK_PERIOD, GoalQueue, GoalRun
from zs_robot.ros.action_process import FOLLOW_PATH, NAVIGATE_TO_POSE
from zs_robot.ros.messages import nav2
from zs_robot.ros.process import STEADY_CLOCK


class Nav2Server:
    """Accepts a goal at once and aborts it if it is refused, as Nav2's own servers do.

    Their clients wait only milliseconds for the answer, and look for the cause in the result.
    """

    def __init__(self, node: Node, queue: GoalQueue) -> None:
        self._node, self._queue = node, queue
        self._goals: dict[int, tuple[Any, GoalRun, Any, float]] = {}
        """By the handle's id: the handle, its run, its action's type and its start time."""
        self._odometry: Odometry | None = None
        self._subscription: Any = None
        for action, name in ((NavigateToPose, NAVIGATE_TO_POSE), (FollowPath, FOLLOW_PATH)):
            ActionServer(
                node,
                action,
                node.resolve_topic_name(name),
                self._execute,
                callback_group=ReentrantCallbackGroup(),
                goal_callback=self._on_goal,
                handle_accepted_callback=partial(self._start, action),
                cancel_callback=lambda handle: queue.cancel(self._goals[id(handle)][1]),
            )
        node.create_timer(FEEDBACK_PERIOD, self._publish_feedback, clock=STEADY_CLOCK)

    def _on_goal(self, _: Any) -> GoalResponse:
        status = self._queue.client.status
        if status.get("message") in ("stopped", "fault"):
            self._node.get_logger().warning(f"refused a goal: {status['detail']}")
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _start(self, action: Any, handle: Any) -> None:
        goal = handle.request
        if action is NavigateToPose:
            task = topics.GOAL_POSE, goal.pose
        else:
            task = topics.PATH, goal.path
            goal.path = type(goal.path)()  # or rclpy would keep it for as long as the result
        self._goals[id(handle)] = handle, self._queue.submit(task, {}), action, time.monotonic()
        handle.execute()

    async def _execute(self, handle: Any) -> Any:
        _, run, action, _ = self._goals[id(handle)]
        await run.outcome
        del self._goals[id(handle)]
        fill = nav2.navigation_result if action is NavigateToPose else nav2.path_result
        return fill(action.Result(), run.conclude(handle))

    def _publish_feedback(self) -> None:
        """Odometry may come at hundreds of hertz, so it is heard only while there is a goal."""
        if self._goals and not self._subscription:
            self._subscription = self._node.create_subscription(
                Odometry, topics.ODOM, self._on_odometry, topics.NEWEST
            )
        elif self._subscription and not self._goals:
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._odometry = None
        for handle, run, action, started_at in self._goals.values():
            distance, odometry = run.number("error_m"), self._odometry
            if odometry is None or math.isnan(distance):
                continue
            feedback = action.Feedback()
            if action is NavigateToPose:
                elapsed = time.monotonic() - started_at
                nav2.navigation_feedback(feedback, odometry, distance, elapsed)
            else:
                nav2.path_feedback(feedback, odometry, distance)
            handle.publish_feedback(feedback)

    def _on_odometry(self, message: Odometry) -> None:
        self._odometry = message
