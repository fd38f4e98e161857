"""The shipped UR5e at run time, against the same networks in eager torch."""

from functools import partial

import mujoco
import mujoco.rollout
import numpy as np
import torch
from published import infer_reward, paper_networks
from scipy.spatial.transform import Rotation
from stopwatch import Stopwatch
from torch import nn

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.fb.device import torch_backend
from zs_robot.fb.model_folder import Model, networks_of
from zs_robot.fb.tracing import TracedFunction
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.evaluation.rewards import BASIC_FAMILIES, bumps
from zs_robot.kinds.arm.sim import Simulation
from zs_robot.kinds.arm.training import explore
from zs_robot.reaching.model.networks import Latent
from zs_robot.reaching.tasks.reward_field import task_field
from zs_robot.tasks.types import Goal, Path, RewardSamples
from zs_robot.workers import usable_cores

SAMPLES = 100_000
KINDS = ("goal", "pose", "reward", "obstacle")
_EPISODES, _TICKS = 10, 600  # of each kind; at most
_SETTLING = 1.1  # s


class Bench:
    """The model in our runtime and in eager torch."""

    def __init__(self, watch: Stopwatch) -> None:
        self._watch, self._model = watch, Model.load("ur5e")
        model, self._backend = self._model, torch_backend(torch.device("cpu"), plain=True)
        weights = {name: self._backend.asarray(w) for name, w in model.weights.items()}
        self._eager = networks_of(model.robot, model.architecture, weights, self._backend)
        self._controller = Controller(model, Settings())

    @torch.no_grad()
    def forward_times(self) -> dict[str, float]:
        """Seconds for one state: from joints to an action, and through the layers alone."""
        controller, eager, draw = self._controller, self._eager, self._draw(0)
        joints, latent = draw.start()[None], self._setpoint(Goal(draw.goal())).latent
        state, task = self._backend.asarray(joints), Latent(*map(self._backend.asarray, latent))
        view = eager.view(eager.observe(state), task)
        networks, inputs = ArmPipeline.of(controller).networks, view.inputs.numpy()
        layers = TracedFunction(
            lambda x: np.tanh(networks.pre_tanh(view._replace(inputs=x))), [inputs]
        )
        paper, z = paper_networks(21, 6, 3)[2], torch.ones(1, 100)
        contenders = {
            "forward_eager": lambda: eager.act(eager.view(eager.observe(state), task)),
            "forward": partial(ArmPipeline.of(controller).runtime.act, joints, latent),
            "layers_eager": partial(self._actor_layers(), view.inputs),
            "layers": partial(layers, inputs),
            "paper_actor_eager": partial(paper, torch.ones(1, 21), z),
        }
        return self._watch.race(contenders, rounds=40, calls=50)

    def tick_times(self, mode: str, kinds=KINDS, device: str = "cpu") -> np.ndarray:
        """Seconds of every `Controller.step` against MuJoCo, from a new task until it ends."""
        controller, times = Controller(self._model, Settings(mode=mode, device=device)), []
        for number in range(self._watch.repeats(_EPISODES)):
            for kind in kinds:
                start, task, obstacles = self._episode(kind, number)
                robot = Simulation(self._model.arm, start, obstacles)
                controller.wind_down()
                controller.set_obstacles(obstacles)
                # Until the new pose is confirmed, ticks only wait, and would flatter the median.
                for _ in range(round(_SETTLING * controller.settings.rate)):
                    controller.step(start)
                controller.set_task(task)
                for _ in range(_TICKS):
                    state, began = robot.positions, self._watch.clock()
                    command = controller.step(state)
                    times.append(self._watch.clock() - began)
                    robot.command(command)
                    robot.advance(1 / controller.settings.rate)
                    if controller.status.message != "running":
                        break
        return np.array(times)

    def goal_time(self) -> float:
        """Seconds for `set_task` with a new goal."""
        draw = self._draw(1)
        goals = [Goal(draw.goal()) for _ in range(self._watch.repeats(200))]
        return float(np.median([self._watch.time(partial(self._setpoint, goal)) for goal in goals]))

    def inference_times(self, count: int = SAMPLES, eager: bool = True) -> dict[str, float]:
        """Seconds from reward samples to z, and to the whole setpoint with its best points."""
        draw, task_encoder = self._draw(2), ArmPipeline.of(self._controller).encoder
        inference, positions = task_encoder.inference, draw.sample_positions(count, even=True)
        rewards = bumps(draw)(positions)

        def to_z() -> np.ndarray:
            field = task_field(RewardSamples(positions, rewards), task_encoder.workspace)
            vector = inference.from_rewards(
                np.float32(field.subsampled()(inference.references))[None]
            )
            return inference.latent(vector).task_vector

        contenders = {
            "samples_to_z": to_z,
            "samples_to_setpoint": lambda: self._setpoint(RewardSamples(positions, rewards)),
        }
        if eager:
            given = map(self._backend.asarray, (positions, rewards))
            contenders["samples_eager"] = partial(infer_reward, self._eager.backward, *given)
        return self._watch.race(contenders, rounds=7)

    def collection_times(self) -> dict[str, float]:
        """Seconds a transition: `explore`, and `mujoco.rollout` alone on the same moves."""
        arm, period, count = self._model.arm, self._model.architecture.period, 16_384

        def collect():
            return explore(arm, period, np.random.default_rng(0), lambda done: done >= count)

        data, model = collect(), arm.compile(margin=arm.description.limits.standoff)
        model.opt.timestep, ramp = period / 40, np.linspace(0, period, 41)[1:, None]
        targets = (data.joints[:, None] + ramp * data.velocities[:, None]).clip(
            arm.lower, arm.upper
        )
        starts = np.hstack([np.zeros((count, 1)), data.joints, np.zeros((count, model.nv))])
        workers = [mujoco.MjData(model) for _ in range(usable_cores())]
        contenders = {
            "collection": collect,
            "rollout": partial(mujoco.rollout.rollout, model, workers, starts, targets),
        }
        return {name: t / count for name, t in self._watch.race(contenders, rounds=3).items()}

    def _actor_layers(self) -> nn.Module:
        layers = []
        for index in range(len(self._model.architecture.hidden) + 1):
            weights = {n: self._model.weights[f"actor.{index}.{n}"] for n in ("weight", "bias")}
            layer = nn.Linear(*weights["weight"].shape[::-1])
            layer.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
            layers += [layer, nn.SiLU()]
        return nn.Sequential(*layers[:-1], nn.Tanh())

    def _episode(self, kind: str, number: int):
        draw = self._draw(3, number, *kind.encode())
        if kind == "obstacle":
            start, goal, obstacles = draw.obstacle_course()
            return start, Goal(goal), obstacles
        if kind == "path":
            start, points = draw.closed_path("circle")
            return start, Path(points), ()
        if kind == "reward":
            points = draw.sample_positions(1000, even=True)
            reward = BASIC_FAMILIES[number % 2](draw)
            return draw.start(), RewardSamples(points, reward(points)), ()
        position, axes = draw.pose()
        turn = Rotation.from_matrix(axes).as_quat() if kind == "pose" else None
        return draw.start(), Goal(position, turn), ()

    def _setpoint(self, task):
        return ArmPipeline.of(self._controller).encoder.encode(task).setpoint

    def _draw(self, *seed: int) -> Generator:
        return Generator(self._model.arm, np.random.default_rng(seed))
