"""The tasks on which a MuJoCo robot is scored, and their figures.

An episode lasts 5 s. An error is that of the mean over its last 3 s, in the true state. Episodes
with a fall count in every figure.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from zs_robot.control.controller import Controller
from zs_robot.evaluation.specialists import reward_figures
from zs_robot.evaluation.statistics import Figures, bootstrapped, rms, share
from zs_robot.evaluation.suite import Columns, Outcome, Stream, Suite
from zs_robot.kinds.mujoco.control import MujocoPipeline
from zs_robot.kinds.mujoco.evaluation.formulas import reward_suite
from zs_robot.kinds.mujoco.evaluation.rollout import LeggedTask, MujocoRollout, Trajectory
from zs_robot.kinds.mujoco.policy import Policy
from zs_robot.kinds.mujoco.robot import VELOCITIES, MujocoRobot
from zs_robot.robots.features import Feature
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, Velocity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from zs_robot.evaluation.video import Clip

EPISODE, WINDOW = 5.0, 3.0  # s
POSTURE = {"height": "m", "pitch": "rad", "roll": "rad"}
PUSH, _PUSH_TIMES = 0.5, (1.0, 1.5)  # m/s, on a robot of any size; s
_SPAN = 2 / 3  # of each feature's range, about its neutral value, within which tasks stay
_STILL = 0.005  # m that a foot may move at zero command
_GOAL_DISTANCES, _GOAL_TIME, _SETTLING = (0.3, 10.0), 60.0, 2.0  # m, s, s
_GOAL_TOLERANCE = 0.1, math.radians(10)  # m, rad
# For a robot that stands `_HEIGHT` high. Lengths scale with height, and speeds with its root.
_HEIGHT = 0.333  # m
_COMMANDS = {"vx": (-1.0, 2.0), "vy": (-0.6, 0.6), "wz": (-1.5, 1.5)}  # m/s, m/s, rad/s
_SLOW, _WALK = 0.3, 1.0  # m/s
_CLEARANCE, _MIN_STRIDE = 0.05, 0.03  # m

Episode = tuple[Outcome, MujocoRollout]


@dataclass(frozen=True)
class MujocoSuite(Suite):
    """A MuJoCo robot's suite. Its task `name` is its method `_name(rng, number)`."""

    second: bool = False
    """Whether to use the second simulation, with other contacts and a 2 ms step."""
    policy: Callable[[MujocoPipeline], Policy] | None = None
    """The factory of a baseline that runs in place of the actor."""

    TASKS: ClassVar = {
        "velocity": 1, "sprint": 10, "posture": 5, "posture_walking": 5, "gait": 10, "stand": 10,
        "feature": 1, "reward": 5, "goal": 5,
    }  # fmt: skip
    VALIDATION_TASKS: ClassVar = ("velocity", "posture", "feature")

    @cached_property
    def robot(self) -> MujocoRobot:
        """The model's robot."""
        return self.model.robot_as(MujocoRobot)

    @cached_property
    def formulas(self) -> dict[str, str]:
        """The rewards of the task `reward`, by name. They take turns."""
        return reward_suite(self.robot)

    @cached_property
    def commands(self) -> np.ndarray:
        """The least and the greatest vx, vy and wz (2, 3) that are commanded."""
        bounds = np.zeros((2, 3))
        scales = self._speed_scale, self._speed_scale, 1 / self._speed_scale
        for axis, name in enumerate(VELOCITIES):
            if feature := self._features.get(name):
                wanted = scales[axis] * np.array(_COMMANDS[name])
                bounds[:, axis] = wanted.clip(_SPAN * feature.lower, _SPAN * feature.upper)
        return bounds

    @property
    def tasks(self) -> tuple[str, ...]:
        """The tasks for which the robot has the features. Validation has no fixed rewards."""
        names = self._features.keys()
        travels = self.robot.floating and "vx" in names and self.commands[1, 0] > 0
        walks = travels and bool(self.robot.description.feet)
        poses = self.robot.floating and bool(names & POSTURE)
        applies = {
            "velocity": travels,
            "sprint": travels,
            "posture": poses,
            "posture_walking": poses and travels,
            "gait": walks,
            "stand": walks,
            "feature": not travels,
            "reward": self.stream is Stream.TEST,
            "goal": travels and "wz" in names and self.settings.mode == "assisted",
        }
        return tuple(task for task in self.TASKS if applies[task])

    def plan(self, count: int, tasks: Sequence[str] = ()) -> dict[str, int]:
        """The number of episodes of each task. Every formula has as many."""
        counts = super().plan(count, tasks)
        if "reward" in counts:
            counts["reward"] += -counts["reward"] % len(self.formulas)
        return counts

    def play(self, task: str, number: int) -> Episode:
        """Run one episode."""
        outcome, rollout = getattr(self, f"_{task}")(self.rng(task, number), number)
        return outcome | {"fallen": float(rollout.trajectory().fallen[-1])}, rollout

    def outcome(self, task: str, number: int) -> Outcome:
        """The measurements of one episode."""
        return self.play(task, number)[0]

    def own_return(self, number: int) -> float:
        """The entry `reward` of that episode of the task `reward`, without its other two runs."""
        rng = self.rng("reward", number)
        formula, _ = self._draw_formulas(rng, number)
        return self._mean_reward(formula, self._run(rng, formula))

    def figures(self, task: str, columns: Columns) -> Figures:
        """The scores of one task: the mean of each measurement but `asked_*` and `got_*`."""
        if task == "reward":
            figures = reward_figures(self.robot, self.formulas, columns)
        else:
            figures = {}
            for name, values in columns.items():
                if name in ("success", "no_steps", "feet_still"):
                    figures |= share(name, values)
                elif not name.startswith(("asked_", "got_", "fallen")):
                    figures |= bootstrapped(name, np.mean, values)
        if task == "velocity":
            slow = columns["asked_slow"] > 0
            figures |= bootstrapped("slow_error_mps", np.mean, columns["error_mps"][slow])
        falls = share("falls" if self.robot.floating else "faults", columns["fallen"])
        return figures | falls | {"episodes": len(columns["fallen"])}

    def draw_report(self, figure: "Figure", measured: dict[str, Columns]) -> None:
        """Draw what was asked against what was got, and each formula's mean reward."""
        from zs_robot.kinds.mujoco.evaluation.report import draw_report

        draw_report(self, figure, measured)

    def clips(self, tasks: Sequence[str]) -> Iterator["Clip"]:
        """The first episode of each task. That of `reward` goes through several formulas."""
        from zs_robot.kinds.mujoco.evaluation.clip import FORMULA_TIME, make_clip, showcase

        for task in tasks:
            if task == "reward":
                rollout = self.rollout(self.rng(task, 0))
                for text in showcase(self.formulas):
                    rollout.start(Formula(text))
                    rollout.run(FORMULA_TIME)
            else:
                rollout = self.play(task, 0)[1]
            yield make_clip(rollout)

    def rollout(self, rng: np.random.Generator) -> MujocoRollout:
        """A new controller and a new simulation."""
        return MujocoRollout(Controller(self.model, self.settings, self.policy), rng, self.second)

    def _velocity(self, rng: np.random.Generator, number: int) -> Episode:
        """A velocity command, and a push in any direction. Every fourth command is slow."""
        command, slow = self._draw_command(rng), number % 4 == 0
        if slow:
            command *= rng.uniform(0, self._slow) / math.hypot(*command[:2])
        push_time, angle = rng.uniform(*_PUSH_TIMES), rng.uniform(-np.pi, np.pi)
        vx, vy, wz = command
        rollout = self._run(rng, Velocity(vx, vy, wz, 2 * EPISODE), push_time)
        rollout.simulation.push([PUSH * math.cos(angle), PUSH * math.sin(angle)])
        rollout.run(EPISODE - push_time)
        end, asked = rollout.trajectory(WINDOW), dict(zip(VELOCITIES, command, strict=True))
        asked = {name: value for name, value in asked.items() if name in end.features}
        errors = np.array([end.features[name] - asked[name] for name in asked if name != "wz"])
        outcome = {
            "error_mps": math.hypot(*errors.mean(1)),
            "rms_error_mps": rms(np.linalg.norm(errors, axis=0)),
            "asked_slow": float(slow),
        }
        if "wz" in asked:
            outcome["turn_error_radps"] = abs(end.mean("wz") - asked["wz"])
        return outcome | _asked_and_got(asked, end), rollout

    def _sprint(self, rng: np.random.Generator, _: int) -> Episode:
        """The reward `vx` alone. `veer` is the angle of the way covered from the first heading."""
        rollout = self._run(rng, Formula("vx"))
        whole = rollout.trajectory()
        way = (whole.qpos[-1, :2] - whole.qpos[0, :2]) @ [1, 1j] * np.exp(-1j * whole.headings[0])
        return {
            "speed_mps": rollout.trajectory(WINDOW).mean("vx"),
            "veer_rad": abs(np.angle(way)),
            "turn_radps": abs(whole.headings[-1] - whole.headings[0]) / EPISODE,
        }, rollout

    def _posture(self, rng: np.random.Generator, _: int, speed: float = 0.0) -> Episode:
        """A height, pitch and roll at once, drawn evenly from the ellipsoid that `_SPAN` gives."""
        features = [self._features[name] for name in POSTURE if name in self._features]
        point = rng.normal(size=len(features))
        point *= rng.random() ** (1 / len(point)) / np.linalg.norm(point)
        asked = {f.name: _value(f, offset) for f, offset in zip(features, point, strict=True)}
        asked |= {"vx": round(speed, 3)} if speed else {}
        rollout = self._run(rng, self._formula_for(asked))
        end = rollout.trajectory(WINDOW)
        units = POSTURE | {"vx": "mps"}
        errors = {
            f"{name}_error_{units[name]}": abs(end.mean(name) - asked[name]) for name in asked
        }
        return errors | _asked_and_got(asked, end), rollout

    def _posture_walking(self, rng: np.random.Generator, number: int) -> Episode:
        return self._posture(rng, number, self._draw_walk(rng))

    def _gait(self, rng: np.random.Generator, _: int) -> Episode:
        """A straight walk. A robot that takes no step has a clearance of 0."""
        speed = self._draw_walk(rng)
        rollout = self._run(rng, Velocity(speed, duration=2 * EPISODE))
        end = rollout.trajectory(WINDOW)
        peaks = swing_heights(end.times, end.feet, speed / 2, _MIN_STRIDE * self._size) or [0.0]
        return {
            "clearance_m": float(np.mean(peaks)),
            "least_clearance_m": min(peaks),
            "swings_clear": float(np.mean(np.array(peaks) >= _CLEARANCE * self._size)),
        }, rollout

    def _stand(self, rng: np.random.Generator, _: int) -> Episode:
        """A zero command after 2 s of walking. A foot that slides is no step, but is not still."""
        rollout = self._run(rng, Velocity(self._draw_walk(rng), duration=EPISODE), 2.0)
        rollout.start(Velocity(duration=2 * EPISODE))
        rollout.run(EPISODE)
        extents = np.ptp(rollout.trajectory(WINDOW).feet, axis=0)
        motion = np.linalg.norm(extents, axis=1).max()
        return {
            "no_steps": float(extents[:, 2].max() <= _STILL),
            "feet_still": float(motion <= _STILL),
            "foot_motion_m": motion,
        }, rollout

    def _feature(self, rng: np.random.Generator, number: int) -> Episode:
        """A value of one feature, each in turn. The error is a share of the feature's range."""
        feature = self.robot.features[number % len(self._features)]
        target = _value(feature, rng.uniform(-1, 1))
        rollout = self._run(rng, self._formula_for({feature.name: target}))
        error = abs(rollout.trajectory(WINDOW).mean(feature.name) - target)
        return {"error_of_range": error / (feature.upper - feature.lower)}, rollout

    def _reward(self, rng: np.random.Generator, number: int) -> Episode:
        """A formula's mean over the whole episode, under its own z, another's, and no task.

        All three runs have the same dynamics. A robot earns nothing once it has fallen.
        """
        formula, other = self._draw_formulas(rng, number)
        tasks: dict[str, LeggedTask | None] = {
            "other_z": other,
            "standing": Velocity(duration=2 * EPISODE) if "velocity" in self.tasks else None,
            "reward": formula,
        }
        outcome = {}
        for name, task in tasks.items():
            rollout = self._run(copy.deepcopy(rng), task)
            outcome[name] = self._mean_reward(formula, rollout)
        return outcome, rollout

    def _goal(self, rng: np.random.Generator, _: int) -> Episode:
        """A pose on an open floor, with true odometry. The errors are those 2 s after the end."""
        bearing, heading = rng.uniform(-np.pi, np.pi, 2)
        goal = rng.uniform(*_GOAL_DISTANCES) * np.array([math.cos(bearing), math.sin(bearing), 0])
        rollout = self.rollout(rng)
        rollout.start(Goal(goal, Rotation.from_euler("z", heading).as_quat()))
        rollout.run(_GOAL_TIME, until=lambda: rollout.controller.status.message != "running")
        rollout.run(_SETTLING)
        whole = rollout.trajectory()
        error = math.dist(whole.qpos[-1, :2], goal[:2])
        angle = abs(math.remainder(whole.headings[-1] - heading, math.tau))
        arrived = error <= _GOAL_TOLERANCE[0] and angle <= _GOAL_TOLERANCE[1]
        return {
            "success": float(arrived and not whole.fallen[-1]),
            "error_m": error,
            "heading_error_rad": angle,
            "time_s": np.ptp(whole.times) - _SETTLING,
        }, rollout

    def _run(
        self, rng: np.random.Generator, task: LeggedTask | None, seconds: float = EPISODE
    ) -> MujocoRollout:
        rollout = self.rollout(rng)
        if task:
            rollout.start(task)
        rollout.run(seconds)
        return rollout

    def _draw_formulas(self, rng: np.random.Generator, number: int) -> tuple[Formula, Formula]:
        """The formula whose turn it is, and any other."""
        others = [Formula(text) for text in self.formulas.values()]
        return others.pop(number % len(others)), others[rng.integers(len(others))]

    def _mean_reward(self, formula: Formula, rollout: MujocoRollout) -> float:
        whole = rollout.trajectory()
        rewards = formula.bind(self.robot.feature_names)(whole.features)
        return float(np.mean(rewards * ~whole.fallen))

    def _draw_command(self, rng: np.random.Generator) -> np.ndarray:
        """vx, vy and wz, drawn evenly from the commands that are not slow."""
        while math.hypot(*(command := rng.uniform(*self.commands))[:2]) < self._slow:
            pass
        return command

    def _draw_walk(self, rng: np.random.Generator) -> float:
        """A forward speed in m/s."""
        return rng.uniform(self._slow, min(_WALK * self._speed_scale, self.commands[1, 0]))

    def _formula_for(self, values: dict[str, float]) -> Formula:
        """A sum of bumps at these values, each a quarter of its feature's range wide."""
        widths = {name: (f.upper - f.lower) / 4 for name, f in self._features.items()}
        return Formula(" + ".join(f"near({n}, {v:g}, {widths[n]:.2g})" for n, v in values.items()))

    @cached_property
    def _features(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.robot.features}

    @property
    def _size(self) -> float:
        return round(float(self.robot.standing.qpos[2]) / _HEIGHT, 2)

    @property
    def _speed_scale(self) -> float:
        return math.sqrt(self._size)

    @property
    def _slow(self) -> float:
        """The planar speed in m/s below which a command is slow."""
        return min(_SLOW * self._speed_scale, self.commands[1, 0] / 2)


def swing_heights(times: np.ndarray, feet: np.ndarray, speed: float, stride: float) -> list[float]:
    """The greatest height in each whole swing of the feet (ticks, feet, 3), in metres.

    In a swing a foot travels over the floor faster than `speed`, and at least `stride` in all.
    So a foot that is dragged has swings too, of no height.
    """
    heights = []
    for foot in feet.swapaxes(0, 1):
        steps = np.linalg.norm(np.diff(foot[:, :2], axis=0), axis=1)
        for (swing,) in ndimage.find_objects(ndimage.label(steps > speed * np.diff(times))[0]):
            if swing.start > 0 and swing.stop < len(steps) and steps[swing].sum() >= stride:
                heights.append(float(foot[swing.start : swing.stop + 1, 2].max()))
    return heights


def _value(feature: Feature, offset: float) -> float:
    """The value at an offset from −1 to 1, across `_SPAN` of the range about the neutral value."""
    centre = (feature.lower + feature.upper) / 2 if feature.neutral is None else feature.neutral
    value = np.interp(_SPAN * offset, [-1, 0, 1], [feature.lower, centre, feature.upper])
    return float(f"{value:.3g}")


def _asked_and_got(asked: dict[str, float], trajectory: Trajectory) -> Outcome:
    """Each value that was asked for, and that feature's mean, for the report."""
    got = {f"got_{name}": trajectory.mean(name) for name in asked}
    return {f"asked_{name}": value for name, value in asked.items()} | got
