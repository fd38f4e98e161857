"""The training loop: updates until a budget is spent, with curves and checkpoints."""

import time
from collections.abc import Callable, Mapping

import numpy as np
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from zs_robot.errors import InputError
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Run, write_checkpoint
from zs_robot.fb.job import METHOD, Progress, Report
from zs_robot.fb.learner import Learner
from zs_robot.fb.run_folder import RunFolder

EVALUATION_SHARE = 0.05
"""Of the wall time, kept for the scores at the end."""
_REPORT_PERIOD, _CHECKPOINT_PERIOD = 0.5, 5.0  # s
_CHECKPOINT_SHARE = 0.03  # of the time, at most: a replay of images is slow to write
_PROBES = 40
_MIN_PROBE_PERIOD = 5.0  # s


def train(
    learner: Learner,
    run: Run,
    folder: RunFolder,
    report: Report,
    probe: Callable[[Mapping[str, np.ndarray]], float | None],
) -> Run:
    """Update `learner` until the run's budget is spent, and return the run as it then stands."""
    began = time.monotonic()
    if run.learned < 1:  # on a GPU the first update compiles, and that is part of the set-up
        learner.update(processes.agreed(run.learned))
    run = run.model_copy(update={"seconds": run.seconds + time.monotonic() - began})
    before, began = run, time.monotonic()
    reports, checkpoints, probes = _Timer(), _Timer(), _Timer()
    goal_error = None
    # Demonstrations have a log of their own, or TensorBoard would purge that of the pretraining.
    log = folder.curves / METHOD if run.method == METHOD else folder.curves
    with SummaryWriter(str(log), purge_step=run.updates, flush_secs=5) as curves:
        while run.learned < 1:
            losses = learner.update(processes.agreed(run.learned))
            run = _advanced(before, time.monotonic() - began, run.updates + 1 - before.updates)
            if checkpoints.due or run.learned == 1:
                _check_finite(learner, losses)
                writing = time.process_time()
                write_checkpoint(folder.checkpoint, run, learner)
                folder.marker.unlink(missing_ok=True)
                writing = time.process_time() - writing
                checkpoints.wait(max(_CHECKPOINT_PERIOD, writing / _CHECKPOINT_SHARE))
            if probes.due or run.learned == 1:
                _check_finite(learner, losses)
                if (goal_error := probe(learner.export())) is not None:
                    curves.add_scalar("goal/median_error_m", goal_error, run.updates)
                expected = 60 * run.minutes if run.minutes else 4 * run.seconds
                probes.wait(max(expected / _PROBES, _MIN_PROBE_PERIOD))
            if reports.due or run.learned == 1:
                for name, loss in losses.items():
                    curves.add_scalar(f"loss/{name}", loss.item(), run.updates)
                report(
                    Progress("training", run.seconds, run.total_seconds, run.updates, goal_error)
                )
                reports.wait(_REPORT_PERIOD)
    processes.agreed(run.learned)
    return run


def follow(learner: Learner) -> None:
    """In another of torchrun's processes, make each update that `train` makes."""
    while (progress := processes.agreed()) < 1:
        learner.update(progress)


def _advanced(run: Run, seconds: float, updates: int) -> Run:
    """The run that much later. What is left of its schedule spreads over what is left to spend."""
    if run.planned_updates:
        used = updates / max(run.planned_updates - run.updates, 1)
    else:  # even if slow set-up took all the time, the whole schedule is gone through
        total = run.total_seconds
        used = seconds / max(
            (1 - EVALUATION_SHARE) * total - run.seconds, 0.3 * total * (1 - run.learned)
        )
    learned = 1 - (1 - run.learned) * max(1 - used, 0.0)
    return run.model_copy(
        update={
            "seconds": run.seconds + seconds,
            "learned": learned,
            "updates": run.updates + updates,
        }
    )


def _check_finite(learner: Learner, losses: dict[str, Tensor]) -> None:
    if not all(np.isfinite(weight).all() for weight in learner.export().values()):
        values = ", ".join(f"{name} {loss.item():.3g}" for name, loss in losses.items())
        raise InputError(f"training diverged (losses: {values}): lower the recipe's learning rates")


class _Timer:
    """Is due at once, and then whenever a wait is over."""

    def __init__(self) -> None:
        self._end = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._end

    def wait(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
