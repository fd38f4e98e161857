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

_SOURCE = "tour"


class _TakenOverError(Exception):
    """Someone else commands the robot now."""


class TourPlayer(Client):
    """Another's task, a stop, a cancel or any work in the console ends its tours at once."""

    def __init__(self, ending: threading.Event, namespace: str, timeout: float) -> None:
        super().__init__(ending, namespace, timeout, _SOURCE)
        self.relieved = False
        """Whether someone has taken over."""
        self._touring = False
        self.create_subscription(Empty, topics.ACTIVITY, self._give_way, topics.RELIABLE)

    def play(
        self, stops: Iterable[tuple[str, TaskFile]], tell: Callable[[str], None], pause: float = 0.0
    ) -> bool:
        """`tell` how each task ends, and say whether all were reached."""
        self.wait_until_ready()
        all_reached = True
        for title, file in stops:
            if not self.relieved:
                all_reached &= self._visit(title, file, tell, pause)
        return all_reached and not self.relieved

    def next_status(self) -> dict[str, str]:
        """The next status, in which it looks for signs of others."""
        status = super().next_status()
        foreign = status.get("source") != _SOURCE or status["message"] == "idle"
        if status["message"] == "stopped" or (foreign and status["task_id"] != "0"):
            self._give_way()
        if self.relieved and self._touring:
            self._touring = False
            raise _TakenOverError
        return status

    def _visit(self, title: str, file: TaskFile, tell: Callable[[str], None], pause: float) -> bool:
        """Play one stop, and leave nothing of it behind."""
        self._touring, reached = True, False
        try:
            try:
                ending = self.perform(file)
            except InputError as error:
                ending = Ending(False, str(error))
            tell(f"{title:<38}{ending.text}")
            reached, until = ending.reached, time.monotonic() + pause
            while time.monotonic() < until:
                self.next_status()
        except _TakenOverError:
            pass
        self._touring = False
        if self.relieved:
            self._retract()
        if file.obstacles:
            self.sender.rearrange(remove=[named(one, source=_SOURCE) for one in file.obstacles])
        return reached

    def _retract(self) -> None:
        """Have the runtime drop the task only if it is still the tour's, and not its successor."""
        replies: list[object] = []
        self.sender.retract(replies.append, self._timeout)
        while not replies:
            self.next_status()

    def _give_way(self, _: object = None) -> None:
        self.relieved = True
