"""The training loop: updates against the clock, with curves and checkpoints."""

import time
from collections.abc import Callable

import numpy as np
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from zs_robot.errors import InputError
from zs_robot.learning import processes
from zs_robot.learning.checkpoint import Run, write_checkpoint
from zs_robot.learning.job import Progress
from zs_robot.learning.learner import Learner
from zs_robot.learning.probe import median_goal_error
from zs_robot.learning.run_folder import RunFolder
from zs_robot.model.folder import Model

EVALUATION_SHARE = 0.05
"""Of the wall time, kept for the scores at the end."""
_REPORT_PERIOD, _CHECKPOINT_PERIOD = 0.5, 5.0  # s
_PROBES = 40
_MIN_PROBE_PERIOD = 5.0  # s


def train(learner: Learner, run: Run, folder: RunFolder, report: Callable[[Progress], None]) -> Run:
    """Update `learner` until the run's time is spent, and return the run as it then stands."""
    total, began = 60 * run.minutes, time.monotonic()
    if run.learned < 1:  # on a GPU the first update compiles, and that is part of the set-up
        learner.update(processes.agreed(run.learned))
    run = run.model_copy(update={"seconds": run.seconds + time.monotonic() - began})
    before, began = run, time.monotonic()
    # Even if slow set-up took all the time, the whole schedule is gone through.
    duration = max((1 - EVALUATION_SHARE) * total - run.seconds, 0.3 * total * (1 - run.learned))
    reports, checkpoints = _Every(_REPORT_PERIOD), _Every(_CHECKPOINT_PERIOD)
    probes = _Every(max(total / _PROBES, _MIN_PROBE_PERIOD))
    goal_error = None
    with SummaryWriter(str(folder.curves), purge_step=run.updates, flush_secs=5) as curves:
        while run.learned < 1:
            losses = learner.update(processes.agreed(run.learned))
            spent = time.monotonic() - began
            learned = before.learned + (1 - before.learned) * spent / duration
            run = run.model_copy(
                update={
                    "seconds": before.seconds + spent,
                    "learned": min(learned, 1.0),
                    "updates": run.updates + 1,
                }
            )
            if checkpoints.due() or run.learned == 1:
                _check_finite(learner, losses)
                write_checkpoint(folder.checkpoint, run, learner)
            if probes.due() or run.learned == 1:
                _check_finite(learner, losses)
                model = Model(run.robot, run.recipe.architecture, learner.export())
                goal_error = median_goal_error(model)
                curves.add_scalar("goal/median_error_m", goal_error, run.updates)
            if reports.due() or run.learned == 1:
                for name, loss in losses.items():
                    curves.add_scalar(f"loss/{name}", loss.item(), run.updates)
                report(Progress("training", run.seconds, total, run.updates, goal_error))
    processes.agreed(run.learned)
    return run


def follow(learner: Learner) -> None:
    """In another of torchrun's processes, make each update that `train` makes."""
    while (progress := processes.agreed()) < 1:
        learner.update(progress)


def _check_finite(learner: Learner, losses: dict[str, Tensor]) -> None:
    if not all(np.isfinite(weight).all() for weight in learner.export().values()):
        values = ", ".join(f"{name} {loss.item():.3g}" for name, loss in losses.items())
        raise InputError(f"training diverged (losses: {values}): lower the recipe's learning rates")


class _Every:
    """Is due at once, and then each time that `period` seconds have passed."""

    def __init__(self, period: float) -> None:
        self._period, self._next = period, 0.0

    def due(self) -> bool:
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + self._period
        return True
