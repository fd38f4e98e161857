"""Plays a list of tasks, and gives way to anyone else who commands the robot."""

import threading
import time
from collections.abc import Callable, Iterable

from std_msgs.msg import Empty

from zs_robot.errors import InputError
from zs_robot.ros import topics
from zs_robot.ros.client import Client, Ending
from zs_robot.ros.sender import named
from zs_robot.tasks.task_file import TaskFile


class TourGuide(Client):
    """Another's task, a stop, a cancel or any work in the console ends its tours for good."""

    def __init__(self, ending: threading.Event, namespace: str, timeout: float) -> None:
        super().__init__(ending, namespace, timeout)
        self.relieved = False
        """Whether someone has taken over."""
        self._given = 0  # tasks, so that a higher task_id is someone else's
        self.create_subscription(Empty, topics.ACTIVITY, self._give_way, topics.RELIABLE)

    def play(
        self, stops: Iterable[tuple[str, TaskFile]], tell: Callable[[str], None], pause: float = 0.0
    ) -> bool:
        """`tell` how each task ends, and say whether all were reached."""
        all_reached = True
        self.wait_until_ready()
        for title, file in stops:
            if self.relieved:
                break
            self._given += 1
            try:
                ending = self.perform(file)
            except InputError as error:
                self._given -= 1
                ending = Ending(False, str(error))
            tell(f"{title:<38}{ending.text}")
            all_reached &= ending.reached
            until = time.monotonic() + pause
            while time.monotonic() < until:
                self.next_status()
            if file.obstacles and not self.relieved:
                self.sender.rearrange(remove=[named(obstacle) for obstacle in file.obstacles])
        return all_reached and not self.relieved

    def next_status(self) -> dict[str, str]:
        """The next status, in which it looks for signs of others."""
        status = super().next_status()
        task_id = int(status["task_id"])
        cancelled = status["message"] == "idle" and task_id > 0
        if status["message"] == "stopped" or cancelled or task_id > self._given:
            self._give_way()
        return status

    def _give_way(self, _: object = None) -> None:
        self.relieved = True
