"""The working files of a run, in `run/` inside the model folder, and the lock on them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from zs_robot.errors import InputError
from zs_robot.fb.job import Job
from zs_robot.fb.model_folder import AGENT_CONTENTS, CONTENTS, DEMO_FILES, MANIFEST
from zs_robot.storage import committed, exclusive


@dataclass(frozen=True)
class RunFolder:
    """A model folder in training. Its run is unfinished while a checkpoint or `marker` exists."""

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
    def marker(self) -> Path:
        """An empty file, there from the start of a run that overwrites until its first checkpoint.

        While it exists, any model or checkpoint in the folder is that of the run before.
        """
        return self.out / "run" / "overwriting"

    @property
    def has_model(self) -> bool:
        """Whether a model is there, be it of this run or of the one before."""
        return (committed(self.out) / MANIFEST).exists()

    @property
    def finished(self) -> bool:
        """Whether a model is there, and no run to replace it has begun."""
        return self.has_model and not (self.checkpoint.exists() or self.marker.exists())

    def resumes(self, job: Job) -> bool:
        """Whether `job` goes on from a checkpoint."""
        return job.resume and self.checkpoint.exists() and not self.marker.exists()

    @contextmanager
    def marking(self, job: Job) -> Iterator[None]:
        """Set the marker if `job` overwrites a run. A refused job leaves a checkpoint resumable."""
        occupied = self.has_model or self.checkpoint.exists()
        marks = job.overwrite and occupied and not (self.resumes(job) or self.marker.exists())
        if marks:
            self.marker.parent.mkdir(exist_ok=True)
            self.marker.touch()
        try:
            yield
        except InputError:
            if marks and self.checkpoint.exists():
                self.marker.unlink(missing_ok=True)
            raise

    @contextmanager
    def claim(self, job: Job) -> Iterator[None]:
        """Hold the folder for `job`, unless that would lose something or another job has it."""
        self._check(job)
        self.checkpoint.parent.mkdir(parents=True, exist_ok=True)
        with exclusive(self.out / "run" / "lock", self.out), self.marking(job):
            yield

    def _check(self, job: Job) -> None:
        if job.overwrite or self.resumes(job):
            return
        if self.marker.exists() and (self.has_model or self.checkpoint.exists()):
            raise InputError(
                f"the run that was to replace {self.out} has written no checkpoint: pass overwrite "
                f"to start it again, or delete {self.marker} to keep the run before it"
            )
        if self.checkpoint.exists():
            raise InputError(f"{self.out} holds an unfinished run: pass resume, or overwrite")
        if self.finished:
            raise InputError(f"{self.out} holds a finished model: pass overwrite to replace it")
        for name in (*CONTENTS, *AGENT_CONTENTS, *DEMO_FILES):
            if (self.out / name).exists():
                raise InputError(f"{self.out / name} exists: pass overwrite to replace it")
