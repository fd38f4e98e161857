"""Hands task and overlay messages to the controller, and notes which it took."""

import contextlib
from collections.abc import Callable

from zs_robot.control.controller import Controller
from zs_robot.errors import InputError
from zs_robot.messages.frames import Frames
from zs_robot.ros.back_office import BackOffice
from zs_robot.ros.intake import Intake, Order
from zs_robot.ros.reporting import stamp_text
from zs_robot.tasks.kinds import Imitate, Task
from zs_robot.tasks.objective import Objective
from zs_robot.tasks.overlay import OverlayTerm


class TaskDesk:
    """Refusals go to the controller's status, and never further."""

    def __init__(self, controller: Controller, frames: Frames, followed: tuple[str, ...]) -> None:
        self.open = False
        """Whether tasks are taken. Overlays always are."""
        self.stamps = {"accepted_stamp": "", "rejected_stamp": ""}
        """Those of the last task messages that were taken and refused."""
        self.overlay: Order | None = None
        """The overlay in force."""
        self._controller, self._followed = controller, followed
        self.office = BackOffice(controller.model)
        self.tasks = Intake(frames, self.office, self._take_task)
        self.overlays = Intake(frames, self.office, self._take_overlay)

    def feedback(self, reward: float) -> None:
        """Take a score."""
        with contextlib.suppress(InputError), self._controller.noting_refusal():
            self._require_open()
            self._controller.give_feedback(reward)
            self.tasks.clear()

    def imitate(self, name: str) -> None:
        """Take the name of a demonstrator."""
        with contextlib.suppress(InputError), self._controller.noting_refusal():
            self._require_open()
            self._controller.set_task(Imitate(name))
            self.tasks.clear()

    def collect(self) -> None:
        """Hand over what the back office has finished."""
        self.overlays.collect()
        self.tasks.collect()

    def follow_frames(self) -> None:
        """Move the task and the overlay with their frames. A task whose frame is lost stops."""
        with contextlib.suppress(InputError), self._controller.noting_refusal():
            self.overlays.follow(self._followed)
        if self._controller.agenda.aim is None:
            self.tasks.forget_current()
        try:
            self.tasks.follow(self._followed)
        except InputError as error:
            self._controller.fault(str(error))

    def _take_task(self, order: Order, result: Callable[[], Task | Objective]) -> bool:
        controller = self._controller

        def take() -> None:
            self._require_open()
            if order.shifted:
                controller.agenda.shift(controller.interpreter.objective(result()))
            else:
                controller.set_task(result())

        taken = self._attempt(take)
        if not order.shifted:
            self.stamps["accepted_stamp" if taken else "rejected_stamp"] = stamp_text(order.header)
        elif not taken:
            controller.cancel()  # its frame has carried it out of reach
        return taken

    def _take_overlay(self, order: Order, result: Callable[[], OverlayTerm | None]) -> bool:
        taken = self._attempt(lambda: self._controller.set_overlay(result()))
        self.overlay = order._replace(shifted=False) if taken else self.overlay
        return taken

    def _attempt(self, action: Callable[[], object]) -> bool:
        """Whatever a message holds, it must not end the node."""
        with contextlib.suppress(InputError), self._controller.noting_refusal():
            try:
                action()
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"the message could not be used: {error!r}") from error
            return True
        return False

    def _require_open(self) -> None:
        if not self.open:
            raise InputError("zs_runtime is not active")
