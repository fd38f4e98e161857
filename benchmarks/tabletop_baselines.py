"""Tabletop policies that need no model: a scripted grasp, a scripted push, and sampling MPC.

Each is given the goal itself, and runs in place of the actor: behind the same tracker, and through
the same servo and safety filter.
"""

import math
import time
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from zs_robot.kinds.tabletop.batch import BatchSimulation
from zs_robot.kinds.tabletop.observation import ToolState
from zs_robot.kinds.tabletop.policy import ToolCommand, commands

GAIN = 6.0  # 1/s, of the scripts' servo
SMOOTHING = 0.25  # the weight of a new pose in the scripts' estimate
LEAD = 0.2  # rad by which the scripted push turns its fence ahead of the box


def direction(angle):
    """The level unit vector (2, ...) at an angle."""
    return np.array([np.cos(angle), np.sin(angle)])


def wrapped(angle: float, order: int) -> float:
    """The least turn that equals `angle` for a symmetry of this order. Order 0 gives 0."""
    return math.remainder(angle, math.tau / order) if order else 0.0


class Baseline:
    """A policy that reads the task's best pose off the pipeline."""

    period = 0.04

    def __init__(self, pipeline) -> None:
        self.pipeline, self.robot = pipeline, pipeline.robot

    @property
    def goal(self) -> np.ndarray:
        """The object's x, y, z and yaw that are asked for."""
        return self.pipeline.target.best

    @property
    def order(self) -> int:
        """The object's symmetry, or 0 if its yaw does not count."""
        return self.robot.symmetry * bool(self.pipeline.target.asked[3])


class Script(Baseline):
    """A policy written as a generator of commands, which starts again if the object jumps."""

    def reset(self) -> None:
        """Start again."""
        self.steps, self.object = self.run(), None

    def __call__(self, state: ToolState, _: np.ndarray) -> ToolCommand:
        """The script's next command."""
        tool, self.width, seen, self.room = (part[0] for part in state)
        yaw = tool[3] if self.object is None else np.unwrap([self.tool[3], tool[3]])[1]
        self.tool = np.append(tool[:3], yaw)
        if self.object is None or math.dist(seen[:3], self.object[:3]) > 0.06 * self.robot.scale:
            self.steps, self.object = self.run(), seen.copy()
        change = seen - self.object
        change[3] = wrapped(change[3], self.robot.symmetry)
        self.object += SMOOTHING * change
        return next(self.steps)

    def run(self) -> Iterator[ToolCommand]:
        """The commands, for ever."""
        raise NotImplementedError

    def towards(self, pose: np.ndarray, width: float) -> ToolCommand:
        """The command that servos the tool to a pose."""
        velocity, robot = GAIN * (pose - self.tool), self.robot
        velocity[:3] /= max(1, np.linalg.norm(velocity[:3]) / robot.tool_speed)
        velocity[3] = np.clip(velocity[3], -robot.turn_speed, robot.turn_speed)
        return ToolCommand(velocity, width)

    def move(self, pose, width: float, within: float = 0.003, seconds: float = 4.0):
        """Servo to the pose that the function `pose` gives, until the tool is there."""
        for _ in range(round(seconds / self.period)):
            error = pose() - self.tool
            if np.linalg.norm(error[:3]) < within and abs(error[3]) < 0.03:
                return
            yield self.towards(pose(), width)

    def wait(self, width: float, seconds: float):
        """Hold the tool still, while the fingers move or the estimate settles."""
        for _ in range(round(seconds / self.period)):
            yield ToolCommand(np.zeros(4), width)

    def rise(self, width: float):
        """Lift the fingertips clear of the object."""
        above = np.array([*self.tool[:2], max(self.tool[2], self.clear), self.tool[3]])
        yield from self.move(lambda: above, width, within=0.008)

    def nearest_yaw(self, yaw: float, order: int, then: float = 0.0) -> float:
        """The nearest of the tool's equivalent yaws, with room for a further turn `then`."""
        turns = wrapped(yaw - self.tool[3], order) + math.tau / max(order, 1) * np.arange(-2, 3)
        ends = np.array([turns, turns + then])
        fits = ((-self.room[0] < ends) & (ends < self.room[1])).all(0)
        return self.tool[3] + turns[(np.abs(turns) + 100 * ~fits).argmin()]

    @property
    def low(self) -> float:
        """The fingertips' height for a grasp or a push."""
        return self.robot.table_height + 0.5 * self.robot.object_half_size[2]

    @property
    def clear(self) -> float:
        """The height at which the fingertips pass over the object."""
        return self.object[2] + self.robot.object_half_size[2] + 0.018 * self.robot.scale

    @property
    def miss(self) -> np.ndarray:
        """The goal less the object's pose, with the yaw up to its symmetry."""
        return np.append(
            (self.goal - self.object)[:3], wrapped(self.goal[3] - self.object[3], self.order)
        )

    def is_there(self) -> bool:
        """Whether the object is well within the tolerance."""
        return np.linalg.norm(self.miss[:3]) < 0.005 and abs(self.miss[3]) < math.radians(2.5)


class ScriptedGrasp(Script):
    """Grasp from above, carry, correct for slip, and let go. It tries again if need be."""

    def run(self) -> Iterator[ToolCommand]:
        """The commands, for ever."""
        robot = self.robot
        wide, narrow = robot.max_width, 2 * robot.object_half_size[:2].min()
        along_x = robot.object_half_size[0] < robot.object_half_size[1]
        in_air = self.goal[2] > robot.features[2].lower + 0.003
        while True:
            yield from self.wait(wide, 0.3)
            if self.is_there():
                continue
            yield from self.rise(wide)
            yaw = self.nearest_yaw(
                self.object[3] + along_x * np.pi / 2, robot.symmetry, self.miss[3]
            )
            for height, within in (self.clear, 0.006), (self.low, 0.003):
                yield from self.move(
                    lambda z=height, yaw=yaw: np.array([*self.object[:2], z, yaw]), wide, within
                )
            yield from self.wait(0.0, (wide - narrow) / robot.grip_speed + 0.25)
            yield from self.carry(0.0 if in_air else 0.012, narrow / 2)
            yield from self.carry(0.0, narrow / 2)
            while in_air and self.width > narrow / 2:
                yield self.towards(self.tool + self.miss / 4, 0.0)

    def carry(self, lift: float, least_width: float):
        """Move a held object to `lift` metres over its goal, and then correct for any slip."""
        for _ in range(2):
            if self.width > least_width:
                pose = self.tool + self.miss + [0, 0, lift, 0]
                yield from self.move(
                    lambda pose=pose: pose, 0.0, seconds=5.0 if lift or self.miss[2] > 0.01 else 1.0
                )
                yield from self.wait(0.0, 0.3)


class ScriptedPush(Script):
    """Push with two fingers as a fence, along each of the goal's axes in turn.

    The fence steers the box towards the goal's yaw as it goes.
    """

    def run(self) -> Iterator[ToolCommand]:
        """The commands, for ever."""
        robot = self.robot
        half = robot.object_half_size[0]
        width = min(1.1 * half, robot.max_width)
        while True:
            yield from self.wait(width, 0.3)
            if self.is_there():
                continue
            angles = (self.goal[3] if self.order else self.object[3]) + np.pi / 2 * np.arange(4)
            ways = direction(angles).T
            lengths = ways @ self.miss[:2]
            if lengths.max() < (needed := 2.5 * half * abs(self.miss[3])) and needed > 0.006:
                middle = np.mean([robot.description.area.lower, robot.description.area.upper], 0)
                best = (ways @ (middle - self.object[:2])).argmax()  # away, to square it, and back
                lengths[best] = needed + 0.01
            best = lengths.argmax()
            yield from self.stroke(angles[best], lengths[best], width)

    def stroke(self, angle: float, length: float, width: float):
        """Come down behind the box, push it `length` metres along `angle`, and draw back."""
        reach = self.robot.object_half_size[0] + self.robot.finger_half_size[0]
        end = self.object[:2] @ direction(angle) + length

        def twist() -> float:
            return wrapped(self.object[3] - angle, 4)

        def behind(height: float, gap: float, lead: float = 0.0) -> np.ndarray:
            """The fence's pose at the face, turned by up to `lead` towards `angle`."""
            face = angle + turned + wrapped(twist() - turned, 4)
            place = self.object[:2] - (reach + gap) * direction(face)
            return np.array(
                [*place, height, yaw + face - angle + np.clip(angle - face, -lead, lead)]
            )

        yield from self.rise(width)
        turned = twist()
        yaw = self.nearest_yaw(angle, 2, turned)
        for height in (self.clear, self.low):
            yield from self.move(lambda z=height: behind(z, 0.008 * self.robot.scale), width, 0.005)
        for _ in range(round(8 / self.period)):
            ahead = end - reach - self.tool[:2] @ direction(angle)
            if ahead < 0.001:
                break
            yield self.towards(behind(self.low, -min(ahead + 0.002, 0.03), LEAD), width)
        back = self.tool - [*(0.008 * direction(angle)), 0, 0]
        yield from self.move(lambda: back, width, 0.004)


class SamplingMPC(Baseline):
    """Predictive sampling on a MuJoCo model of the floating gripper and the object.

    It takes as many samples as one core simulates in one period. Its cost is the object's error,
    and the tool's distance from the object, without which no sample would touch it.
    """

    period = 0.12
    HORIZON, KNOTS, NOISE = 10, 3, (0.1, 0.3, 0.8)

    def __init__(self, pipeline) -> None:
        super().__init__(pipeline)
        self.rng = np.random.default_rng(0)
        # The training simulation with the middle of every range, the true object, and no noise.
        nominal = SimpleNamespace(
            uniform=lambda low, high, size=(): np.add(low, high) / 2 + np.zeros(size),
            random=np.zeros,
            integers=lambda _, size: np.zeros(size, int),
            normal=lambda mean, _: mean,
        )
        self.model, self.samples = BatchSimulation(self.robot, self.period, nominal), 16
        self.model.randomise(self.samples)
        knots, steps = np.linspace(0, 1, self.KNOTS), np.linspace(0, 1, self.HORIZON)
        self.spline = np.column_stack([np.interp(steps, knots, row) for row in np.eye(self.KNOTS)])
        self.reset()

    def reset(self) -> None:
        """Forget the plan."""
        self.plan = np.zeros((self.HORIZON, 5))

    def __call__(self, state: ToolState, _: np.ndarray) -> ToolCommand:
        """The first command of the best plan."""
        began, count = time.process_time(), self.samples
        noise = self.rng.choice(self.NOISE, (count, 1, 1)) * self.rng.normal(
            size=(count, self.KNOTS, 5)
        )
        noise[0] = 0
        plans = (self.plan + self.spline @ noise).clip(-1, 1)
        plans[1, :, :4] = 0
        start = state.object.copy()
        if not self.pipeline.held:
            start[:, 2] = self.robot.features[2].lower  # the tracker's noise would sink or drop it
        self.model.reset(*(part.repeat(count, 0) for part in (state.tool, state.width, start)))
        costs = np.zeros(count)
        for step in range(self.HORIZON):
            predicted, _ = self.model.step(commands(self.robot, plans[:, step]))
            costs += self.cost(predicted)
        best = plans[costs.argmin()]
        self.plan = np.vstack([best[1:], best[-1:]])
        fitting = max(4, round(count * self.period / (time.process_time() - began)))
        if abs(fitting - count) > 0.2 * count:
            self.samples = fitting
            self.model.randomise(fitting)
        return ToolCommand(*(part[0] for part in commands(self.robot, best[:1])))

    def cost(self, state: ToolState) -> np.ndarray:
        """The cost (n,) of predicted states, in metres."""
        miss, robot = self.goal - state.object, self.robot
        turns = np.abs([wrapped(turn, self.order) for turn in miss[:, 3]])
        place = state.object[:, :3] - [0, 0, robot.object_half_size[2] / 2]
        if 2 * robot.object_half_size[:2].min() > robot.max_width:  # behind it, to push
            way = miss[:, :2] / (np.linalg.norm(miss[:, :2], axis=1, keepdims=True) + 0.005)
            place[:, :2] -= (robot.object_half_size[0] + robot.finger_half_size[0]) * way
        reach = np.linalg.norm(state.tool[:, :3] - place, axis=1)
        return np.linalg.norm(miss[:, :3], axis=1) + 0.1 * turns + 0.3 * reach
