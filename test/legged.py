"""Robots of the kind `mujoco`, stand-in policies and a control loop, for tests."""

from functools import cache
from pathlib import Path

import numpy as np

from zs_robot import Controller, Formula
from zs_robot.control.pipeline import task_encoder
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.config import MujocoConfig
from zs_robot.kinds.mujoco.networks import Architecture, initial_weights
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.sim import Simulation

GO2 = MujocoRobot.load(Path(__file__).parents[1] / "config/robots/go2.yaml")
LEVER = MujocoRobot(
    MujocoConfig(
        kind="mujoco",
        name="lever",
        mjcf="lever.xml",
        servo={"kp": 20, "kd": 2},
        joints={"hinge": {"home": 0, "torque": 10, "speed": 2}},
        features={"hinge": {"range": (-1, 1)}, "speed": {"range": (-2, 2), "sensor": "speed"}},
    ),
    """<mujoco><worldbody><body><joint name="hinge" axis="0 1 0" range="-80 80" armature="0.05"/>
    <geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.02"/></body></worldbody>
    <sensor><jointvel name="speed" joint="hinge"/></sensor></mujoco>""",
)


def untrained(robot):
    architecture = Architecture(hidden=(16,), discount=0.9)
    return Model(
        robot, architecture, initial_weights(robot, architecture, np.random.default_rng(0))
    )


MODELS = {robot.description.name: untrained(robot) for robot in (GO2, LEVER)}
NETWORKS = {name: model.networks() for name, model in MODELS.items()}
POSES = {"go2": Formula("-abs(height - 0.3)"), "lever": Formula("-abs(hinge)")}


@cache
def encoder(name="go2"):
    return task_encoder(MODELS[name])


def peak(task_vector):
    values = NETWORKS["go2"].backward.describe(task_vector[None])[0][0]
    return dict(zip(GO2.feature_names, values, strict=True))


class StandIn:
    """A policy whose output is a function of the senses, and which notes its tasks."""

    def __init__(self, output):
        self.output, self.tasks = output, []

    def reset(self):
        self.tasks.clear()

    def __call__(self, senses, targets, task_vector):
        self.tasks.append(task_vector)
        return self.output(senses._make(map(np.array, senses)))


class Loop:
    """A simulation under a Controller with a task, and a policy that holds `home` until changed."""

    def __init__(self, robot=GO2, speed_scale=1.0, **options):
        self.sim, self.policy = Simulation(robot, **options), StandIn(lambda _: robot.home)
        name, settings = robot.description.name, Settings(speed_scale=speed_scale)
        self.controller = Controller(MODELS[name], settings, lambda _: self.policy)
        self.filter, self.encoder = (
            self.controller.pipeline.safety,
            self.controller.pipeline.encoder,
        )
        self.controller.set_task(POSES[name])

    @property
    def fault(self):
        status = self.controller.status
        return status.detail if status.message == "fault" else ""

    def tick(self, **false):
        command = self.controller.step(self.sim.state()._replace(**false))
        if command is not None:
            self.sim.command(command)
        self.sim.advance(self.sim.robot.period)
        return command

    def run(self, seconds):
        """The base's height after each tick."""
        ticks = range(round(seconds / self.sim.robot.period))
        return np.array([(self.tick(), self.sim.data.qpos[:3][-1])[1] for _ in ticks])
