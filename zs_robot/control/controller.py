"""The controller that evaluation, the node and the Python API all run, for every kind of robot."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from zs_robot.control.limits import NO_LIMITS, TaskLimits, conditions_of
from zs_robot.control.pipeline import EncodedOverlay, PolicyFactory, Target, control_part
from zs_robot.control.settings import Mode, Settings
from zs_robot.control.status import InhibitReason
from zs_robot.control.supervisor import Supervisor
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.robots.config import check_units
from zs_robot.robots.obstacles import MAX_OBSTACLES, Obstacle
from zs_robot.schema import validate
from zs_robot.tasks.types import Feedback, Overlay


class Controller(Supervisor):
    """Turns a task and states into safe commands. Call `step` at `settings.rate`.

    A refused input raises InputError, shows in the status, and changes nothing else. This class
    takes the inputs, its `Supervisor` decides when a task may run, and the `Pipeline` of the
    robot's kind runs it.

    Args:
        model: The pretrained model, with its robot.
        settings: The mode, rate, speed scale and device.
        policy: A factory of policies to run in place of the mode's own, such as a baseline.
    """

    def __init__(
        self, model: Model, settings: Settings, policy: PolicyFactory | None = None
    ) -> None:
        super().__init__(
            control_part(model).pipeline(model, settings.for_robot(model.robot), policy)
        )
        self.model = model
        self.overlay: EncodedOverlay | None = None
        """The overlay in force."""

    @staticmethod
    def load(
        model: str | Path,
        *,
        mode: str = "assisted",
        rate: float | None = None,
        speed_scale: float = 1.0,
        device: str = "cpu",
        robot: str | Path | None = None,
    ) -> "Controller":
        """Load a shipped model or a model folder. `robot` replaces its limits and shapes."""
        given = {"mode": mode, "speed_scale": speed_scale, "device": device}
        settings = validate(Settings, given | ({} if rate is None else {"rate": rate}), "")
        loaded = Model.load(model, robot)
        source = f"the robot of the model {model} (give `robot` a mended copy of its robot.yaml)"
        check_units(loaded.robot.description, source)
        return Controller(loaded, settings)

    # What the controller is doing

    @property
    def target(self) -> Target | None:
        """The task's z_R and best points. A changed target is a new object."""
        return self.pipeline.target

    @property
    def task_context(self) -> Any:
        """The `context` with which another process encodes a task for this controller."""
        return self.pipeline.task_context

    def context_for(self, limits: TaskLimits = NO_LIMITS) -> Any:
        """The `task_context` for a new task with these limits. Bad ones are an InputError."""
        before, reason = self._limits, self._inhibit_reason
        try:
            self._set_limits(limits)
            return self.pipeline.task_context
        finally:
            self._set_limits(before)
            self._inhibit_reason = reason

    @property
    def imitating(self) -> str:
        """The name of the demonstrator whose task is set, or an empty string."""
        return self.pipeline.imitating

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """The obstacles in force."""
        return self.pipeline.obstacles

    def predicted_path(self) -> np.ndarray:
        """Points (n, 3) that the tool or the base is likely to pass next."""
        return self.pipeline.predicted_path()

    # Tasks

    def set_task(self, task: Any, restart: bool = False, limits: TaskLimits = NO_LIMITS) -> None:
        """Replace the task, from the next step on. It is a `Task`, or the encoder's result for one.

        The same task again, or a goal within tolerance of it, changes nothing, unless `restart`
        makes it a new one. A goal that drifts is followed as one task. `limits` last as long
        as the task does, and a task with other limits is a new one.
        """
        with self.noting_refusal():
            before = self._limits
            try:
                self._set_limits(limits)
                prepared = self.pipeline.prepare(task)
                self._require_permission()
                with self._dropping_task_on_bug():
                    new = self.pipeline.set_task(prepared, restart or limits != before)
            except Exception:
                self._set_limits(before if self.has_task else NO_LIMITS)
                raise
            if new:
                self.task_id += 1
                self.pipeline.ticks_waited = 0
                self._accepted_at, self.timed_out = self.pipeline.time, False

    def give_feedback(self, reward: float) -> None:
        """Score the position of the last step. The first score starts a search for the best place.

        Once that search is `blocked`, a stream of scores must pause before it starts another.
        """
        self.set_task(Feedback(reward))

    def move_task(self, task: Any) -> None:
        """Continue the current task, given again at the place to which its frame has moved."""
        with self.noting_refusal(), self._dropping_task_on_bug():
            self.pipeline.move_task(task)

    def set_mode(self, mode: Mode) -> None:
        """Continue in that mode. A task that has ended stays ended."""
        if mode != self.settings.mode:
            validate(Settings, {"mode": mode}, "")
            self.settings.mode = mode
            self.pipeline.on_mode_change()

    # Surroundings

    def set_overlay(self, overlay: Overlay | EncodedOverlay | None) -> None:
        """Add rewards to this and every later task. None, or an empty overlay, clears them."""
        with self.noting_refusal():
            if isinstance(overlay, Overlay):
                overlay = self.pipeline.encoder.encode_overlay(overlay)
            elif not (overlay is None or isinstance(overlay, EncodedOverlay)):
                raise InputError(f"an overlay is an Overlay, not a {type(overlay).__name__}")
            try:
                with self._dropping_task_on_bug():
                    self.pipeline.set_overlay(overlay)
            except InputError:
                self.pipeline.set_overlay(self.overlay)  # or every later task would fail too
                raise
        self.overlay = overlay

    def set_constraint(self, text: str) -> None:
        """Replace the condition that this and every later task must keep. Empty text clears it.

        A refusal stops the robot, until a good or an empty one comes and `resume` is called. If the
        condition is already broken, the robot is `blocked` until it is cleared or holds.
        """
        with self._stopping_on_refusal("constraint"):
            conditions = conditions_of(text, self._limits.constraint)
            if text.strip() != self.constraint:
                self._set_conditions(conditions)
        self.constraint = text.strip()
        self._trust("constraint")

    def set_obstacles(self, obstacles: Iterable[Obstacle]) -> None:
        """Replace the obstacles. A refusal stops the robot, until good ones come and `resume`."""
        with self._stopping_on_refusal("obstacles"):
            obstacles = tuple(obstacles)
            if not all(isinstance(obstacle, Obstacle) for obstacle in obstacles):
                raise InputError("each obstacle must be an Obstacle")
            if len(obstacles) > MAX_OBSTACLES:
                raise InputError(f"there are more than {MAX_OBSTACLES} obstacles")
            self.pipeline.set_obstacles(obstacles)
        self._trust("obstacles")

    def set_scan(
        self,
        scan: Any,
        pose: np.ndarray | None = None,
        mount: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Take the lidar's latest `Scan`, from the next step on.

        Args:
            scan: The ranges and their angles.
            pose: The robot's x, y and heading when it was measured, if not the next step's.
            mount: The lidar's axes (3, 3) and origin (3,) on the robot, if not its `scan_frame`.
        """
        with self._stopping_on_refusal():
            self.pipeline.set_scan(scan, pose, mount)
        self._trust("scan")

    def set_map(self, cost_map: Any | None) -> None:
        """Replace a base's `CostMap` of the floor. None clears it."""
        with self._stopping_on_refusal():
            self.pipeline.set_map(cost_map)
        self._trust("reward_map")

    def set_odometry(self, odometry: Any) -> None:
        """Take a legged robot's latest `Odometry`, which goals, paths and obstacles need."""
        with self.noting_refusal():
            self.pipeline.set_odometry(odometry)

    def distrust(self, topic: str, reason: str) -> None:
        """Stop and latch, because that input was refused and the surroundings are unknown."""
        self.pipeline.rejected = reason
        remedy = "a good or an empty constraint" if topic == "constraint" else f"good {topic}"
        self._halt(InhibitReason("fault", f"{reason}: send {remedy}, then resume"), topic)

    @contextmanager
    def noting_refusal(self) -> Iterator[None]:
        """A context that shows any InputError in the status, and raises it again."""
        try:
            yield
        except InputError as error:
            self.pipeline.rejected = str(error)
            raise

    @contextmanager
    def _dropping_task_on_bug(self) -> Iterator[None]:
        """Turn an unexpected error into a refusal, and drop the task that it may have damaged."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            self.cancel()
            raise InputError(f"the task could not be worked out: {error!r}") from error

    @contextmanager
    def _stopping_on_refusal(self, topic: str | None = None) -> Iterator[None]:
        """Latch a fault if an input that guards the robot is refused. See also `distrust`."""
        try:
            yield
        except InputError as error:
            self.pipeline.rejected = str(error)
            if topic:
                self.distrust(topic, str(error))
            else:
                self.fault(str(error))
            raise

    def _trust(self, topic: str) -> None:
        self._interlock.clear(topic, f"a message on {topic} was refused: call resume")
