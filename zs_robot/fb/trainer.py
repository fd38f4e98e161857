"""The training loop: updates until a budget is spent, with curves and checkpoints."""

import time
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from zs_robot.errors import InputError
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Run, write_checkpoint
from zs_robot.fb.job import PSIPHI, Metric, Progress, Report
from zs_robot.fb.learner import Learner, Losses
from zs_robot.fb.run_folder import RunFolder

EVALUATION_SHARE = 0.05
"""The share of a time budget that is kept for the final scores."""
_REPORT_PERIOD, _CHECKPOINT_PERIOD = 0.5, 5.0  # s
_CHECKPOINT_SHARE = 0.03  # of the time, at most: a replay buffer of images is slow to write
_VALIDATIONS = 40  # in a run
_MIN_VALIDATION_PERIOD = 5.0  # s
_TIMED_UPDATES = 3  # before the time left is estimated from their rate
_REMEDY = "lower the recipe's learning rates"


def train(
    learner: Learner,
    run: Run,
    folder: RunFolder,
    report: Report,
    validate: Callable[[Mapping[str, np.ndarray]], tuple[Metric, ...]],
) -> tuple[Run, tuple[Metric, ...]]:
    """Update `learner` until the budget is spent. Returns the run, and the last metrics."""
    began = time.monotonic()
    if run.learned < 1:  # on a GPU the first update compiles, so it counts as set-up
        _update(learner, processes.broadcast(run.learned))
    run = run.model_copy(update={"seconds": run.seconds + time.monotonic() - began})
    start, began = run, time.monotonic()
    reports, checkpoints, validations = _Timer(), _Timer(), _Timer()
    metrics: tuple[Metric, ...] = ()
    # Imitation has a log of its own, or TensorBoard would purge that of the pretraining.
    log = folder.curves / PSIPHI if run.method == PSIPHI else folder.curves
    with SummaryWriter(str(log), purge_step=run.updates, flush_secs=5) as curves:
        while run.learned < 1:
            losses = _update(learner, processes.broadcast(run.learned))
            run = _advanced(start, time.monotonic() - began, run.updates + 1 - start.updates)
            if checkpoints.due or run.learned == 1:
                _check_finite(learner, losses)
                writing = time.process_time()
                write_checkpoint(folder.checkpoint, run, learner)
                folder.marker.unlink(missing_ok=True)
                writing = time.process_time() - writing
                checkpoints.wait(max(_CHECKPOINT_PERIOD, writing / _CHECKPOINT_SHARE))
            if validations.due or run.learned == 1:
                _check_finite(learner, losses)
                metrics = validate(learner.export())
                for metric in metrics:
                    curves.add_scalar(metric.tag, metric.value, run.updates)
                expected = run.time_budget or 4 * run.seconds
                validations.wait(max(expected / _VALIDATIONS, _MIN_VALIDATION_PERIOD))
            if reports.due or run.learned == 1:
                for name, loss in losses.items():
                    curves.add_scalar(f"loss/{name}", loss.item(), run.updates)
                total = run.time_budget or _estimated_seconds(start, run)
                report(Progress("training", run.seconds, total, run.updates, metrics))
                reports.wait(_REPORT_PERIOD)
    processes.broadcast(run.learned)
    return run, metrics


def follow(learner: Learner) -> None:
    """In each torchrun process but the first, make every update that `train` makes."""
    while (progress := processes.broadcast()) < 1:
        _update(learner, progress)


def _update(learner: Learner, progress: float) -> Losses:
    try:
        return learner.update(progress)
    except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
        # A decomposition is the first to notice a NaN.
        raise InputError(f"training diverged: {_REMEDY}") from None


def _advanced(run: Run, seconds: float, updates: int) -> Run:
    """The run after more `seconds` and `updates`. Its schedule ends with its budget."""
    if total := run.time_budget:  # even if set-up took all the time, the whole schedule is run
        used = seconds / max(
            (1 - EVALUATION_SHARE) * total - run.seconds, 0.3 * total * (1 - run.learned)
        )
    else:
        used = updates / max((run.planned_updates or 0) - run.updates, 1)
    learned = 1 - (1 - run.learned) * max(1 - used, 0.0)
    return run.model_copy(
        update={
            "seconds": run.seconds + seconds,
            "learned": learned,
            "updates": run.updates + updates,
        }
    )


def _estimated_seconds(start: Run, run: Run) -> float | None:
    """The wall time of a run with a budget of updates, at their rate since `start`."""
    if run.updates - start.updates < _TIMED_UPDATES:
        return None
    rate = (run.learned - start.learned) / (run.seconds - start.seconds)
    return run.seconds + (1 - run.learned) / rate


def _check_finite(learner: Learner, losses: Losses) -> None:
    if not all(np.isfinite(weight).all() for weight in learner.export().values()):
        values = ", ".join(f"{name} {loss.item():.3g}" for name, loss in losses.items())
        raise InputError(f"training diverged (losses: {values}): {_REMEDY}")


class _Timer:
    """A timer that is due at once, and then whenever a wait is over."""

    def __init__(self) -> None:
        self._end = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._end

    def wait(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
