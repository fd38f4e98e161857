"""The `control` part of a tabletop robot: joint positions and the object's pose in, targets out."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from zs_robot.control.constraint import WAY_OUT
from zs_robot.control.pipeline import Pipeline, Progress, Target
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.tabletop.constraint import split, violation
from zs_robot.kinds.tabletop.feasibility import Feasibility
from zs_robot.kinds.tabletop.manipulator import Manipulator, ToolPolicy
from zs_robot.kinds.tabletop.messages import Command, ObjectPose, State
from zs_robot.kinds.tabletop.policy import ActorPolicy
from zs_robot.kinds.tabletop.progress import TOLERANCE, loss_of
from zs_robot.kinds.tabletop.rig import Rig
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.route import Route
from zs_robot.kinds.tabletop.servo import Hand
from zs_robot.kinds.tabletop.tasks import Context, ObjectTask, TabletopTaskEncoder
from zs_robot.kinds.tabletop.tool_pipeline import ToolPipeline
from zs_robot.reaching.control.goal_stream import MAX_GAP, GoalStream, RepeatCounter
from zs_robot.reaching.tasks.objective import Objective
from zs_robot.robots.obstacles import Obstacle
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Path
from zs_robot.values import as_numbers

PolicyFactory = Callable[["TabletopPipeline"], ToolPolicy]


class _Request(NamedTuple):
    """A task about the object that is prepared, and not yet accepted."""

    task: ObjectTask
    streamed: bool
    """Whether it continues a stream of repeats."""


class TabletopPipeline(Pipeline):
    """Runs tasks about the object itself, and hands those for the tool to an arm's pipeline."""

    state_name = "joint state"
    encoder: TabletopTaskEncoder

    def __init__(
        self, model: Model, settings: Settings, policy: PolicyFactory | None = None
    ) -> None:
        super().__init__(model, settings, TabletopTaskEncoder(model))
        self.robot = model.robot_as(TabletopRobot)
        self._rig = Rig.of(self.robot, settings)
        self._arm, actor = ToolPipeline(self._rig), ActorPolicy(model)
        self._feasibility = Feasibility(self._rig, self._arm.standing_obstacles)
        self._route: Route | None = None
        self._make_policy = (lambda: policy(self)) if policy else (lambda: actor)
        self._task: ObjectTask | None = None
        self._run: Manipulator | None = None
        """The object's task, from its first tick of motion."""
        self._stream, self._repeats = GoalStream(np.ones(3)), RepeatCounter()
        self._joints: np.ndarray | None = None
        self._hand: Hand | None = None
        self._max_speed, self._preparation = math.inf, ""
        self._interrupted = self._recheck_pose = self._recheck_task = False

    @property
    def object(self) -> np.ndarray | None:
        """(4,) the estimate of the object's x, y, z and yaw."""
        return self._rig.estimator.pose

    @property
    def held(self) -> bool:
        """Whether the object is between the fingers."""
        return self._rig.estimator.held

    # Tasks

    @property
    def target(self) -> Target | None:
        """The task about the object, or else the tool's setpoint."""
        return self._task or self._arm.target

    @property
    def task_context(self) -> Context:
        """The object's pose, the constraint on it, and the obstacles."""
        constraint, obstacles = self._rig.guard.constraint, self._arm.standing_obstacles()
        return Context(self.object, constraint.conditions if constraint else (), obstacles)

    def prepare(self, task: Any) -> Any:
        """Encode a task, and count it among the repeats even if it is then refused."""
        if isinstance(task, Goal | Path | Objective):
            return self._arm.prepare(task)
        encoded = super().prepare(task)
        return _Request(
            encoded, self._repeats.is_stream(encoded.goal or encoded, TOLERANCE[0], self.time)
        )

    def set_task(self, task: Any, restart: bool) -> bool:
        """Start a new task, follow a drifting goal, or ignore a repeat."""
        if broken := self._violation():
            raise InputError(f"no task is taken now: {broken}")
        if not isinstance(task, _Request):
            if refusal := self._feasibility.tool_refusal(task.objective, self._hand):
                raise InputError(refusal)
            if new := self._arm.set_task(task, restart):
                self._drop_object_task()
            self._take_arm_refusal()
            return new
        task, streamed = task
        if task.reward and self._feasibility.refusal(task):  # it was encoded for other conditions
            task = self.encoder.encode_reward(task.reward, self.task_context)
        if refusal := self._feasibility.refusal(task):
            raise InputError(refusal)
        if self._task is None and streamed and self._interrupted and not restart:
            self.rejected = f"this repeats a task that was dropped: pause it for {MAX_GAP:g} s"
            return False
        change = "new" if restart else self._classify(task)
        if change == "new":
            self.clear()
            self._repeats.restart()
        if change != "same":
            self._task, self._interrupted = task, False
            if self._run:
                self._run.progress.restart()
        if task.goal:
            self._stream.record(task.goal, self.time)
        return change == "new"

    def move_task(self, task: Any) -> None:
        """Continue the current task at the place to which its frame has moved."""
        if self._task is None:
            self._arm.move_task(task)
        elif isinstance(moved := self.encoder.encode(task, self.task_context), ObjectTask):
            self._task = moved

    def clear(self) -> None:
        """Drop the task."""
        self._drop_object_task()
        self._arm.clear()

    def progress(self) -> Progress:
        """The task's phase, and the object's distance from its best pose."""
        task, run = self._task, self._run
        if task is None:
            return self._arm.progress()
        distance = angle = None
        if self.object is not None:
            *offset, turn = task.error(self.object).tolist()
            distance, angle = math.hypot(*offset), abs(turn) if task.asked[3] else None
        phase = run.progress.phase if run else "running"
        detail = (run.progress.detail or run.activity) if run else self._preparation
        return Progress(phase, detail, distance, angle, task.explained_variance)

    # Limits and surroundings

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """The obstacles in force."""
        return self._arm.obstacles

    def set_obstacles(self, obstacles: tuple[Obstacle, ...]) -> None:
        """Replace the obstacles."""
        self._recheck_pose |= obstacles != self.obstacles
        self._arm.set_obstacles(obstacles)

    def set_constraint(self, conditions: tuple[Formula, ...]) -> None:
        """Replace the constraint. Each of its clauses is about the arm, or about the object."""
        of_arm, of_object = split(self.robot, conditions)
        self._arm.set_constraint(of_arm)
        self._rig.guard.constraint, self._recheck_task = of_object, True

    def set_max_speed(self, speed: float) -> None:
        """Replace the task's own limit on the tool's speed, in m/s."""
        self._max_speed = speed
        self._arm.set_max_speed(speed)

    def on_mode_change(self) -> None:
        """Continue in the new mode."""
        self._arm.on_mode_change()

    # The tick

    def read(self, state: State) -> tuple[np.ndarray, float, ObjectPose | None]:
        """The arm's joints, the gripper's joint, and the object's pose."""
        if not isinstance(state, State):
            raise InputError(
                f"a tabletop robot's state is a TabletopState, not a {type(state).__name__}"
            )
        if not isinstance(state.object_pose, ObjectPose | None):
            raise InputError("a state's object_pose must be an ObjectPose, or None")
        positions, names = state.joints, self.robot.joints
        if isinstance(positions, Mapping):
            if missing := [name for name in names if name not in positions]:
                raise InputError(f"the state lacks the joints {', '.join(missing)}")
            positions = [positions[name] for name in names]
        joints = as_numbers(positions, "a state")
        if joints.shape != (len(names),):
            raise InputError(f"a state needs the {len(names)} positions of {', '.join(names)}")
        return self._arm.read(joints[:-1]), float(joints[-1]), state.object_pose

    def observe(self, state: tuple[np.ndarray, float, ObjectPose | None] | None) -> str:
        """Update the estimate of the object, and return what keeps the task from going on."""
        rig, self._arm.time = self._rig, self.time
        joints = None if state is None else state[0] + 0 * state[1]  # not finite if either is not
        problem = self._arm.observe(joints)
        self._joints = None if problem else joints
        if state is None or self._joints is None:
            return problem
        rig.guard.has_ceiling = self._task is not None
        working = self._task is not None and (self._run is None or self._run.working)
        self._hand = rig.observe(self.time, self._joints, *state[1:], working)
        if self._task:
            return self._pose_problem()
        return rig.estimator.problem if self._arm.started else ""

    def objection(self) -> str | None:
        """The reason why no motion may start. A task that is under way is blocked by it."""
        assert self._joints is not None
        safety, run = self._rig.safety, self._run
        recheck, self._recheck_pose = self._recheck_pose, False
        broken = self._violation()
        if self._task is None:
            return self._arm.objection() or self._arm.block(broken)
        if self._recheck_task and (conflict := self._feasibility.conflict(self._task)):
            self._block(conflict)
        self._recheck_task = False
        running = run and run.progress.phase == "running" and not run.progress.arrived
        if running and (obstruction := self._feasibility.review(self._task, self.time)):
            self._block(obstruction)
        if recheck and (pair := safety.check_obstacles(self._joints)):
            self._block(f"stopped for an obstacle that appeared too near to avoid ({pair})")
        if run and not (run.progress.ended or recheck or broken):
            return None
        objection = safety.objection(self._joints) or broken
        if objection:
            self._block(f"stopped where it may not go on: {objection}")
        return objection or None

    def act(self) -> Command | None:
        """The next targets. A task starts once the arm stands still, outside every obstacle."""
        rig, joints, hand, task = self._rig, self._joints, self._hand, self._task
        assert joints is not None
        assert hand
        if task is None:
            targets = self._arm.step(joints, hand)
            self._take_arm_refusal()
            return self._command(targets)
        if self._run is None:
            if not rig.safety.ready(joints):
                self._preparation = "waiting for the joint state to be steady"
                if self.count_wait():
                    self._block("the arm does not stand still, or its joint state jumps")
                return self.stop()
            if rig.safety.must_back_out(joints):
                self._preparation = "backing out of an obstacle"
                return self._command(self._arm.for_driver(rig.safety.back_out(joints)))
            try:
                self.move_task(task)  # which encodes it again, if the object had not been seen
            except InputError as error:
                self._block(str(error))
                return self.stop()
            self._run, task = self._new_run(), self._task or task
        if self._run.progress.ended:
            return self.stop()
        rig.safety.max_speed = self._max_speed
        targets = self._run.step(task, joints, hand, self.time, self._arm.evasion(joints))
        return self._command(self._arm.for_driver(targets))

    def stop(self) -> Command | None:
        """The next targets on the way to rest. The gripper keeps the target that it has."""
        self._rig.servo.reset()
        return self._command(self._arm.stop())

    def release(self) -> list[Command]:
        """All the targets from here to rest."""
        commands = [Command(targets, self._rig.grip.target) for targets in self._arm.release()]
        self._rig.grip.width = None
        return commands

    @property
    def started(self) -> bool:
        """Whether the task has begun to drive the robot."""
        return self._run is not None or self._arm.started

    @property
    def moving(self) -> bool:
        """Whether the commands still move the robot."""
        return self._arm.moving

    # Helpers

    def _command(self, targets: np.ndarray | None) -> Command | None:
        if targets is None:  # someone else may command the gripper from here on
            self._rig.grip.width = None
            return None
        return Command(targets, self._rig.grip.target)

    def _pose_problem(self) -> str:
        """Why the object's pose cannot be used. A lost object ends the task instead."""
        estimator, progress = self._rig.estimator, self._run and self._run.progress
        if progress and progress.ended:
            return ""
        if estimator.problem or estimator.sample is None:
            return estimator.problem or "no object pose yet"
        age = self.time - estimator.known_at
        stale = age > self.robot.description.timeouts.object_pose
        if loss := loss_of(self.robot, estimator, stale):
            self._block(loss)
        elif stale and progress and progress.phase == "reached":
            progress.end("reached", "")  # so that no pose, much later, starts the arm again
        elif stale:
            return f"the object's pose is stale: it is {age:.1f} s old"
        return ""

    def _violation(self) -> str:
        """Text that names a clause of the constraint that is broken now, and the way out."""
        broken = "" if self._joints is None else self._rig.safety.violation(self._joints)
        broken = broken or violation(self._rig.guard.constraint, self.object)
        return broken and f"{broken}: {WAY_OUT}"

    def _new_run(self) -> Manipulator:
        self._rig.safety.allow_close_work(False)  # the last goal for the tool may have allowed it
        return Manipulator(self._rig, self._make_policy, self._route_of)

    def _route_of(self, task: ObjectTask) -> Route:
        route, space = self._route, self._feasibility.space
        if route is None or route.task is not task or route.space is not space:
            route = self._route = Route(self.robot, self.encoder.inference, space, task)
        return route

    def _classify(self, task: ObjectTask) -> str:
        """Whether a task is the same as the present one, a drifting goal, or new."""
        current, run = self._task, self._run
        if current and current.goal and task.goal:
            blocked = run is not None and run.progress.phase == "blocked"
            return self._stream.classify(task.goal, current.goal, TOLERANCE, self.time, blocked)
        return "same" if current and task.same_as(current) else "new"

    def _block(self, reason: str) -> None:
        """End the object's task as `blocked`. It is kept, so that a repeat starts nothing."""
        self._run = self._run or self._new_run()
        if not self._run.progress.ended:
            self._run.progress.end("blocked", reason)
            self.rejected = reason

    def _drop_object_task(self) -> None:
        self._interrupted |= self._run is not None
        self._task = self._run = None
        self._preparation = ""

    def _take_arm_refusal(self) -> None:
        self.rejected, self._arm.rejected = self._arm.rejected or self.rejected, ""


pipeline, task_encoder = TabletopPipeline, TabletopTaskEncoder
