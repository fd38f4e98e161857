"""A tabletop controller in simulation, under policies that the tests script."""

import functools
import math

import numpy as np

from zs_robot import Controller, ObjectGoal, TabletopSimulation
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.tabletop.networks import Architecture, initial_weights
from zs_robot.kinds.tabletop.policy import ToolCommand
from zs_robot.robots.robot import load_robot

load = functools.cache(load_robot)


def turned(yaw):
    return [0, 0, math.sin(yaw / 2), math.cos(yaw / 2)]


class Script:
    """A policy that gives a function of the time and one `ToolState` its commands."""

    period = 0.04

    def __init__(self, function, pipeline):
        self.function, self.pipeline = function, pipeline

    def reset(self):
        pass

    def __call__(self, state, _):
        state = type(state)(*(part[0] for part in state))
        velocity, width = self.function(self.pipeline, state)
        return ToolCommand(np.array(velocity, float), width)


def heading(*way):
    """A policy that goes to each of some (x, y, z, width) in turn, and then on at a velocity."""
    *points, (*velocity, last_width) = way

    def policy(_, state):
        while points and math.dist(points[0], [*state.tool[:3], state.width]) < 0.003:
            points.pop(0)
        if not points:
            return [*velocity, 0], last_width
        return [*8 * (points[0][:3] - state.tool[:3]), 0], points[0][3]

    return policy


def grasping(then=None):
    """A policy that grasps the object, and then does `then`, or else takes it to its goal."""

    def policy(pipeline, state):
        robot, task = pipeline.robot, pipeline.target
        if pipeline.held or pipeline.object[2] > robot.features[2].lower + 0.003:
            if then:
                return then(pipeline, state)
            error = task.error(pipeline.object)
            error[2] += min(0.03 * robot.scale, math.hypot(*error[:2])) * (not task.in_air)
            return 5 * error, 0.0
        error = pipeline.object - state.tool - [0, 0, robot.object_half_size[2] / 2, 0]
        error[3] = math.remainder(error[3], math.pi / 2)
        off = math.hypot(*error[:2]) + 0.02 * abs(error[3])
        error[2] += robot.max_width * 0.6 * (off > 0.012 * robot.scale)
        return 8 * error, robot.max_width * (error[2] < -0.003 or off > 0.012 * robot.scale)

    return policy


class Bench:
    def __init__(
        self, policy, robot="ur5e_cube", mode="policy", pose=None, obstacles=(), **options
    ):
        self.robot = load(robot) if isinstance(robot, str) else robot
        architecture = Architecture(hidden=(8,), discount=0.9, period=0.12)
        weights = initial_weights(self.robot, architecture, np.random.default_rng(0))
        self.controller = Controller(
            Model(self.robot, architecture, weights),
            Settings(mode=mode, rate=50),
            functools.partial(Script, policy),
        )
        self.controller.set_obstacles(obstacles)
        self.sim = TabletopSimulation(self.robot, obstacles=obstacles, **options)
        self.sim.reset(options.get("start"), pose)
        self.forces, self.poses, self.commands = np.zeros(2), [], []
        self.alter = lambda state: state
        self.run(0.2)

    @property
    def object(self):
        return np.array([*self.sim.features().values()])

    def start(self, *goal):
        self.controller.set_task(ObjectGoal(*goal or [(0.4, 0.1, 0.1)]))
        return self

    def run(self, seconds, until=None):
        """Step for that long, or until the status's message is `until`, or `until()` holds."""
        for _ in range(round(50 * seconds)):
            self.commands.append(self.controller.step(self.alter(self.sim.state())))
            self.sim.command(self.commands[-1])
            self.sim.advance(0.02)
            self.forces = np.maximum(self.forces, self.sim.forces())
            self.poses.append(self.object)
            if until and (until() if callable(until) else self.controller.status.message == until):
                break
        assert not self.sim.forbidden_contacts, self.sim.forbidden_pair
        return self.controller.status

    def lift(self):
        """Run the task until the object is 4 cm up."""
        self.run(6, lambda: self.object[2] > self.robot.features[2].lower + 0.04)
        assert self.controller.pipeline.held
        return self
