"""A base's controller against the dynamic window approach, and against its own ablations.

    python benchmarks/driving.py rooms [ROOMS] [MODEL]    the first rooms of `zs-robot eval`
    python benchmarks/driving.py tune [ROOMS]             the window's weights, on validation rooms
    python benchmarks/driving.py hostile [TICKS]          the safety filter, under bad policies

All run behind the same safety filter, with the same memory of the lidar and the same parking.
"""

import itertools
import json
import sys
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.evaluation.suite import Stream, load_suite
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.diff_drive.control import policy_of_mode
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.kinds.diff_drive.evaluation.rooms import draw_room
from zs_robot.kinds.diff_drive.planning.assisted import MobileAssisted
from zs_robot.kinds.diff_drive.planning.mpc import (
    SteeringRolloutModel,
)
from zs_robot.kinds.diff_drive.planning.servos import Parking
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.control.rollout_model import FBRolloutModel
from zs_robot.robots.footprints import Footprint
from zs_robot.robots.poses import moved, point_at, seen_from, wrapped
from zs_robot.tasks.types import Goal


class DynamicWindow:
    """Fox, Burgard and Thrun (1997): of the twists that can be reached soon, the best free arc."""

    activity = ""
    _WINDOW, _HORIZON, _STEPS, _SIGHT = 0.25, 1.0, 8, 0.8  # s, s, count, m

    def __init__(self, controller, clearance_weight=0.5, speed_weight=0.4):
        self._obstacle_map, self._base = controller.obstacle_map, controller.model.base
        self._weights, self._parking = (1, clearance_weight, speed_weight), Parking()
        self._twist = np.zeros(2)

    def track(self, setpoint, pose):
        """Take this tick's setpoint."""
        self._target = setpoint.points[0]
        return self._target

    def __call__(self, pose):
        """The command at `pose`."""
        if (twist := self._parking.twist(pose, self._target, None)) is not None:
            return VelocityCommand(twist)
        base, limits = self._base, self._base.description.limits
        shares = np.array(list(itertools.product(np.linspace(-1, 1, 7), np.linspace(-1, 1, 21))))
        changes = self._WINDOW * shares * [limits.acceleration, limits.turn_acceleration]
        twists = base.feasible((self._twist + changes).clip([0, -np.inf]))
        poses, step = [np.tile(pose, (len(twists), 1))], self._HORIZON / self._STEPS
        for _ in range(self._STEPS):
            poses.append(moved(poses[-1], twists * step))
        end, sight = poses[-1], min(self._SIGHT, np.linalg.norm(self._target - point_at(pose)))
        for _ in range(self._STEPS):  # clearance is how far the way is free after the arc
            poses.append(moved(poses[-1], 0 * twists + [sight / self._STEPS, 0]))
        gaps = self._obstacle_map.distances(point_at(np.concatenate(poses)), base.standoff + 0.02)
        gaps = gaps.reshape(len(poses), -1)
        free = np.logical_and.accumulate(gaps[1:] >= gaps[0, 0] - 1e-3)
        stopping = limits.reaction_time + twists[:, 0] / limits.acceleration
        admissible = step * free[: self._STEPS].sum(0) >= stopping
        x, y, _ = (self._target - point_at(end)).T
        heading = 1 - np.abs(wrapped(np.arctan2(y, x) - end[:, 2])) / np.pi
        clearance = free[self._STEPS :].mean(0)
        objective = np.dot(self._weights, [heading, clearance, twists[:, 0] / limits.speed])
        self._twist = twists[np.where(admissible, objective, -np.inf).argmax()]
        return VelocityCommand(self._twist)


def assisted(controller, learned, detours):
    """`assisted` mode, with or without the model and the detours."""
    rollout_model = (
        FBRolloutModel(controller.runtime) if learned else SteeringRolloutModel(controller.model)
    )
    return MobileAssisted(rollout_model, controller.rolling_window, controller.settings, detours)


CONTROLLERS = {
    "assisted": policy_of_mode,
    "no model": partial(assisted, learned=False, detours=True),
    "assisted, no detours": partial(assisted, learned=True, detours=False),
    "no model, no detours": partial(assisted, learned=False, detours=False),
    "dynamic window": DynamicWindow,
}


def room_scores(model, policy, count, stream=Stream.TEST):
    """The figures of the first `count` rooms."""
    suite = load_suite(model, "assisted", stream=stream, policy=policy)
    return suite.score(suite.measure({"room": count}))["room"]


class Hostile:
    """Charges at the nearest thing, forwards or backwards, or asks for wild twists."""

    activity = "attacking"

    def __init__(self, obstacle_map, rng):
        self._obstacle_map, self._rng, self._plan, self._ticks = obstacle_map, rng, None, 0

    def track(self, setpoint, pose):
        """The setpoint is ignored."""
        return setpoint.points[0]

    def __call__(self, pose):
        """The command at `pose`."""
        if self._ticks % 60 == 0:
            self._plan, self._wild = (
                self._rng.choice([-1, 0, 0, 1]),
                self._rng.normal([0.1, 0], [0.3, 30]),
            )
        self._ticks += 1
        things = seen_from(pose, self._obstacle_map.around(point_at(pose), 2.0))
        if self._plan == 0 or len(things) == 0:
            return VelocityCommand(self._wild)
        x, y, _ = self._plan * things[np.linalg.norm(things, axis=1).argmin()]
        return VelocityCommand(
            np.array([self._plan, 4 * np.arctan2(y, x) + self._rng.normal(0, 3)])
        )


def hostile(model, ticks, ticks_per_room=2000):
    """Contacts, the least true gap, and the greatest use of each limit."""
    limits, rng = model.base.description.limits, np.random.default_rng(0)
    contacts, least, uses = 0, np.inf, []
    for number in range(max(1, ticks // ticks_per_room)):
        room = draw_room(rng, trap=number % 2 == 1)
        controller = Controller(model, Settings(), lambda c: Hostile(c.obstacle_map, rng))
        rollout = MobileRollout(controller, room.start, room.obstacles)
        controller.set_task(Goal(room.goal))
        rollout.run(min(ticks, ticks_per_room) / controller.settings.rate)
        twists, places = np.array(rollout.commands), np.array(rollout.states)[:, :3] * [1, 1, 0]
        outlines = KDTree(np.concatenate([Footprint(one).outline() for one in room.obstacles]))
        least = min(least, outlines.query(places)[0].min() - model.base.description.radius)
        contacts += rollout.simulation.touched
        rate, speeds = controller.settings.rate, twists[:, 0]
        speeding_up = np.diff(np.abs(speeds)).max()
        uses.append(
            {
                "wheel speed": np.abs(model.base.wheel_speeds(twists)).max() / limits.speed,
                "reverse speed": -speeds.min() / limits.reverse_speed,
                "turn speed": np.abs(twists[:, 1]).max() / limits.turn_speed,
                "acceleration": rate * speeding_up / limits.acceleration,
                "turn acceleration": rate
                * np.abs(np.diff(twists[:, 1])).max()
                / limits.turn_acceleration,
            }
        )
    greatest = {name: float(max(use[name] for use in uses)) for name in uses[0]}
    return {"contacts": int(contacts), "least_gap_m": float(least), "uses": greatest}


def main(what, count=None, model="turtlebot3"):
    """Print one line of JSON for each result."""
    model = Model.load(model)
    if what == "hostile":
        print(json.dumps(hostile(model, int(count or 100_000))))
    elif what == "tune":
        for weights in itertools.product((0.5, 1.5), (0.1, 0.4, 1.2)):
            policy = partial(DynamicWindow, clearance_weight=weights[0], speed_weight=weights[1])
            figures = room_scores(model, policy, int(count or 12), Stream.VALIDATION)
            print(json.dumps({"weights": weights} | figures), flush=True)
    else:
        for name, policy in CONTROLLERS.items():
            figures = room_scores(model, policy, int(count or 60))
            print(json.dumps({"controller": name} | figures), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
