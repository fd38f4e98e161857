"""Hands task, overlay and constraint messages to the controller, and records which it accepted."""

import contextlib
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from nav_msgs.msg import Path
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from zs_robot.control.controller import Controller
from zs_robot.control.limits import NO_LIMITS
from zs_robot.errors import InputError
from zs_robot.ros.command_server import Command, CommandServer
from zs_robot.ros.commands import READY, WORKING, stamp_text
from zs_robot.ros.input_queue import InputQueue, QueuedMessage, TaskWorker
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.messages.markers import ObstacleStore
from zs_robot.ros.messages.paths import path_from_poses
from zs_robot.ros.repeat_filter import RepeatFilter
from zs_robot.tasks.types import Imitate, Task

SCORES = "scores"
"""The name under which `RepeatFilter` knows the task that `reward_feedback` gives."""


class TaskHandler:
    """Reports each refusal in the status and to a command's sender, and raises none."""

    def __init__(
        self,
        controller: Controller,
        frames: Frames,
        followed: tuple[str, ...],
        obstacles: ObstacleStore,
        commands: CommandServer,
    ) -> None:
        self.active = False
        """Whether tasks are accepted. Overlays always are."""
        self.stamps = {"accepted_stamp": "", "rejected_stamp": ""}
        """The stamps of the last task messages that were accepted and refused."""
        self.overlay: QueuedMessage | None = None
        """The overlay in force."""
        self.constraint = ""
        """The last standing constraint that was given, even if it was refused."""
        self._controller, self._frames, self._followed = controller, frames, followed
        self._obstacles, self._commands = obstacles, commands
        self._source = (0, "")  # the task_id of the last command, and who sent it
        self._formula = (0, "")  # the task_id of the last formula, and its text
        self._ending = (0, "")  # the task_id of the last task that was cancelled, and why
        self._overlay_stamp = ""  # of the last command that had an overlay
        self._repeats = RepeatFilter()
        self.worker = TaskWorker(controller)
        self.task_queue = InputQueue(frames, self.worker, self._take_task)
        self.overlay_queue = InputQueue(frames, self.worker, self._take_overlay)

    @property
    def source(self) -> str:
        """The name that the sender of the last task gave itself, if any."""
        task_id, source = self._source
        return source if task_id == self._controller.task_id else ""

    @property
    def formula(self) -> str:
        """The text of the task in force, if that is a formula."""
        task_id, text = self._formula
        return text if self._controller.has_task and task_id == self._controller.task_id else ""

    @property
    def ending(self) -> str:
        """Why the last task is gone: `cancelled`, `stopped`, `timed_out` or `dropped`, if it is."""
        controller, (task_id, ending) = self._controller, self._ending
        if controller.has_task or not controller.task_id:
            return ""
        if task_id == controller.task_id:
            return ending
        return "timed_out" if controller.timed_out else "dropped"

    def submit_task(self, message: QueuedMessage) -> None:
        """Queue a task message. A command's message counts once, however often it is sent."""
        stamp, message = stamp_text(message.header), message._replace(limits=NO_LIMITS)
        if command := self._commands.of(stamp):
            if command.state != READY:
                return
            command.state, command.task_received = WORKING, True
            header = command.task_header or message.header
            message = message._replace(given_header=header, command=stamp, limits=command.limits)
            if message.msg_type is Path and command.speed < math.inf:
                message = message._replace(read=partial(path_from_poses, speed=command.speed))
        if not self._commands.has_answered(stamp):
            self.task_queue.submit(message)

    def submit_overlay(self, message: QueuedMessage) -> None:
        """Queue an overlay message, unless it only repeats the last command's overlay."""
        if stamp_text(message.header) != self._overlay_stamp:
            self.overlay_queue.submit(message)

    def submit_command(self, command: Command) -> None:
        """Take an announcement, and start encoding its overlay."""

        def prepare() -> None:
            if command.has_task:
                _ = command.limits  # raises now, and not when the task comes
            if overlay := command.overlay:
                placement = self._frames.place(overlay.header)
                command.overlay = overlay._replace(placement=placement)
                command.overlay_job = self.worker.submit(command.overlay)

        if command.retracts and command.after is None:
            self.retract(command.source)
        elif command.retracts and command.after == self._controller.task_id:
            self.cancel()
        if refusal := self._attempt(prepare):
            self._commands.refuse(command, refusal)
        self._advance_commands()

    def set_constraint(self, text: str) -> None:
        """Replace the standing constraint. A refusal stops the robot."""
        self._attempt(partial(self._constrain, text))

    def feedback(self, reward: float) -> None:
        """Give the controller a score from `reward_feedback`."""
        if not self._attempt(lambda: self._offer(SCORES, self._controller.give_feedback, reward)):
            self.task_queue.clear()

    def set_task(self, make_task: Callable[[], Task], stream: str = "") -> bool:
        """Give the controller a task that needs no encoding, and return whether it accepted.

        Tasks with the same `stream` count as repeats of each other after a cancel or a stop.
        """

        def offer() -> None:
            task = make_task()
            self._offer(stream or task, self._set_topic_task, task)

        if self._attempt(offer):
            return False
        self.task_queue.clear()
        return True

    def cancel(self, ending: str = "cancelled") -> None:
        """Drop the task in force, and keep `ending` as the reason."""
        self._ending = self._controller.task_id, ending
        self._controller.cancel()

    def retract(self, source: str) -> None:
        """Cancel the tasks of the sender with this name, and leave anyone else's alone."""
        for command in self._commands.unanswered:
            if command.source == source and not command.retracts:
                self._commands.refuse(command, "it was cancelled")
        if source and source == self.source:
            self.cancel()

    def drop_pending(self, reason: str) -> None:
        """Forget the tasks that are not yet in force, and ignore one that is being streamed."""
        self.task_queue.clear()
        self._commands.refuse_all(reason)
        self._repeats.hold()

    def collect(self) -> None:
        """Give the controller what the worker has finished."""
        self.overlay_queue.collect()
        self.task_queue.collect()
        self._advance_commands()

    def follow_frames(self) -> None:
        """Move the task and the overlay with their frames. A task whose frame is lost stops."""
        with contextlib.suppress(InputError), self._controller.noting_refusal():
            self.overlay_queue.follow(self._followed)
        # A program that has been told `reached` expects the robot to stay where it is.
        reported = self.source and self._controller.status.message == "reached"
        if reported or not self._controller.has_task:
            self.task_queue.forget_current()
        try:
            self.task_queue.follow(self._followed)
        except InputError as error:
            self._controller.fault(str(error))

    def _advance_commands(self) -> None:
        for command in self._commands.unanswered:
            if command.task_received:
                if all(message.command != command.stamp for message in self.task_queue.pending):
                    self._commands.refuse(command, "it was replaced by another task")
            elif command.state != WORKING or (
                command.overlay_job and not command.overlay_job.done()
            ):
                continue
            elif command.task_follows:
                self._commands.request_task(command)
                if command.formula:  # which has come with the announcement
                    self.submit_task(command.formula)
            elif command.demonstrator is None:
                self._execute(command, None)
            elif not self._execute(command, partial(Imitate, command.demonstrator)):
                self.task_queue.clear()

    def _execute(self, command: Command, task: Callable[[], Any] | None) -> str:
        """Put all of a command in force, or else none of it and return the reason."""
        controller, store, now = self._controller, self._obstacles, time.monotonic()

        def apply() -> None:
            overlay = command.overlay_job.result() if command.overlay_job else None
            if command.obstacles:
                store.check(command.obstacles, self._frames, self._followed, now)
            if task:  # the last step that may refuse, and the first that changes anything
                self._require_active()
                undisturbed = self.ending in ("", "timed_out") and controller.task_id
                if command.after not in (None, undisturbed):
                    raise InputError("the sequence was ended by a cancel, a stop or another task")
                controller.set_task(task(), restart=True, limits=command.limits)
                self._source = controller.task_id, command.source
            elif command.constraint is not None:
                self._constrain(command.constraint)
            if command.obstacles:
                store.update(command.obstacles, now)
                controller.set_obstacles(store.obstacles(self._frames, self._followed, now))
            if command.overlay:
                controller.set_overlay(overlay)
                self.overlay_queue.adopt(command.overlay)
                self.overlay, self._overlay_stamp = command.overlay, command.stamp

        if refusal := self._attempt(apply):
            self._commands.refuse(command, refusal)
        else:
            self._commands.accept(command, controller.task_id)
        return refusal

    def _take_task(self, message: QueuedMessage, result: Callable[[], Any]) -> bool:
        controller = self._controller

        def take() -> None:
            task = result()
            if message.shifted:
                self._require_active()
                controller.move_task(task)
            else:
                self._offer(task, self._set_topic_task, task)

        command = self._commands.of(message.command)
        if message.command and not (command or message.shifted):
            return False  # it was refused while the worker had its task
        accepted = not (self._execute(command, result) if command else self._attempt(take))
        if accepted and message.msg_type is String:
            self._formula = controller.task_id, deserialize_message(message.raw, String).data
        if not message.shifted:
            key = "accepted_stamp" if accepted else "rejected_stamp"
            self.stamps[key] = message.command or stamp_text(message.header)
        elif not accepted:
            controller.cancel()  # its frame has carried it out of reach
        return accepted

    def _constrain(self, text: str) -> None:
        self.constraint = text
        self._controller.set_constraint(text)

    def _set_topic_task(self, task: Any) -> None:
        """A topic's task pre-empts that of an action or the tour, however alike the two are."""
        self._controller.set_task(task, restart=bool(self.source))

    def _offer(self, task: object, give: Callable[[Any], None], value: object) -> None:
        """Call `give(value)` for a message on a topic, unless it repeats a dropped `task`."""
        self._repeats.admit(task, time.monotonic())
        self._require_active()
        give(value)
        self._repeats.accepted = True

    def _take_overlay(self, message: QueuedMessage, result: Callable[[], Any]) -> bool:
        accepted = not self._attempt(lambda: self._controller.set_overlay(result()))
        self.overlay = message._replace(shifted=False) if accepted else self.overlay
        return accepted

    def _attempt(self, action: Callable[[], object]) -> str:
        """Run `action`, and return its refusal, if any. No message may end the node."""
        try:
            with self._controller.noting_refusal():
                try:
                    action()
                except InputError:
                    raise
                except Exception as error:
                    raise InputError(f"the message could not be used: {error!r}") from error
        except InputError as error:
            return str(error)
        return ""

    def _require_active(self) -> None:
        if not self.active:
            raise InputError("zs_runtime is not active")
