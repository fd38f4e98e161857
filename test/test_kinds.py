"""The contract that every kind of robot meets, and a toy kind that shows how little it takes."""

import dataclasses
import pickle

import numpy as np
import pytest
import toy_kind

from zs_robot import (
    Controller,
    Formula,
    InputError,
    MobileSimulation,
    MujocoSimulation,
    Obstacle,
    RewardSamples,
    Scan,
    Simulation,
    TabletopSimulation,
    Velocity,
)
from zs_robot.control.pipeline import task_encoder
from zs_robot.evaluation.suite import load_suite
from zs_robot.fb.job import Job
from zs_robot.fb.model_folder import Model
from zs_robot.fb.pretrain import pretrain
from zs_robot.kinds import registry


class Rig:
    """A controller and its simulated robot. `state()` reads it, and `send(command)` drives it."""

    def __init__(self, model, formula):
        self.controller, self.formula = Controller.load(model), Formula(formula)
        self.robot, self.period = self.controller.model.robot, 1 / self.controller.settings.rate

    def send(self, command):
        if command is not None:
            self.sim.command(command)
        self.sim.advance(self.period)

    def run(self, seconds):
        for _ in range(round(seconds / self.period)):
            self.send(self.controller.step(self.state()))
        return self.controller.status

    def reward(self):
        features = {name: np.array([value]) for name, value in self.features().items()}
        return self.formula.bind(features)(features)[0]


class ArmRig(Rig):
    def __init__(self, _):
        super().__init__("ur5e", "-distance(0.4, -0.2, 0.3)")
        self.sim = Simulation(self.robot)

    def state(self):
        return self.sim.positions

    def features(self):
        return dict(zip("xyz", self.sim.tool, strict=True))


class BaseRig(Rig):
    def __init__(self, _):
        super().__init__("turtlebot3", "-distance(0.4, 0.1)")
        self.sim = MobileSimulation(self.robot)

    def state(self):
        self.controller.set_scan(self.sim.scan())
        return self.sim.odometry

    def features(self):
        return dict(zip("xy", self.sim.odometry, strict=False))


class LeggedRig(Rig):
    def __init__(self, _):
        super().__init__("go2", "-abs(vx - 1)")
        self.sim = MujocoSimulation(self.robot, standing=True)
        self.state, self.features = self.sim.state, self.sim.features


class TabletopRig(Rig):
    def __init__(self, _):
        super().__init__("ur5e_cube", "-distance(0.5, 0.08)")
        self.sim = TabletopSimulation(self.robot)
        self.state, self.features = self.sim.state, self.sim.features


class ToyRig(Rig):
    def __init__(self, request):
        super().__init__(request.getfixturevalue("toy_model"), "-abs(speed - 0.7)")
        self.speed = -0.5

    def state(self):
        return self.speed

    def send(self, command):
        self.speed = toy_kind.spin(self.speed, command or 0)

    def features(self):
        return {"speed": self.speed}


RIGS = {
    "arm": ArmRig,
    "differential_base": BaseRig,
    "mujoco": LeggedRig,
    "tabletop": TabletopRig,
    "toy": ToyRig,
}


@pytest.fixture(scope="module")
def toy_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    (folder / "wheel.xml").write_text("<mujoco/>")
    (folder / "wheel.yaml").write_text("{kind: toy, name: wheel, mjcf: wheel.xml, rate: 20}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_PACKAGES", dict(registry._PACKAGES))
        registry.register("toy", "toy_kind")
        pretrain(Job(robot=str(folder / "wheel.yaml"), out=folder / "model", updates=600))
        yield folder / "model"


@pytest.fixture(params=[*registry.names(), "toy"])
def rig(request):
    made = RIGS[request.param](request)
    assert made.robot.description.kind == request.param
    return made


def test_a_toy_kind_is_pretrained_and_evaluated(toy_model):
    def error(model):
        suite = load_suite(model, "policy")
        return suite.score(suite.measure(suite.plan(12)))["speed"]["error"]

    model = Model.load(toy_model)
    shuffled = model.weights | {"output": np.roll(model.weights["output"], 1, 0)}
    assert error(model) < 0.15 < 0.3 < error(dataclasses.replace(model, weights=shuffled))


def test_every_kind_meets_the_contract(rig):
    controller = rig.controller
    assert controller.status.message == "waiting"
    assert controller.step(rig.state()) is None
    assert (controller.status.message, controller.target) == ("idle", None)

    # A bad task is refused by name, and changes nothing.
    for bad, cause in [("go", "not str"), (Formula("nothing"), rig.robot.features[0].name)]:
        with pytest.raises(InputError, match=cause):
            controller.set_task(bad)
    assert (controller.status.message, controller.task_id) == ("idle", 0)
    assert controller.status.rejected

    # A formula that another process has encoded is the same task as the formula itself.
    encoded = task_encoder(controller.model).encode(rig.formula, controller.task_context)
    controller.set_task(pickle.loads(pickle.dumps(encoded)))
    controller.set_task(rig.formula)
    before = rig.reward()
    status = rig.run(3)
    assert (status.message in ("running", "reached"), status.task_id) == (True, 1)
    assert rig.reward() > before / 3
    assert controller.target.task_vector.ndim == 1
    assert controller.target.points.shape[1:] == controller.predicted_path().shape[1:] == (3,)

    # A stop latches, and no task comes back after it.
    controller.estop(True)
    for refused in (controller.resume, lambda: controller.set_task(rig.formula)):
        with pytest.raises(InputError, match="estop"):
            refused()
    assert rig.run(0.5).message == "stopped"
    while controller.stopping:
        rig.run(rig.period)
    controller.estop(False)
    assert controller.resume()
    assert (rig.run(0.5).message, controller.has_task) == ("idle", False)

    # The loss of the state in a task is a fault.
    controller.set_task(rig.formula)
    assert rig.run(0.5).task_id == 2
    for _ in range(2):
        controller.step(None, "the state is stale")
    assert controller.status.message == "fault"
    assert "stale" in controller.status.detail
    assert isinstance(controller.wind_down(), list)
    assert not controller.stopping


def test_a_kind_that_cannot_honour_a_guard_refuses_it_and_stops(toy_model):
    controller = Controller.load(toy_model)
    controller.set_obstacles([])
    controller.set_map(None)
    for call, given in [
        (controller.set_scan, Scan([0, 1], [1, 1])),
        (controller.set_obstacles, [Obstacle("box", (1, 0, 0), (1, 1, 1))]),
    ]:
        controller.resume()
        controller.set_task(Formula("speed"))
        with pytest.raises(InputError, match="the kind 'toy' takes no"):
            call(given)
        assert (controller.status.message, controller.has_task) == ("fault", False)


def test_an_arm_and_a_base_take_only_the_features_that_they_have():
    arm, base = Controller.load("ur5e"), Controller.load("turtlebot3")
    flat = RewardSamples({"y": [0, 1], "x": [0.5, 0.3]}, [0, 1])
    base.set_task(flat)
    assert base.target.points[0] == pytest.approx([0.3, 1, 0], abs=0.02)
    for controller, task, cause in [
        (arm, RewardSamples({"yaw": [0, 1]}, [0, 1]), "no feature 'yaw'"),
        (base, RewardSamples({"vy": [0, 1]}, [0, 1]), "no feature 'vy'"),
        (base, Formula("z"), "no feature 'z'"),
        (arm, Formula("x - x"), "equal everywhere"),
        (arm, Formula("log(x)"), "not finite"),
        (base, Velocity(0.1), "not Velocity"),
    ]:
        with pytest.raises(InputError, match=cause):
            controller.set_task(task)
