"""The working files of a run, in `run/` inside the model folder, and who may write there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from zs_robot.errors import InputError
from zs_robot.learning.job import Job
from zs_robot.model.folder import AGENT_CONTENTS, CONTENTS, MANIFEST
from zs_robot.model.psiphi.lessons import LESSONS
from zs_robot.storage import exclusive


@dataclass(frozen=True)
class RunFolder:
    """A run is unfinished for as long as its checkpoint exists."""

    out: Path

    @property
    def checkpoint(self) -> Path:
        """The latest checkpoint."""
        return self.out / "run" / "checkpoint.safetensors"

    @property
    def dataset(self) -> Path:
        """The transitions, which `--data` can use again."""
        return self.out / "run" / "transitions.safetensors"

    @property
    def curves(self) -> Path:
        """TensorBoard's log directory."""
        return self.out / "run" / "curves"

    @property
    def finished(self) -> bool:
        """Whether a model is there, and no run to replace it has begun."""
        return (self.out / MANIFEST).exists() and not self.checkpoint.exists()

    @contextmanager
    def claim(self, job: Job) -> Iterator[None]:
        """Hold the folder for `job`, unless that would lose something or another job has it."""
        self._check(job)
        self.checkpoint.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(self.out / "run" / "lock", self.out):
            yield

    def _check(self, job: Job) -> None:
        if job.overwrite or (job.resume and self.checkpoint.exists()):
            return
        if self.checkpoint.exists():
            raise InputError(f"{self.out} holds an unfinished run: pass resume, or overwrite")
        if self.finished:
            raise InputError(f"{self.out} holds a finished model: pass overwrite to replace it")
        for name in (*CONTENTS, *AGENT_CONTENTS, LESSONS):
            if (self.out / name).exists():
                raise InputError(f"{self.out / name} exists: pass overwrite to replace it")
