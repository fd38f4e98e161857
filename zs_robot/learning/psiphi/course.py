"""ΨΦ-learning as a job of the one training loop."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from zs_robot.errors import InputError
from zs_robot.learning import processes
from zs_robot.learning.checkpoint import Checkpoint, Run
from zs_robot.learning.job import Job, Report
from zs_robot.learning.learner import Learner
from zs_robot.learning.psiphi.learner import PsiPhi
from zs_robot.learning.psiphi.playground import Playground
from zs_robot.learning.psiphi.practice import Practice

METHOD = "psiphi"


class PsiPhiCourse:
    """A `Course`. The manifest's scores hold the ego's `returns`, if it played."""

    def __init__(
        self, job: Job, playground: Playground, learner: Callable[..., Learner] = PsiPhi
    ) -> None:
        if processes.count() > 1:
            raise InputError("demonstrations are learned in one process: start it without torchrun")
        self._job, self._playground, self._learner = job, playground, learner

    def setup(self) -> dict[str, Any]:
        """The recipe, and a digest of the demonstrations."""
        states = (one["state"].tobytes() for episodes in self._playground.shown for one in episodes)
        return {
            "recipe": self._playground.recipe.model_dump(mode="json"),
            "demonstrations": hashlib.sha256(b"".join(states)).hexdigest(),
        }

    def recall(self, run: Run) -> None:
        """Go on, if both are the same."""
        if run.setup != self.setup():
            raise InputError(
                f"the run in {self._job.out} began with other demonstrations or settings"
            )

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Make the learner."""
        self.practice = Practice(self._playground, np.random.default_rng([run.seed, run.updates]))
        return self._learner(self.practice, device, checkpoint.weights if checkpoint else None)

    def goal_error(self, weights: Mapping[str, np.ndarray]) -> None:
        """There are no validation goals."""

    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> None:
        """Write the model folder."""
        own, returns = self.practice.own, self.practice.returns
        training |= {"transitions": int(np.count_nonzero(own["left"])) if len(own) else 0}
        scores = {"returns": returns} if returns else {}
        self._playground.save(self._job.out, learner.export(), own.export(), training, scores)
