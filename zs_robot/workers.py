"""Worker processes that each hold one object, and never outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_JOBS_A_WORKER = 8  # at least; fewer do not repay starting a process
_held: list[Callable[..., Any]] = []


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    return len(os.sched_getaffinity(0))


class Workers:
    """A process pool for one function, which is pickled once and so may hold a model."""

    def __init__(self, function: Callable[..., Any], count: int, niceness: int = 0) -> None:
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(count, context, _set_up, (function, niceness))

    def start(self) -> None:
        """Start a worker now, and not at the first call."""
        self._pool.submit(os.getpid)

    def submit(self, *arguments: Any) -> Future[Any]:
        """Have a worker call the function."""
        return self._pool.submit(_call, *arguments)

    def close(self) -> None:
        """Drop the calls that have not begun, and end the workers."""
        self._pool.shutdown(cancel_futures=True)


def run_all(function: Callable[..., T], jobs: Sequence[tuple[Any, ...]]) -> Iterator[T]:
    """The result for each job's arguments, in order, computed on all cores."""
    count = min(usable_cores(), len(jobs) // _JOBS_A_WORKER)
    if count <= 1:
        yield from (function(*job) for job in jobs)
        return
    workers = Workers(function, count)
    try:
        yield from (future.result() for future in [workers.submit(*job) for job in jobs])
    finally:
        workers.close()


def _set_up(function: Callable[..., Any], niceness: int) -> None:
    _held.append(function)
    os.nice(niceness)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(*arguments: Any) -> Any:
    return _held[0](*arguments)
