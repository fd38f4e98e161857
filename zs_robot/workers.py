"""Worker processes that each hold one object, and never outlive their parent."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_JOBS_A_WORKER = 8  # at least; fewer do not repay starting a process
_held: list[Callable[..., Any]] = []


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    return len(os.sched_getaffinity(0))


class Workers:
    """A process pool for one function, which is pickled once and so may hold a model.

    If a worker dies, at its start or later, calls raise BrokenProcessPool.
    """

    def __init__(self, function: Callable[..., Any], count: int, niceness: int = 0) -> None:
        context = multiprocessing.get_context("spawn")
        # A large argument would go through a pipe, which blocks for ever if the child dies first.
        pickled = pickle.dumps(function)
        shared = context.RawArray("c", len(pickled))
        shared.raw = pickled
        self._pool = ProcessPoolExecutor(count, context, _set_up, (shared, niceness))

    def start(self) -> None:
        """Start a worker now, and not at the first call."""
        self._pool.submit(os.getpid)

    def submit(self, *arguments: Any) -> Future[Any]:
        """Have a worker call the function."""
        return self._pool.submit(_call, *arguments)

    def close(self) -> None:
        """Drop the calls that have not begun, and end the workers."""
        self._pool.shutdown(cancel_futures=True)


class Threads:
    """Threads that run one call each, side by side. The caller's own thread is the first."""

    def __init__(self, count: int) -> None:
        self._others = [ThreadPoolExecutor(1) for _ in range(count - 1)]

    def map(self, function: Callable[..., T], *columns: Sequence[Any]) -> list[T]:
        """The function's result for each row of arguments. A row always goes to the same thread."""
        first, *rows = zip(*columns, strict=True)
        pairs = zip(self._others, rows, strict=True)
        futures = [thread.submit(function, *row) for thread, row in pairs]
        return [function(*first), *(future.result() for future in futures)]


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


def _set_up(pickled: Any, niceness: int) -> None:
    os.nice(niceness)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _held.append(pickle.loads(pickled.raw))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(*arguments: Any) -> Any:
    return _held[0](*arguments)
