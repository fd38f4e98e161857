"""Reward samples on their way to the controller, without holding up its ticks."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from std_msgs.msg import Header

from zs_robot.tasks.objective import Objective

_BACKLOG = 2


class _Job(NamedTuple):
    header: Header
    result: Future[Objective]


class Intake:
    """A queue of inferences, which a second thread works through."""

    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._jobs: list[_Job] = []

    def submit(self, header: Header, infer: Callable[[], Objective]) -> None:
        """Queue an inference. Under a flood of them, the oldest that have not begun are skipped."""
        for job in self._jobs[:-_BACKLOG]:
            job.result.cancel()
        self._jobs.append(_Job(header, self._worker.submit(infer)))

    def finished(self) -> list[tuple[Header, Callable[[], Objective]]]:
        """The results since the last call. Calling one gives its task, or raises its refusal."""
        results: list[tuple[Header, Callable[[], Objective]]] = []
        while self._jobs and self._jobs[0].result.done():
            job = self._jobs.pop(0)
            if not job.result.cancelled():
                results.append((job.header, job.result.result))
        return results

    def clear(self) -> None:
        """Forget all that is queued or under way."""
        for job in self._jobs:
            job.result.cancel()
        self._jobs.clear()
