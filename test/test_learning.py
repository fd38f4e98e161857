"""The learner's fast paths, against plain ones."""

import tracemalloc

import numpy as np
import pytest
import torch
import yaml
from learning import shuffled
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

from zs_robot import InputError
from zs_robot.fb import kernels
from zs_robot.fb.device import torch_backend
from zs_robot.fb.job import Job
from zs_robot.fb.losses import forward_backward_loss, forward_loss
from zs_robot.fb.model_folder import Model
from zs_robot.fb.setup import robot_setup
from zs_robot.reaching.learning import learner as forward_backward
from zs_robot.reaching.learning.collection import data_source
from zs_robot.reaching.learning.initial_weights import initial_weights, rho_sample
from zs_robot.reaching.learning.recipe import load_recipe
from zs_robot.reaching.learning.setup import median_goal_error
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.robots.robot import load_robot
from zs_robot.storage import write_arrays

CPU = torch.device("cpu")


def small_start(name):
    """A robot, its data twice over, a small recipe and initial weights."""
    robot, rng = load_robot(name), np.random.default_rng(0)
    recipe = load_recipe(robot)
    sizes = recipe.architecture.model_copy(update={"dimension": 24, "hidden": (64, 64)})
    small = {"architecture": sizes, "references": 256, "dictionary_size": 48, "batch_size": 128}
    recipe = recipe.model_copy(update=small | {"horizon": 2})
    data = data_source(robot).explore(robot, sizes.period, rng, lambda count: True)
    return robot, data, data, recipe, initial_weights(robot, data, recipe, rng)


@pytest.fixture(scope="module", params=["ur5e", "turtlebot3"])
def start(request):
    return small_start(request.param)


def learner_of(start, device=CPU, plain=False):
    backend = torch_backend(device, plain=plain)
    return forward_backward.ModelBasedLearner(*start, device, backend)


def gradients(learner):
    return {name: w.grad.cpu() for name, w in learner.weights.items() if w.grad is not None}


def assert_alike(ours, theirs, tolerance):
    assert ours.keys() == theirs.keys()
    for name, tensor in ours.items():
        assert (tensor - theirs[name]).norm() <= tolerance * tensor.norm(), name


@pytest.mark.patient
def test_fb_learns_to_reach_goals_from_real_transitions_and_not_from_shuffled_ones(arm):
    recipe = load_recipe(arm)
    sizes = {"dimension": 48, "hidden": (64, 64), "step_hidden": (64,)}
    sizes = recipe.architecture.model_copy(update=sizes)
    small = {"references": 1024, "dictionary_size": 96, "batch_size": 128, "learning_rate": 3e-3}
    recipe = recipe.model_copy(update=small | {"architecture": sizes})

    def goal_error(data):
        torch.manual_seed(0)
        rng = np.random.default_rng(0)
        even = rho_sample(arm, data, rng)
        learner = learner_of((arm, data, even, recipe, initial_weights(arm, even, recipe, rng)))
        for update in range(600):
            learner.update(update / 600)
        return median_goal_error(Model(arm, sizes, learner.export()))

    data = data_source(arm).explore(
        arm, sizes.period, np.random.default_rng(0), lambda count: count >= 16_000
    )
    errors = goal_error(data), goal_error(shuffled(data, "next_joints"))
    assert errors[0] < 0.04 < errors[1]


def test_the_loss_for_a_fixed_b_has_the_gradient_of_the_whole_loss():
    torch.manual_seed(0)
    forward, arrived, onward, backward = torch.randn(4, 32, 7, dtype=torch.double)
    parts, covariance = (forward.requires_grad_(), arrived, onward), backward.T @ backward / 32
    losses = forward_backward_loss(*parts, backward, 0.9), forward_loss(*parts, covariance, 0.9)
    assert torch.allclose(*(torch.autograd.grad(loss, forward)[0] for loss in losses))


def test_the_closed_forms_agree_with_lapack():
    torch.manual_seed(0)
    matrices, columns = torch.randn(200, 3, 3), torch.randn(200, 3, 1)
    assert torch.allclose(matrices @ kernels.solve(matrices, columns), columns, atol=1e-3)
    matrices = matrices + matrices.mT
    matrices[:3] = torch.tensor([[0.0, 0, 0], [2, 2, 2], [-1, 3, 3]]).diag_embed()
    exact = torch.linalg.eigvalsh(matrices)[:, -1:]
    assert torch.allclose(kernels.top_eigenvalue(matrices), exact, atol=1e-5)


def test_quick_kernels_give_the_gradients_of_plain_ones(start, monkeypatch):
    monkeypatch.setattr(kernels, "_LEAST_WORK", 0)
    learners = [learner_of(start, plain=plain) for plain in (True, False)]
    batch = learners[0]._model_rollouts.draw()
    for learner in learners:
        learner._model_rollouts.draw = lambda: batch
        torch.manual_seed(0)  # for the pace of the rollouts
        learner.update(0.5)
    assert_alike(*map(gradients, learners), 2e-3)


class HostWatch(TorchDispatchMode):
    """Notes what a CUDA graph cannot hold: values passed to or from the host, and LAPACK."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, arguments, options=None):
        words = ("scalar_dense", "lift_fresh", "nonzero", "unique", "masked_select", "linalg")
        name = str(operation).replace("linalg_cross", "").replace("linalg_vector_norm", "")
        if any(word in name for word in words):
            self.seen.add(name)
        return operation(*arguments, **options or {})


@pytest.mark.slow
def test_replayed_steps_learn_as_eager_ones_and_never_need_the_host(start, monkeypatch):
    """A trace stands in for a CUDA graph: both freeze all that Python did."""
    watch = HostWatch()

    def warmed(step, _):
        step()
        with watch:
            step()
        return step

    def traced(step, _):
        step()
        return make_fx(step)()

    results = []
    for capture in (warmed, traced):
        monkeypatch.setattr(forward_backward, "captured", capture)
        torch.manual_seed(0)
        learner = learner_of(start, plain=True)
        for progress in [0.02, 0.04, *np.linspace(0.1, 0.9, 36)]:
            learner.update(progress)
        results.append({name: torch.tensor(w) for name, w in learner.export().items()})
    assert watch.seen == set()
    assert_alike(*results, 1e-5)
    assert not np.allclose(results[0]["actor.0.weight"], start[-1]["actor.0.weight"], atol=1e-3)


@pytest.mark.gpu
def test_a_gpu_takes_the_steps_that_a_cpu_takes(start):
    start = *start[:3], start[3].model_copy(update={"slowdown": 0}), start[4]  # which is random
    learners = [learner_of(start, torch.device(name)) for name in ("cpu", "cuda")]
    batch, results = learners[0]._model_rollouts.draw(), []
    for learner in learners:
        placed = tuple(part.to(learner._device) for part in batch)
        learner._model_rollouts.draw = lambda placed=placed: placed
        results.append({name: loss.item() for name, loss in learner.update(0.5).items()})
        learner.update(0.5)
        results[-1]["value afterwards"] = learner.update(0.5)["value"].item()
    assert results[1] == pytest.approx(results[0], rel=0.1)
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(20):
            learners[1].update(0.5)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_datasets_are_joined_and_learned_from_without_being_read_into_memory(
    arm, tmp_path, monkeypatch
):
    monkeypatch.setattr("zs_robot.storage._CHUNK", 4096)
    monkeypatch.setattr(forward_backward, "CAPACITY", 4096)
    numbers = np.arange(200_000, dtype=np.float32)[:, None].repeat(6, 1)
    Transitions(numbers, 0 * numbers, -numbers, 0.2).save(tmp_path / "one", arm)
    tracemalloc.start()
    one = Transitions.load(tmp_path / "one", arm)
    one.save(tmp_path / "two", arm, [one])
    two = Transitions.load(tmp_path / "two", arm)
    held, seen = (
        forward_backward.DeviceDataset(two, arm, torch_backend(CPU)),
        torch.zeros(200_000, dtype=bool),
    )
    for _ in range(1000):
        held.refresh()
        joints, _, next_joints = held.batch(256)
        seen[joints[:, 0].long()] = True
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "two").stat().st_size / 10
    assert np.array_equal(two.joints, np.vstack([numbers, numbers]))
    assert torch.equal(joints, -next_joints)
    assert seen.sum() > 8 * 4096


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (np.full((4, 6), np.nan, np.float32), "not finite"),
        (np.zeros((3, 6), np.float32), "equally many rows"),
        (np.zeros((4, 6), int), "not a table of float32"),
    ],
)
def test_a_faulty_dataset_is_refused(arm, tmp_path, last, message):
    tables = dict.fromkeys(("joints", "velocities"), np.zeros((4, 6), np.float32))
    notes = {"robot": "ur5e", "joints": arm.description.joints, "period": 0.2}
    write_arrays(tmp_path / "data", "dataset", 1, tables | {"next_joints": last}, notes)
    with pytest.raises(InputError, match=message):
        Transitions.load(tmp_path / "data", arm)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"near_share": 0.5}, "near_share is for a base"),
        ({"architecture": {"period": 200}}, "period is 200: give seconds"),
        ({"references": 128}, "dictionary_size < references"),
        ({"references": 100_000}, "references: Input should be less"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_at_once(tmp_path, arm, change, text):
    values = load_recipe(arm).model_dump(mode="json")
    values |= change | {"architecture": values["architecture"] | change.get("architecture", {})}
    (tmp_path / "r.yaml").write_text(yaml.safe_dump(values))
    with pytest.raises(InputError, match=text):
        robot_setup(Job(out=tmp_path / "m", recipe=tmp_path / "r.yaml"))
