"""ΨΦ-learning as a job of the common training loop."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from zs_robot.errors import InputError
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint, Run
from zs_robot.fb.job import Job, Report
from zs_robot.fb.learner import Learner
from zs_robot.fb.model_folder import Manifest, Model
from zs_robot.fb.run_folder import RunFolder
from zs_robot.fb.setup import TrainingSetup
from zs_robot.imitation.apprentice import Apprentice
from zs_robot.imitation.learning.learner import PsiPhi
from zs_robot.imitation.learning.recipe import UPDATES
from zs_robot.imitation.learning.replay import ReplayBuffers, TrainingEnv, digest

_DIFFERENCES = {
    "robot": "another robot or environment",
    "environment": "another robot or environment",
    "spaces": "another environment",
    "model": "another model",
    "input": "other demonstrations",
    "recipe": "other demonstrations or settings",
    "demonstrations": "other demonstrations or settings",
}


def with_resumed_seed(job: Job) -> Job:
    """`job` with the seed of the run that it resumes. Build the `TrainingEnv` from that seed."""
    folder = RunFolder(job.out)
    if not folder.resumes(job):
        return job
    return job.model_copy(update={"seed": Checkpoint(folder.checkpoint).run.seed})


class PsiPhiSetup(TrainingSetup):
    """The `TrainingSetup` of ΨΦ-learning. The ego's `returns` go into the manifest's scores."""

    default_updates = UPDATES

    def __init__(
        self, job: Job, training_env: TrainingEnv, learner: Callable[..., Learner] = PsiPhi
    ) -> None:
        if processes.count() > 1:
            raise InputError("demonstrations are learned in one process: start it without torchrun")
        self._job, self._training_env, self._learner = job, training_env, learner

    def settings(self) -> dict[str, Any]:
        """The identity of the run: its source, its recipe and a digest of the demonstrations."""
        states = (one["state"] for episodes in self._training_env.demos for one in episodes)
        return self._requested() | {"demonstrations": digest(states)}

    def resume(self, run: Run) -> None:
        """Refuse a checkpoint that began with other settings."""
        self._require_same(run.setup, self.settings())

    def check_finished(self, manifest: Manifest) -> None:
        """Refuse a finished model that is damaged, or whose last run had other settings."""
        training = manifest.training.get("taught", [manifest.training])[-1]
        self._job.require_method(training.get("method"))
        subject = {"robot": manifest.robot, "environment": manifest.environment}
        self._require_same(subject | training, self._requested())
        (Apprentice if manifest.environment else Model).load(self._job.out)

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Make the learner."""
        self.buffers = ReplayBuffers(
            self._training_env, np.random.default_rng([run.seed, run.updates])
        )
        return self._learner(self.buffers, device, checkpoint.weights if checkpoint else None)

    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> None:
        """Write the model folder."""
        own, returns = self.buffers.own, self.buffers.returns
        training |= {"transitions": int(np.count_nonzero(own["left"])) if len(own) else 0}
        training |= self._training_env.source
        scores = {"returns": returns} if returns else {}
        self._training_env.save(self._job.out, learner.export(), own.export(), training, scores)

    def _requested(self) -> dict[str, Any]:
        return self._training_env.source | {
            "recipe": self._training_env.recipe.model_dump(mode="json")
        }

    def _require_same(self, stored: Mapping[str, Any], requested: Mapping[str, Any]) -> None:
        """Refuse a run that differs in a key of `requested`. Older files lack some keys."""
        for key, what in _DIFFERENCES.items():
            if key in requested and stored.get(key, requested[key]) != requested[key]:
                raise InputError(f"the run in {self._job.out} began with {what}")
