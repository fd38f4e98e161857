"""The `control` part of a MuJoCo robot: joint states and an IMU in, joint targets out."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from zs_robot.control.pipeline import STALE_TICKS, FaultError, Pipeline, Progress
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.driver import Command, State
from zs_robot.kinds.mujoco.policy import ActorPolicy, Policy
from zs_robot.kinds.mujoco.safety import Phase, SafetyFilter
from zs_robot.kinds.mujoco.tasks import Braking, EncodedTask, MujocoTaskEncoder
from zs_robot.tasks.types import Velocity

_POSTURES = {Phase.ACTIVE: "standing", Phase.DAMPED: "lying, damped"}


class MujocoPipeline(Pipeline):
    """Runs the actor on z_R until the task is cancelled, or its time limit ends it.

    Times are counted in ticks, so the states' stamps may come from any clock.
    """

    encoder: MujocoTaskEncoder

    def __init__(
        self,
        model: Model,
        settings: Settings,
        policy: Callable[["MujocoPipeline"], Policy] | None = None,
    ) -> None:
        super().__init__(model, settings, MujocoTaskEncoder(model))
        self.robot = robot = self.encoder.robot
        if settings.rate != robot.description.rate:
            raise InputError(
                f"the model of '{robot.description.name}' runs only at the rate that it was "
                f"trained for, {robot.description.rate:g} Hz, and not at {settings.rate:g} Hz"
            )
        if settings.device == "cuda":
            raise InputError("this robot's actor is too small for a GPU: use device cpu or auto")
        actor = policy(self) if policy else ActorPolicy(robot, model.networks())
        self._braking, self._config = Braking(self.encoder), robot.description.safety
        self.safety = SafetyFilter(robot, actor, self._braking, settings)
        self._task: EncodedTask | None = None
        self._seconds_left, self._ending = math.inf, ""
        """The task's time limit, and the status's detail once that has ended it."""
        self._stamp, self._stamped_at, self._ticks_without_state = math.nan, 0.0, 0

    # Tasks

    @property
    def task_context(self) -> float:
        """The speed scale."""
        return self.settings.speed_scale

    @property
    def target(self) -> EncodedTask | None:
        """The current task."""
        return self._task

    def set_task(self, task: EncodedTask, restart: bool) -> bool:
        """Take a task and restart its time limit. A stream of velocities counts as one task."""
        last, source, limit = self._task, task.source, self._config.travel_time
        repeat = last is not None and np.array_equal(task.task_vector, last.task_vector)
        stream = last is not None and _is_streamed(task) and _is_streamed(last)
        if _is_streamed(task):
            self._seconds_left = self._config.cmd_vel_timeout
            self._ending = f"no velocity command for {self._seconds_left:g} s"
        elif isinstance(source, Velocity) and source.duration and source.duration <= limit:
            self._seconds_left = source.duration
            self._ending = f"the velocity's {source.duration:g} s are over"
        else:
            self._seconds_left = limit if task.travels else math.inf
            self._ending = f"the travel time of {limit:g} s is over"
        self._task = task
        return restart or not (repeat or stream)

    def clear(self) -> None:
        """Drop the task. A legged robot brakes and stands."""
        self._task, self._ending = None, ""

    def progress(self) -> Progress:
        """`running` until the task is dropped, and then `idle`, with the robot's posture."""
        phase = self.safety.phase
        if self._task is not None:
            detail = "" if phase is Phase.ACTIVE else Phase.STANDING_UP.value
            detail = detail if self.robot.floating else ""
            return Progress("running", detail, None, None, self._task.explained_variance)
        if phase is Phase.IDLE:
            return Progress("idle", self._ending or "no task")
        posture = _POSTURES.get(phase, phase.value)
        if phase is Phase.ACTIVE and not self._braking.standing:
            posture = Phase.STOPPING.value
        return Progress("idle", f"{posture}: {self._ending or 'no task'}")

    # The tick

    def read(self, state: Any) -> State:
        """The state, if it is a `State`."""
        if not isinstance(state, State):
            raise InputError(f"this robot's state is a State, not a {type(state).__name__}")
        return state

    def observe(self, state: State | None) -> str:
        """Check the state, whose age is the time since its stamp last changed."""
        self._ticks_without_state = 0 if state else self._ticks_without_state + 1
        if state and state.stamp != self._stamp:
            self._stamp, self._stamped_at = state.stamp, self.time
        problem = self.safety.observe(self._stamp + self.time - self._stamped_at, state)
        self._raise_failure()
        if self._task and (_is_streamed(self._task) or self.safety.phase is Phase.ACTIVE):
            if self._seconds_left < self.robot.period / 2:
                self._task = None
            self._seconds_left -= self.robot.period
        return problem

    def act(self) -> Command | None:
        """The next command for the task, under the present speed scale."""
        self._task = self.encoder.encode(self._task, self.settings.speed_scale)
        if self._task.travels:  # a higher speed scale may have made it so
            self._seconds_left = min(self._seconds_left, self._config.travel_time)
        command = self.safety.command(self._task.task_vector)
        self._raise_failure()
        if self.safety.at_rest and self.count_wait():
            self.rejected = "the task was dropped: the states contradict each other, or the ranges"
            self.clear()
        return command

    def stop(self) -> Command | None:
        """The next command without a task. A robot whose state is lost is damped."""
        if self._ticks_without_state >= STALE_TICKS:
            self.safety.let_go()
        return self.safety.command(None)

    @property
    def started(self) -> bool:
        """Whether the robot is up, or getting up, for a task."""
        return self._task is not None and self.moving

    @property
    def moving(self) -> bool:
        """Whether the robot needs ticks: a legged one does even to stand."""
        return not self.safety.at_rest

    def park(self) -> None:
        """Come to a stand, lie down, and damp."""
        self.safety.park()

    @property
    def parking(self) -> bool:
        """Whether the robot has yet to lie down."""
        return self.safety.parking

    def release(self) -> list[Command]:
        """Damping, since no robot balances without states. One without legs keeps its targets."""
        self.safety.let_go()
        return [command] if (command := self.safety.command(None)) else []

    def _raise_failure(self) -> None:
        if failure := self.safety.failure:
            self.safety.failure = None
            raise FaultError(failure)


def _is_streamed(task: EncodedTask) -> bool:
    return isinstance(task.source, Velocity) and task.source.duration is None


pipeline, task_encoder = MujocoPipeline, MujocoTaskEncoder
