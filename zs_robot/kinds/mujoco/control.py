"""The `control` part of a MuJoCo robot: joint states and an IMU in, joint targets out."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from zs_robot.control.pipeline import NO_POINTS, STALE_TICKS, FaultError, Pipeline, Progress
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.constraint import TiltConstraint
from zs_robot.kinds.mujoco.driver import Command, Odometry, State
from zs_robot.kinds.mujoco.navigator import Navigator
from zs_robot.kinds.mujoco.policy import ActorPolicy, Policy
from zs_robot.kinds.mujoco.safety import Phase, SafetyFilter
from zs_robot.kinds.mujoco.surroundings import Mount, Surroundings
from zs_robot.kinds.mujoco.tasks import STILL, Braking, EncodedTask, MujocoTaskEncoder, within_speed
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.scan import Scan
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Path, Velocity

_NEEDS_ASSISTANCE = "a goal or a path needs the mode `assisted` on this robot"
_POSTURES = {Phase.ACTIVE: "standing", Phase.DAMPED: "lying, damped"}


class MujocoPipeline(Pipeline):
    """Runs the actor on z_R until the task is cancelled, or its time limit or its goal ends it.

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
        self._policy = policy(self) if policy else ActorPolicy(robot, model.networks())
        self._braking, self._config = Braking(self.encoder), robot.description.safety
        self.safety = SafetyFilter(robot, self._policy, self._braking, settings)
        self._surroundings = Surroundings(robot) if robot.floating else None
        self._task: EncodedTask | None = None
        self._navigator: Navigator | None = None
        self._velocities, self._under_way = [0.0, 0.0, 0.0], False
        """The task's vx, vy and wz, and whether the robot has been allowed to travel for it."""
        self._obstruction = ""
        """What slows or holds the robot, for the status."""
        self._seconds_left, self._ending = math.inf, ""
        """The task's time limit, and the status's detail once that has ended it."""
        self._stamp, self._stamped_at, self._ticks_without_state = math.nan, 0.0, 0
        self._constraint: TiltConstraint | None = None
        self._max_speed, self._recheck_task = math.inf, False

    # Tasks

    @property
    def task_context(self) -> float:
        """The speed scale."""
        return self.settings.speed_scale

    @property
    def target(self) -> EncodedTask | None:
        """The current task."""
        return self._task

    def prepare(self, task: Any) -> EncodedTask:
        """Encode a task. Steering by rule is refused in the mode `policy`."""
        encoded: EncodedTask = super().prepare(task)
        if isinstance(encoded.source, Goal | Path) and self.settings.mode == "policy":
            raise InputError(_NEEDS_ASSISTANCE)
        return encoded

    def set_task(self, task: EncodedTask, restart: bool) -> bool:
        """Take a task and restart its time limit. A stream of velocities counts as one task."""
        last, source, limit = self._task, task.source, self._config.travel_time
        if why := self._conflict(task):
            raise InputError(why)
        task, navigator = self.encoder.slowed(task, self._max_speed), None
        if isinstance(source, Goal | Path):
            navigator = Navigator(source, self._require_surroundings("goal"))
            if self._navigator and not restart and navigator.same_as(self._navigator):
                return False
            task = dataclasses.replace(task, points=navigator.end[None])
        steered = navigator or self._navigator
        repeat = last and not steered and np.array_equal(task.task_vector, last.task_vector)
        stream = last is not None and _is_streamed(task) and _is_streamed(last)
        if navigator:
            self._seconds_left = math.inf
        elif _is_streamed(task):
            self._seconds_left = self._config.cmd_vel_timeout
            self._ending = f"no velocity command for {self._seconds_left:g} s"
        elif isinstance(source, Velocity) and source.duration and source.duration <= limit:
            self._seconds_left = source.duration
            self._ending = f"the velocity's {source.duration:g} s are over"
        else:
            self._seconds_left = limit if task.travels else math.inf
            self._ending = f"the travel time of {limit:g} s is over"
        self._navigator, self._under_way = navigator, self._under_way and bool(repeat or stream)
        self._take(task)
        return restart or not (repeat or stream)

    def move_task(self, task: Any) -> None:
        """Continue a goal or a path at the place to which its frame has moved."""
        if self._task and self._navigator and isinstance(task, Goal | Path):
            self._navigator.move(task)
            self._task = dataclasses.replace(self._task, points=self._navigator.end[None])

    def clear(self) -> None:
        """Drop the task. A legged robot brakes and stands."""
        self._task = self._navigator = None
        self._ending = self._obstruction = ""

    def set_constraint(self, conditions: tuple[Formula, ...]) -> None:
        """Take conditions on pitch and roll, which the next tick checks the task against."""
        self._constraint = TiltConstraint(self.robot, conditions) if conditions else None
        self._recheck_task = True

    def set_max_speed(self, speed: float) -> None:
        """Limit the planar speed that the next task asks of the gait, in m/s."""
        if speed < math.inf:
            self._require_surroundings("speed limit for one task")
        self._max_speed = speed

    def on_mode_change(self) -> None:
        """End a goal or a path in the mode `policy`."""
        if self._navigator and self.settings.mode == "policy":
            self._navigator.block(_NEEDS_ASSISTANCE)

    def predicted_path(self) -> np.ndarray:
        """The navigator's route."""
        return self._navigator.route if self._navigator else NO_POINTS

    def progress(self) -> Progress:
        """`running` until the task is dropped, and then `idle`, with the robot's posture."""
        phase, navigator = self.safety.phase, self._navigator
        if navigator and navigator.phase != "running":
            return Progress(navigator.phase, navigator.detail, navigator.error, navigator.angle)
        if self._task is not None:
            detail = phase.value if phase is Phase.STANDING_UP else self._obstruction
            if navigator:
                detail = detail or navigator.detail
                return Progress("running", detail, navigator.error, navigator.angle)
            detail = detail or self._task.note
            return Progress("running", detail, None, None, self._task.explained_variance)
        if phase is Phase.IDLE:
            return Progress("idle", self._ending or "no task")
        posture = _POSTURES.get(phase, phase.value)
        if phase is Phase.ACTIVE and not self._braking.standing:
            posture = Phase.STOPPING.value
        return Progress("idle", f"{posture}: {self._ending or 'no task'}")

    # Surroundings

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """The obstacles in force."""
        return self._surroundings.obstacles if self._surroundings else ()

    def set_obstacles(self, obstacles: tuple[Obstacle, ...]) -> None:
        """Replace the obstacles, which are in `odom`."""
        if obstacles or self._surroundings:
            self._require_surroundings("obstacles").set_obstacles(obstacles)

    def set_scan(self, scan: Scan, pose: np.ndarray | None, mount: Mount | None) -> None:
        """Take a scan. From the first one on, the robot travels only while they keep coming."""
        self._require_surroundings("scan").set_scan(scan, pose, mount)

    def set_odometry(self, odometry: Odometry) -> None:
        """Take the latest odometry."""
        self._require_surroundings("odometry").set_odometry(odometry, self.time)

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
        if self.safety.failure:
            raise self._failure()
        if self._surroundings:
            self._surroundings.update(self.time)
            jumped, self._surroundings.jumped = self._surroundings.jumped, False
            if jumped and self._travels and (self._navigator or self.obstacles):
                raise FaultError("the odometry has jumped")
        if self._task and (self.safety.phase is Phase.ACTIVE or _is_streamed(self._task)):
            if self._seconds_left < self.robot.period / 2:
                self._task = None
            self._seconds_left -= self.robot.period
        return problem

    def objection(self) -> str | None:
        """The broken constraint, if any. It is a fault if a task has broken it."""
        recheck, self._recheck_task = self._recheck_task, False
        if recheck and self._task and (why := self._conflict(self._task)):
            self.rejected = f"the task was dropped: {why}"
            self.clear()
        if not (self._constraint and (senses := self.safety.senses)):
            return None
        violation = self._constraint.violation(np.array(senses.up))
        if violation and self.started:
            raise FaultError(violation)
        return violation or None

    def act(self) -> Command | None:
        """The next command for the task, under the present speed scale."""
        task, speed_scale = self._task, self.settings.speed_scale
        assert task
        if task.speed_scale not in (speed_scale, None):
            task = self.encoder.encode(task, speed_scale)
            self._take(task := self.encoder.slowed(task, self._max_speed))
            if task.travels:  # a higher speed scale may have made it so
                self._seconds_left = min(self._seconds_left, self._config.travel_time)
        task_vector: np.ndarray | None = task.task_vector
        if self._surroundings and task.travels:
            task_vector = self._travel(task, self._surroundings)
        command = self.safety.command(task_vector)
        if self.safety.failure:
            raise self._failure()
        if task_vector is None and self._travels:
            self._wait(self._obstruction)
        elif self.safety.at_rest and task_vector is not None:
            self._wait("the states contradict each other, or the joints' ranges")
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
    def preparing(self) -> bool:
        """Whether the robot has yet to stand up for the task, or to be allowed to travel."""
        held = self._travels and not self._under_way
        return self._task is not None and (held or self.safety.phase is not Phase.ACTIVE)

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

    @property
    def _travels(self) -> bool:
        """Whether the task still asks the robot to leave its place."""
        ended = self._navigator and self._navigator.phase != "running"
        return bool(self._task and self._task.travels and not ended)

    def _conflict(self, task: EncodedTask) -> str:
        constraint = self._constraint
        return constraint.conflict(self.encoder.peak(task.task_vector)) if constraint else ""

    def _take(self, task: EncodedTask) -> None:
        self._task, self._obstruction = task, ""
        self._velocities = self.encoder.peak_velocities(task.task_vector)
        if isinstance(self._policy, ActorPolicy):
            self._policy.prepare(task.task_vector)

    def _travel(self, task: EncodedTask, surroundings: Surroundings) -> np.ndarray | None:
        """z_R for a task that travels, slowed for what is in the way. None stands still."""
        navigator, encoder = self._navigator, self.encoder
        lack = surroundings.lack(self.time, needs_pose=navigator is not None)
        if lack and self._under_way and self._travels:
            raise FaultError(lack)
        if lack:
            self._obstruction = lack
            return None
        self._under_way = True
        if navigator and self.safety.phase is Phase.ACTIVE:
            assert surroundings.pose is not None
            velocity = navigator(surroundings.pose, self.robot.period, self._obstruction)
            limited = encoder.limited(velocity, self.settings.speed_scale)
            self._velocities = within_speed(limited, self._max_speed)
            task_vector = encoder.velocity_vector(self._velocities)
            if task_vector is not task.task_vector:
                self._task = task = dataclasses.replace(task, task_vector=task_vector)
        vx, vy, wz = self._velocities
        speed, self._obstruction = surroundings.safe_speed(vx, vy, self.time)
        if not self._obstruction:
            return task.task_vector
        share = speed / math.hypot(vx, vy)
        return encoder.velocity_vector([share * vx, share * vy, wz if abs(wz) > STILL else 0.0])

    def _wait(self, reason: str) -> None:
        """Drop a task that has been unable to start for too long."""
        if self.count_wait():
            self.rejected = f"the task was dropped: {reason}"
            self.clear()

    def _require_surroundings(self, what: str) -> Surroundings:
        if self._surroundings is None:
            raise InputError(f"a robot with a fixed base takes no {what}")
        return self._surroundings

    def _failure(self) -> FaultError:
        """The safety filter's failure, which this clears."""
        reason, self.safety.failure = self.safety.failure, None
        return FaultError(reason)


def _is_streamed(task: EncodedTask) -> bool:
    return isinstance(task.source, Velocity) and task.source.duration is None


pipeline, task_encoder = MujocoPipeline, MujocoTaskEncoder
