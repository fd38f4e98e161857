"""What the pretraining job needs to know of its subject: a robot, or an environment."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
import torch

from zs_robot.fb.checkpoint import Checkpoint, Run
from zs_robot.fb.job import Report
from zs_robot.fb.learner import Learner
from zs_robot.fb.model_folder import Manifest


class TrainingSetup(Protocol):
    """The job calls these in order. `recall` is only for a run that goes on."""

    def setup(self) -> dict[str, Any]:
        """The subject and the `recipe`, as JSON, which a checkpoint keeps."""

    def recall(self, run: Run) -> None:
        """Take on a checkpoint's set-up, or refuse it if the job asks for another."""

    def confirm(self, manifest: Manifest) -> None:
        """Refuse a finished model that the job did not ask for. Called alone, to resume one."""

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Get the first data, or that of the checkpoint, and make the learner."""

    def goal_error(self, weights: Mapping[str, np.ndarray]) -> float | None:
        """A quick look at exported weights while training runs, in metres, if there is one."""

    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> float | None:
        """Score the model, telling `advance` of each episode, write it, and give its goal error."""
