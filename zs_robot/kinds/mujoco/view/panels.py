"""The joystick, the example formulas, and the plots of the features asked for and got."""

import math
import time
from collections import deque
from functools import partial
from types import SimpleNamespace

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.publisher import Publisher

from zs_robot.console.bar import StickEvent
from zs_robot.console.context import Context
from zs_robot.console.toolbox import Tool
from zs_robot.console.widgets import SliderField, add_plot, paragraph, table
from zs_robot.errors import InputError
from zs_robot.fb.on_policy.cosines import GRID
from zs_robot.kinds.mujoco.backward import Backward
from zs_robot.kinds.mujoco.robot import VELOCITIES, MujocoRobot
from zs_robot.ros import topics

_MAX_AGE = 1.0  # s, of a report of the joystick
_DEAD_ZONE = 0.12  # of the stick's travel along each axis
_TURN_PER_SPEED = 1.5  # rad/s at full deflection, for each m/s of the top speed
_HISTORY, _PLOT_PERIOD = 20.0, 0.2  # s
_FLAT = 0.05  # B·z varies less than this along a feature that the task leaves out
_AWAY = 0.02  # of its range: a feature asked this far from neutral gets a plot


class JoystickTool(Tool):
    """The Joystick tool. It publishes one `cmd_vel` for each report of a page that holds it."""

    hint = "Hold the stick to drive: up is forward, and sideways turns. Let go, and it stands."

    def __init__(self, context: Context) -> None:
        self._context, gui = context, context.server.gui
        features = {feature.name: feature for feature in context.model.robot.features}
        ranges = [features[name][2:4] if name in features else (0, 0) for name in VELOCITIES]
        self._lower, self._upper = np.array(ranges, float).T
        gui.add_html('<div id="stick" role="application" aria-label="Joystick"></div>')
        fastest = float(self._upper[0])
        usual, limits = round(0.3 * fastest, 2), (round(0.03 * fastest, 2), fastest)
        self._top_speed = SliderField(context, "Top speed (m/s)", usual, limits, 0.01)
        self._sidestep = gui.add_checkbox(
            "Sidestep", False, hint="Sideways steps, and does not turn"
        )
        self._publisher: Publisher | None = None
        self._gain = 0.0  # the top speed when the stick was pressed
        context.stick_handlers.append(lambda event: context.post(partial(self._on_stick, event)))

    def close(self) -> None:
        """End the publisher."""
        if self._publisher:
            self._context.node.destroy_publisher(self._publisher)
            self._publisher = None

    def refresh(self, selected: bool) -> None:
        """Keep a publisher of the runtime's message type, so that it is matched before a press.

        There is none beside a runtime of another kind, where `cmd_vel` may go straight to a driver.
        """
        context = self._context
        stamped = context.client.parameters.get("enable_stamped_cmd_vel")
        same_kind = context.subscribers.status.get("kind") == context.model.robot.description.kind
        message_type, usable = TwistStamped if stamped else Twist, same_kind and stamped is not None
        if self._publisher and not (usable and self._publisher.msg_type is message_type):
            self.close()
        if self._publisher is None and usable:
            create = self._context.node.create_publisher
            self._publisher = create(message_type, topics.CMD_VEL, topics.RELIABLE)

    def _on_stick(self, event: StickEvent) -> None:
        """A hold is a drag, so whatever ends a drag ends it until the stick is pressed again."""
        context, drag = self._context, self._context.actions.drag
        hold = SimpleNamespace(phase=event.phase, client_id=event.client_id, target=self)
        if not drag.accepts(hold, connected=True):
            return
        try:
            if context.subscribers.halted:
                raise InputError("the robot is stopped: press Resume")
            if not (context.subscribers.online and self._publisher):
                raise InputError("no zs_runtime for this robot can be reached")
            if event.phase == "end":
                self._publish(np.zeros(3))
                return
            if not 0 <= time.monotonic() - event.stamp < _MAX_AGE:
                raise InputError("the page is too far behind to drive: press the stick again")
            if event.phase == "start":
                context.check()
                self._gain = self._top_speed.read()
        except InputError:
            drag.abandon()
            raise
        stick = np.array([event.up, -event.right])
        ahead, left = np.sign(stick) * (np.abs(stick) - _DEAD_ZONE).clip(min=0) / (1 - _DEAD_ZONE)
        twist = [ahead, left, 0] if self._sidestep.value else [ahead, 0, _TURN_PER_SPEED * left]
        self._publish((self._gain * np.array(twist)).clip(self._lower, self._upper))

    def _publish(self, velocity: np.ndarray) -> None:
        assert self._publisher
        message = TwistStamped()
        message.header.stamp = self._context.node.get_clock().now().to_msg()
        twist = message.twist
        twist.linear.x, twist.linear.y, twist.angular.z = velocity.tolist()
        self._publisher.publish(message if self._publisher.msg_type is TwistStamped else twist)


class FeaturePanel:
    """Each feature's value at the peak of the published z_R, beside its measured value.

    A feature has a plot while a recent task has asked for a value other than its neutral one.
    """

    def __init__(self, context: Context) -> None:
        self._context, gui, robot = context, context.server.gui, context.model.robot
        self._features = robot.features
        self._backward: Backward = context.model.networks().backward
        self._note = gui.add_html("")
        self._plots = [
            add_plot(
                gui, f"{one.name} ({one.unit})".removesuffix(" ()"), 2, (-_HISTORY, 0), one[2:4]
            )
            for one in self._features
        ]
        self._table = gui.add_html("")
        self._history: deque[tuple[float, np.ndarray, np.ndarray]] = deque()
        self._task_vector: np.ndarray | None = None
        self._peak = self._nothing = np.full(len(self._features), np.nan)
        self._due = 0.0

    def refresh(self, measured: np.ndarray, now: float) -> None:
        """Record the features' values (features,), and redraw a few times a second."""
        self._history.append((now, measured, self._asked()))
        while self._history[0][0] < now - _HISTORY:
            self._history.popleft()
        if now < self._due:
            return
        self._due = now + _PLOT_PERIOD
        times, got, asked = map(np.array, zip(*self._history, strict=True))
        rows = {}
        for index, (feature, plot) in enumerate(zip(self._features, self._plots, strict=True)):
            neutral = math.inf if feature.neutral is None else feature.neutral
            away = np.abs(asked[:, index] - neutral) > _AWAY * (feature.upper - feature.lower)
            plot.visible = bool(away.any())
            if plot.visible:
                plot.data = (times - now, got[:, index].copy(), asked[:, index].copy())
            rows[feature.name] = _describe(got[-1, index], asked[-1, index], feature.unit)
        self._table.content = table(rows)
        self._note.content = paragraph(
            "Blue is what the robot does, and yellow what the model was asked. "
            + self._context.subscribers.fit_text
        )

    def _asked(self) -> np.ndarray:
        """The peak of B·z, with NaN for each feature that the task leaves free."""
        subscribers, backward = self._context.subscribers, self._backward
        vector, ours = subscribers.task_vector, subscribers.identity == self._context.model.identity
        if (
            not (subscribers.has_task and ours)
            or vector is None
            or len(vector) != backward.dimension
        ):
            return self._nothing
        if vector is not self._task_vector:
            peak = GRID[backward.peak(vector[None])]
            heights = backward.slices(vector[None], peak)[0] @ backward.basis.T
            asked = np.ptp(heights, axis=1) > _FLAT
            self._task_vector = vector
            self._peak = np.where(asked, backward.space.values(peak[0]), np.nan)
        return self._peak


def examples(robot: MujocoRobot) -> dict[str, str]:
    """Formulas that suit the robot's features and their ranges, by title."""
    features = {feature.name: feature for feature in robot.features}

    def near(name: str, share: float) -> str:
        """A bump at a share of the way from the neutral value to a bound."""
        _, _, lower, upper, neutral = features[name]
        start = lower if neutral is None else neutral
        target = start + abs(share) * ((upper if share > 0 else lower) - start)
        return f"near({name}, {target:.2g}, {(upper - lower) / 6:.1g})"

    paw = f"{robot.description.feet[0]}_height" if robot.description.feet else ""
    behaviours = {
        "Walk": {"vx": 0.25},
        "Creep": {"vx": 0.12, "height": -0.7},
        "Bow": {"pitch": 0.7, "height": -0.4},
        "Lift a paw": {paw: 0.6},
        "Spin": {"wz": 0.6},
        "Walk in a circle": {"vx": 0.25, "wz": 0.35},
        "Sidestep": {"vy": 0.4},
        "Stand tall": {"height": 0.8},
    }
    formulas = {
        title: " * ".join(near(*target) for target in targets.items())
        for title, targets in behaviours.items()
        if robot.floating and targets.keys() <= features.keys()
    }
    if "Walk" in formulas:
        formulas["Sprint"] = "vx"
    return formulas or {f"Set {name}": near(name, 0.7) for name in features}


def _describe(got: float, asked: float, unit: str) -> str:
    text = "unknown" if math.isnan(got) else f"{round(got, 2) + 0.0:.2f} {unit}".strip()
    return text if math.isnan(asked) else f"{text}, asked {round(asked, 2) + 0.0:.2f}"
