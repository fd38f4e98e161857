"""Pretraining for the kind `mujoco`."""

import threading

import mujoco
import numpy as np
import pytest
import torch
import yaml
from legged import GO2, LEVER, NETWORKS
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zs_robot import InputError
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint
from zs_robot.fb.job import Job, shipped_recipe
from zs_robot.fb.model_folder import Model
from zs_robot.fb.on_policy.cosines import MIXING, MODES, first_mixing
from zs_robot.fb.on_policy.experience import Outcome
from zs_robot.fb.on_policy.rollouts import advantages
from zs_robot.fb.pretrain import pretrain
from zs_robot.fb.run_folder import RunFolder
from zs_robot.fb.setup import robot_setup
from zs_robot.kinds.mujoco.backward import FeatureSpace
from zs_robot.kinds.mujoco.collector import Collector
from zs_robot.kinds.mujoco.inference import RewardInference
from zs_robot.kinds.mujoco.networks import initial_weights
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer
from zs_robot.kinds.mujoco.physics import MujocoPhysics
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.symmetry import find_symmetry
from zs_robot.kinds.mujoco.training import mean_features, new_learner

SMALL = {"architecture": {"hidden": [32, 32], "discount": 0.9}, "robots": 64, "minibatches": 4}


def lever_job(folder, recipe=None, **options):
    """The files of the lever and of a small recipe, and a job for them."""
    (folder / "lever.xml").write_text(LEVER.mjcf)
    (folder / "lever.yaml").write_text(yaml.safe_dump(LEVER.description.model_dump(mode="json")))
    values = yaml.safe_load(shipped_recipe("mujoco").read_text()) | SMALL | (recipe or {})
    (folder / "recipe.yaml").write_text(yaml.safe_dump(values))
    files = {"robot": str(folder / "lever.yaml"), "recipe": folder / "recipe.yaml"}
    return Job(out=folder / "model", device="cpu", **files | options)


@pytest.fixture(scope="module", autouse=True)
def one_core():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "usable_cores", lambda: 1)
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The folder of a trained lever, and the job's reports."""
    job, reports = lever_job(tmp_path_factory.mktemp("lever"), updates=200), []
    pretrain(job, reports.append)
    return job.out, reports


@pytest.mark.slow
def test_the_lever_reaches_an_angle_with_its_task_vector_and_not_with_another(trained):
    networks, angles = Model.load(trained[0]).networks(), np.linspace(-0.7, 0.7, 8)
    inference = RewardInference(networks.backward)
    vectors = np.array([inference.goal({"hinge": angle}) for angle in angles])

    def error(task_vectors):
        features, _ = mean_features(LEVER, networks, task_vectors, np.random.default_rng(0))
        return np.abs(features[:, 0] - angles).mean()

    assert error(vectors) < 0.08
    assert error(np.roll(vectors, 4, 0)) > 0.6


def test_the_fb_loss_moves_b_and_keeps_it_orthonormal(trained, tmp_path):
    model, start = Model.load(trained[0]), first_mixing(FeatureSpace(LEVER).pairs)
    assert np.abs(model.weights[MIXING] - start).max() > 0.01
    midpoints = (np.arange(64) + 0.5) / 64
    embedded = model.networks().backward(
        np.stack(np.meshgrid(midpoints, midpoints), -1).reshape(-1, 2)
    )
    assert np.allclose(embedded.T @ embedded / 64**2, np.eye(embedded.shape[1]), atol=1e-4)

    job = lever_job(tmp_path, {"backward_learning_rate": 0}, updates=3)
    pretrain(job)
    assert np.allclose(Model.load(job.out).weights[MIXING], start, atol=1e-5)


def test_two_cores_simulate_half_of_the_robots_each_and_a_seed_repeats(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 2)
    step, seen = Collector.step, set()

    def noted(collector, actions):
        seen.add((threading.current_thread() is threading.main_thread(), len(actions)))
        return step(collector, actions)

    monkeypatch.setattr(Collector, "step", noted)
    job = lever_job(tmp_path, {"robots": 257}, updates=3, overwrite=True)
    first, second = (pretrain(job) and Model.load(job.out).weights for _ in range(2))
    assert seen == {(True, 129), (False, 128)}
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_the_gradients_of_two_shares_are_averaged(tmp_path):
    recipe = robot_setup(lever_job(tmp_path, {"epochs": 1, "minibatches": 1, "soap": False})).recipe
    weights = initial_weights(LEVER, recipe.architecture, np.random.default_rng(0))
    cpu, engines = torch.device("cpu"), [MujocoPhysics(), MujocoPhysics()]
    learner = new_learner(LEVER, recipe, weights, cpu, np.random.default_rng(0), engines)
    losses, own = learner._policy_losses, []

    def noted(batch, *schedule):
        value = losses(batch, *schedule)[0]["policy"]
        own.extend(torch.autograd.grad(value, learner._rounded["actor.0.bias"], retain_graph=True))
        return {"policy": 1e-3 * value}, torch.zeros(())  # too small to be clipped

    learner._policy_losses = noted
    learner.update(0.0)
    assert not torch.allclose(*own, atol=1e-4)
    mean = 1e3 * learner.weights["actor.0.bias"].grad
    torch.testing.assert_close(mean, sum(own).float() / 2, rtol=0, atol=0.02 * mean.abs().max())


def test_an_advantage_stops_at_a_fall_and_takes_a_replaced_task_to_go_on():
    ended, fallen = torch.zeros(2, 3, 3)
    ended[1, 1:] = fallen[1, 2] = 1  # the second robot's task is replaced, and the third falls
    values = torch.tensor([10.0, 20, 30, 40]).reshape(4, 1, 1).expand(4, 3, 1)
    gaps = advantages(torch.ones(3, 3, 1), values, Outcome(None, None, fallen, ended), 0.5, 0.5)
    assert gaps[..., 0].T.tolist() == [[-0.5625, -6.25, -9], [-1.25, -9, -9], [-3.75, -19, -9]]


def test_progress_has_the_levers_own_metric_and_no_made_up_time(trained):
    folder, reports = trained
    assert reports[0].seconds_left is None
    assert reports[0].describe().startswith("training, feature error")
    assert [one for one in reports if one.stage == "training"][-1].seconds_left == 0
    assert reports[-1].metrics[0].value < reports[0].metrics[0].value
    curves = EventAccumulator(str(RunFolder(folder).curves)).Reload().Tags()["scalars"]
    assert {"feature/error", "loss/policy", "loss/forward_backward"} <= set(curves)
    assert Model.load(folder).scores["policy"]["feature"]["episodes"] >= 1


def test_a_resumed_run_keeps_its_optimiser_and_its_adapted_learning_rate(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    job = lever_job(tmp_path, updates=5, resume=True)
    with pytest.raises(KeyboardInterrupt):
        pretrain(job, interrupt)
    stored, setup = Checkpoint(RunFolder(job.out).checkpoint), robot_setup(job)
    learner = setup.begin(stored.run, stored, torch.device("cpu"), print)
    stored.restore(learner)
    assert learner._rate == stored.weights["learning_rate"] != setup.recipe.learning_rate / 2
    assert all(optimiser.state for optimiser in learner.optimisers.values())
    with pytest.raises(InputError, match="robot other than 'go2'"):
        pretrain(Job(robot="go2", out=job.out, resume=True))
    assert pretrain(job).training["updates"] == 5
    assert "learning_rate" not in Model.load(job.out).weights


@pytest.mark.parametrize(
    "option",
    [
        {"method": "visr"},
        {"command_topic": "a"},
    ],
)
def test_an_option_that_does_not_apply_is_refused(tmp_path, option):
    flag = "--" + next(iter(option)).replace("_", "-")
    with pytest.raises(InputError, match=f"{flag} does not apply to 'go2'"):
        pretrain(Job(robot="go2", out=tmp_path / "model", **option))
    assert not (tmp_path / "model").exists()


def test_a_run_that_diverges_says_so(tmp_path):
    with pytest.raises(InputError, match="training diverged"):
        pretrain(lever_job(tmp_path, {"learning_rate": 1e30}, updates=3))


def mirrored(vector, mirror):
    return mirror.signs * vector[..., mirror.order]


def test_mirrored_actions_give_the_go2_mirrored_observations():
    inputs, actions = find_symmetry(GO2, FeatureSpace(GO2))

    def observation(action):
        data, observer = mujoco.MjData(GO2.model), Observer(GO2, 1)
        data.qpos, data.ctrl = GO2.standing.qpos, GO2.home + ACTION_SCALE * action
        for _ in range(10):
            mujoco.mj_step(GO2.model, data, round(GO2.period / GO2.model.opt.timestep))
            now = GO2.read(data.qpos[None], data.qvel[None], data.sensordata[None])
            senses = now.positions, now.velocities, now.up, now.gyro, data.ctrl[None]
            seen = observer(*senses)[0]
        return seen

    action = np.random.default_rng(0).uniform(-1, 1, 12)
    ours, image = observation(action), observation(mirrored(action, actions))
    padded = np.pad(ours, (0, len(inputs.order) - len(ours)))
    assert np.abs(ours[[0, 1, 3, 4, 5]]).min() > 0.03  # so that a wrong sign would show
    assert np.allclose(mirrored(padded, inputs)[: len(ours)], image, atol=0.02)


def test_a_mirrored_reward_gives_the_go2_mirrored_task_inputs():
    backward, rng = NETWORKS["go2"].backward, np.random.default_rng(0)
    names, (inputs, _) = GO2.feature_names, find_symmetry(GO2, backward.space)
    other_side = {"FL": "FR", "FR": "FL", "RL": "RR", "RR": "RL"}
    order = [names.index(other_side.get(name[:2], name[:2]) + name[2:]) for name in names]
    signs = np.where(np.isin(names, ["vy", "wz", "roll"]), -1, 1)
    modes = np.arange(1, 1 + MODES)
    single = rng.normal(size=(4, len(names), MODES)) / modes
    joint = 0.1 * rng.normal(size=(4, len(backward.space.pairs), 2)) * [1, 0]
    ours = backward.join(single, joint)
    image = backward.join(
        single[:, order] * signs[:, None] ** modes,
        joint * signs[backward.space.pairs].prod(1)[:, None],
    )
    (peaks, task), (image_peaks, image_task) = map(backward.describe, (ours, image))
    assert np.allclose(image_peaks, signs * peaks[:, order], atol=1e-5)
    padded = np.pad(task, [(0, 0), (len(inputs.order) - task.shape[1], 0)])
    assert np.allclose(mirrored(padded, inputs)[:, -task.shape[1] :], image_task, atol=1e-4)


def test_a_robot_whose_features_are_lopsided_has_no_mirror():
    values = GO2.description.model_dump()
    values["features"]["vy"]["range"] = (-0.5, 1)
    robot = MujocoRobot(type(GO2.description)(**values), GO2.mjcf)
    assert find_symmetry(robot, FeatureSpace(robot)) is None
