"""The options of a pretraining job, and its progress reports."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import pydantic

from zs_robot.errors import InputError
from zs_robot.resources import share_directory
from zs_robot.schema import Schema

DEFAULT_MINUTES = 10.0
PSIPHI = "psiphi"
"""The method of a job that learns from demonstrations."""
ON_POLICY = "fb-ppo"
"""The method of a job that trains in an environment by the on-policy learner."""


class Job(Schema):
    """The options of `zs-robot pretrain`, and the parameters of `zs_pretrain`."""

    robot: str = pydantic.Field("ur5e", description="A shipped robot, or a robot's YAML file.")
    env: str | None = pydantic.Field(None, description="A Gymnasium ID, in place of a robot.")
    out: Path = pydantic.Field(description="The model folder to write.")
    minutes: float | None = pydantic.Field(
        None, gt=0, description="Wall time for the whole job: 10, or that of the run being resumed."
    )
    updates: int | None = pydantic.Field(None, gt=0, description="A budget in place of minutes.")
    method: str = pydantic.Field("fb", description="fb, fb-ppo, visr, …: see docs/methods.md.")
    recipe: Path | None = pydantic.Field(None, description="A YAML file of training settings.")
    device: str = pydantic.Field("auto", description="auto, cpu, cuda or cuda:N.")
    simulator: Literal["auto", "mujoco", "warp"] = pydantic.Field(
        "auto", description="mujoco or warp. auto is warp on a GPU, where it is installed and fits."
    )
    seed: int = pydantic.Field(0, ge=0, lt=2**63, description="Seeds the data and the weights.")
    data: tuple[Path, ...] = pydantic.Field(
        (), description="Datasets, earlier runs or rosbag2 recordings to use instead of simulating."
    )
    state_topic: str | None = pydantic.Field(
        None, description="The recordings' topic of joint states or odometry."
    )
    command_topic: str | None = pydantic.Field(
        None, description="The recordings' topic of commands."
    )
    mix: bool = pydantic.Field(False, description="Simulate too, and learn from both.")
    resume: bool = pydantic.Field(False, description="Go on from the last checkpoint in `out`.")
    overwrite: bool = pydantic.Field(False, description="Replace the model or run in `out`.")

    @pydantic.field_validator("data", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str | Path) else value or ()

    @pydantic.model_validator(mode="after")
    def _one_of_each(self) -> "Job":
        if self.minutes and self.updates:
            raise ValueError("give minutes or updates, not both")
        if self.env and self.robot != Job.model_fields["robot"].default:
            raise ValueError("give a robot or an env, not both")
        return self

    def require_method(self, stored: object) -> None:
        """Refuse to resume a run of the method `stored` if this job asks for another."""
        unspecified = self.method == "fb" and stored not in (PSIPHI, ON_POLICY)
        if self.method != stored and not unspecified:
            raise InputError(f"the run in {self.out} began with the method '{stored}'")


def shipped_recipe(kind: str) -> Path:
    """The path of the default recipe for a kind of robot."""
    return share_directory() / "config" / "training" / f"{kind}.yaml"


class Metric(NamedTuple):
    """A measure of the model on validation tasks, taken while it trains."""

    key: str
    """The key on the progress topic, such as `goal_error_m`."""
    tag: str
    """The name of its curve in TensorBoard."""
    value: float
    text: str
    """The name and value for the progress line, such as "goal error 1.20 cm"."""


@dataclass(frozen=True)
class Progress:
    """A progress report of a job."""

    stage: str
    """reading, collecting, training, evaluating or finished."""
    seconds: float
    total_seconds: float | None
    """The wall time of the whole job, or None while that cannot be estimated."""
    updates: int = 0
    metrics: tuple[Metric, ...] = ()
    news: str = ""
    """A message to show once, such as what a recording covers."""

    @property
    def seconds_left(self) -> float | None:
        """The time until the job should end, if that is known."""
        if self.stage == "finished":
            return 0.0
        return self.total_seconds and max(0.0, self.total_seconds - self.seconds)

    def describe(self) -> str:
        """The progress line: the stage, the time left and the metrics."""
        parts = [self.stage]
        if self.seconds_left is not None:
            parts.append("{}:{:02d} left".format(*divmod(round(self.seconds_left), 60)))
        return ", ".join([*parts, *(metric.text for metric in self.metrics)])


Report = Callable[[Progress], None]
