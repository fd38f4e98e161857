"""Two gloo processes on loopback."""

import os
import signal
import socket
import sys
import time
from subprocess import PIPE, Popen

import numpy as np
import pytest
import torch
import yaml
from test_learning import assert_alike, gradients, learner_of, small_start
from test_legged_learning import lever_job
from torch.distributed import TCPStore

from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint
from zs_robot.fb.job import Job
from zs_robot.fb.model_folder import read_manifest
from zs_robot.fb.pretrain import assist, pretrain
from zs_robot.fb.run_folder import RunFolder
from zs_robot.kinds.mujoco.training import Setup
from zs_robot.reaching.learning.transitions import Transitions


@pytest.fixture
def two():
    """Starts a pair as torchrun does, but for its store, which would listen on every address."""
    started, stores = [], []

    def start(*arguments):
        listener = socket.create_server(("127.0.0.1", 0))
        host, port = listener.getsockname()
        stores.append(TCPStore(host, port, is_master=True, master_listen_fd=listener.detach()))
        settings = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
        settings |= {"MASTER_ADDR": host, "MASTER_PORT": str(port)}
        settings |= {"TORCHELASTIC_USE_AGENT_STORE": "True", "TORCHELASTIC_RESTART_COUNT": "0"}
        settings |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        settings["PYTHONPATH"] = os.pathsep.join(sys.path)
        for rank in "01":
            command, env = [sys.executable, *map(str, arguments)], os.environ | settings
            started.append(Popen(command, env=env | {"RANK": rank}, stderr=PIPE, text=True))
        return started[-2:]

    # A background job ignores SIGINT, and its children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start
    signal.signal(signal.SIGINT, inherited)
    for process in started:
        process.kill()
        process.communicate()


def gradients_of_a_share(start, batch):
    """The gradients of a batch as fresh starts, and then as states of a model rollout."""
    robot, data, even, recipe, weights = start
    share = [part.chunk(processes.count())[processes.rank()] for part in batch]
    recipe = recipe.model_copy(update={"batch_size": len(share[0]), "slowdown": 0})  # not random
    learner, results = learner_of((robot, data, even, recipe, weights)), []
    learner._model_rollouts.draw = lambda: share
    for fresh in (True, False):
        learner._model_rollouts.store(*share)
        learner._model_rollouts.next_batch = lambda fresh=fresh: fresh
        learner.update(0.5)
        results.append(gradients(learner))
    return results


@pytest.mark.slow
def test_two_processes_have_the_gradients_of_one_large_batch(two, tmp_path):
    start = small_start("ur5e")
    batch = learner_of(start)._model_rollouts.draw()
    torch.save((start, batch), tmp_path / "given")
    pair = two(__file__, tmp_path)
    whole = gradients_of_a_share(start, batch)
    assert [process.wait(120) for process in pair] == [0, 0], pair[0].stderr.read()
    first, second = (torch.load(tmp_path / str(rank)) for rank in range(2))
    for expected, ours, theirs in zip(whole, first, second, strict=True):
        assert_alike(ours, theirs, 0)
        assert_alike(expected, ours, 2e-3)


@pytest.mark.slow
def test_a_run_of_two_processes_survives_the_loss_of_one(two, tmp_path):
    robot, data, _, recipe, _ = small_start("ur5e")
    data.save(tmp_path / "data.safetensors", robot, [data])
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe.model_dump(mode="json")))
    folder = RunFolder(tmp_path / "model")
    command = ["-m", "zs_robot", "pretrain", "--out", folder.out, "--device", "cpu", "--resume"]
    command += ["--recipe", tmp_path / "recipe.yaml", "--data", tmp_path / "data.safetensors"]
    leader, other = two(*command, "--minutes", 5)
    wait_for_checkpoint(folder, leader)
    other.kill()
    assert leader.wait(120) == 1
    assert "error: another process of this run is out of reach" in leader.stderr.read()
    before = Checkpoint(folder.checkpoint).run

    pair = two(*command, "--minutes", 0.03, "--seed", 7)
    assert [process.wait(240) for process in pair] == [0, 0], pair[0].stderr.read()
    training = read_manifest(folder.out).training
    assert (training["processes"], training["seed"]) == (2, before.seed)
    assert training["updates"] > before.updates


@pytest.mark.slow
def test_two_processes_simulate_different_levers_and_learn_the_same_weights(two, tmp_path):
    lever_job(tmp_path)
    pair = two(__file__, tmp_path, "lever")
    assert [process.wait(120) for process in pair] == [0, 0], pair[0].stderr.read()
    (weights, inputs), (other_weights, other_inputs) = (
        torch.load(tmp_path / str(rank)) for rank in range(2)
    )
    assert_alike(weights, other_weights, 0)
    assert not torch.allclose(inputs, other_inputs, atol=0.1)
    assert read_manifest(tmp_path / "model").training["processes"] == 2


@pytest.mark.slow
def test_each_process_collects_a_share_and_an_interrupt_of_one_ends_both(two, tmp_path):
    robot, _, _, recipe, _ = small_start("ur5e")
    recipe = recipe.model_copy(update={"max_transitions": 8192})
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe.model_dump(mode="json")))
    folder = RunFolder(tmp_path / "model")
    command = ["-m", "zs_robot", "pretrain", "--out", folder.out, "--device", "cpu"]
    leader, other = two(*command, "--recipe", tmp_path / "recipe.yaml", "--minutes", 10)
    wait_for_checkpoint(folder, leader)
    leader.send_signal(signal.SIGINT)
    assert (leader.wait(120), other.wait(120)) == (130, 1)
    first, second = np.split(Transitions.load(folder.dataset, robot).joints, 2)
    assert len(first) >= 4096
    assert not np.allclose(first[:10], second[:10], atol=0.1)


def wait_for_checkpoint(folder, leader):
    deadline = time.monotonic() + 120
    while not folder.checkpoint.exists():
        assert leader.poll() is None, leader.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def train_a_lever(folder):
    """A process's final weights, and the task vectors that its levers began with."""
    made, make = [], Setup.make_learner

    def make_learner(*arguments):
        learner = make(*arguments)
        made.extend([learner.weights, torch.tensor(learner._collectors[0].inputs.task_vectors)])
        return learner

    Setup.make_learner, Setup.scores = make_learner, lambda *_: {}
    files = {"robot": f"{folder}/lever.yaml", "recipe": f"{folder}/recipe.yaml"}
    job = Job(out=f"{folder}/model", updates=3, device="cpu", **files)
    (assist if processes.rank() else pretrain)(job)
    return made


if __name__ == "__main__":
    with processes.joined("cpu"):
        if sys.argv[2:]:
            torch.save(train_a_lever(sys.argv[1]), f"{sys.argv[1]}/{processes.rank()}")
            sys.exit()
        given = torch.load(f"{sys.argv[1]}/given", weights_only=False)
        torch.save(gradients_of_a_share(*given), f"{sys.argv[1]}/{processes.rank()}")
