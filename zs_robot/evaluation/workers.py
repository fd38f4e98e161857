"""Runs episodes on all cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

from zs_robot.environments.batch import usable_cores
from zs_robot.evaluation.episodes import Outcome

_EPISODES_A_WORKER = 8  # at least; fewer do not repay starting a process


def run_all(
    episode: Callable[[int], Outcome], count: int, advance: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """The outcomes of the episodes numbered from 0 up to `count`."""
    workers = min(usable_cores(), count // _EPISODES_A_WORKER)
    outcomes = []
    with ExitStack() as stack:
        if workers > 1:
            context = multiprocessing.get_context("spawn")
            pool = ProcessPoolExecutor(workers, context, _adopt, (episode,))
            stack.callback(pool.shutdown, cancel_futures=True)
        for outcome in pool.map(_run, range(count)) if workers > 1 else map(episode, range(count)):
            outcomes.append(outcome)
            advance()
    return outcomes


_adopted: list[Callable[[int], Outcome]] = []


def _adopt(episode: Callable[[int], Outcome]) -> None:
    """Set up a worker. It leaves Ctrl-C to its parent, and ends if that is killed."""
    _adopted.append(episode)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(number: int) -> Outcome:
    return _adopted[0](number)
