"""The action `zs_runtime/execute`, of the type zs_robot_interfaces/action/ExecuteTask."""

from typing import Any

from rclpy.action import ActionServer, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from std_msgs.msg import String
from zs_robot_interfaces.action import ExecuteTask

from zs_robot.ros import topics
from zs_robot.ros.action_goals import FEEDBACK_PERIOD, GoalQueue, GoalRun
from zs_robot.ros.command_client import limit_parts
from zs_robot.ros.process import STEADY_CLOCK

_TEXTS = (topics.REWARD_FORMULA, topics.IMITATE)


class ExecuteServer:
    """Answers a goal once the runtime has, so that a refused task is a rejected goal."""

    def __init__(self, node: Node, queue: GoalQueue) -> None:
        self._queue, self._logger = queue, node.get_logger()
        self._runs: dict[int, GoalRun] = {}  # by the id of the request
        self._handles: list[Any] = []
        ActionServer(
            node,
            ExecuteTask,
            node.resolve_topic_name(topics.EXECUTE),
            self._execute,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=self._on_goal,
            cancel_callback=lambda handle: queue.cancel(self._runs[id(handle.request)]),
        )
        node.create_timer(FEEDBACK_PERIOD, self._publish_feedback, clock=STEADY_CLOCK)

    async def _on_goal(self, goal: Any) -> GoalResponse:
        tasks = [(name, String(data=text)) for name in _TEXTS if (text := getattr(goal, name))]
        for name in topics.STAMPED_TASKS:
            tasks += [(name, message) for message in getattr(goal, name)]
            setattr(goal, name, [])  # or rclpy would keep it for as long as the result
        if len(tasks) != 1:
            names = ", ".join((*topics.STAMPED_TASKS, *_TEXTS))
            self._logger.warning(f"refused a goal with {len(tasks)} tasks: fill one of {names}")
            return GoalResponse.REJECT
        limits = limit_parts(goal.constraint, goal.speed or None, goal.time_limit or None)
        run = self._queue.submit(tasks[0], limits)
        if not await run.accepted:
            return GoalResponse.REJECT
        self._runs[id(goal)] = run
        return GoalResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        run = self._runs[id(handle.request)]
        self._handles.append(handle)
        await run.outcome
        self._handles.remove(handle)
        del self._runs[id(handle.request)]
        outcome = run.conclude(handle)
        return ExecuteTask.Result(
            outcome=outcome.ending,
            reason=outcome.text,
            error_m=run.number("error_m"),
            error_rad=run.number("error_rad"),
        )

    def _publish_feedback(self) -> None:
        for handle in self._handles:
            run = self._runs[id(handle.request)]
            if run.follower and (status := run.follower.status) and not run.outcome.done():
                figures = ("error_m", "error_rad", "explained_variance")
                handle.publish_feedback(
                    ExecuteTask.Feedback(
                        state=status["message"],
                        detail=status["detail"],
                        **{key: run.number(key) for key in figures},
                    )
                )
