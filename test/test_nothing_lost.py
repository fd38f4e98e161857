"""What is stored survives overwriting, resuming, teaching, and a kill at any instant."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from test_released import RELEASED, in_a_copy, manifest_of, run  # noqa: F401

from zs_robot import Agent, InputError, learn_from_demonstrations
from zs_robot.fb import trainer as training
from zs_robot.fb.checkpoint import Checkpoint, write_checkpoint
from zs_robot.fb.job import Job
from zs_robot.fb.model_folder import Model
from zs_robot.fb.pretrain import pretrain
from zs_robot.fb.setup import robot_setup
from zs_robot.imitation.demonstrators import members
from zs_robot.storage import write_atomically, write_together

pytestmark = pytest.mark.usefixtures("in_a_copy")
PENDULUM = "pretrain --env Pendulum-v1 --recipe small.yaml --updates 2"
DOCK = "learn-demos --model base --demos dock=dock.safetensors"


@pytest.fixture(autouse=True)
def small_recipe(in_a_copy):  # noqa: F811
    Path("small.yaml").write_text(yaml.safe_dump(manifest_of("agent")["training"]["recipe"]))


def left_by_kills(folder, write):
    """Copies of a folder as it is just before each rename and deletion, and at the end."""
    copies = []

    def copy():
        copies.append(shutil.copytree(folder, Path(f"{folder}-killed-{len(copies)}")))

    def watched(operation):
        return lambda *arguments, **options: copy() or operation(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in [(Path, "replace"), (Path, "rename"), (Path, "unlink"), (os, "unlink")]:
            patch.setattr(owner, name, watched(getattr(owner, name)))
        write()
    copy()
    return copies


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


@pytest.mark.slow
def test_a_kill_while_a_model_is_replaced_leaves_the_old_or_the_new():
    old, new = Model.load("taught"), Model.load("arm")
    for name in ("report.png", "notes.txt"):
        Path("taught", name).touch()
    copies = left_by_kills("taught", lambda: new.save(Path("taught"), {}, {}))
    found = [(model.identity, model.names) for model in map(Model.load, copies)]
    assert list(dict.fromkeys(found)) == [(old.identity, ("dock",)), (new.identity, ())]
    assert found == sorted(found, key=found.index)
    assert names_in("taught") == names_in("arm") | {"notes.txt"}
    for copy in copies:
        old.save(copy, {}, {})
        assert Model.load(copy).identity == old.identity
        assert names_in(copy) - {"report.png"} == names_in(RELEASED / "taught") | {"notes.txt"}


def test_a_kill_leaves_no_new_file_beside_an_old_one_of_its_set():
    Path("set").mkdir()
    paths = [Path("set", name) for name in "abc"]
    write_together(dict.fromkeys(paths, b"old"))
    copies = left_by_kills("set", lambda: write_together(dict.fromkeys(paths, b"new")))
    found = [{path.read_text() for path in copy.glob("[abc]")} for copy in copies]
    assert (found[0], found[-1], max(map(len, found))) == ({"old"}, {"new"}, 1)


def test_a_failed_write_leaves_the_old_file_and_no_draft():
    def full_disk():
        yield b"new"
        raise OSError

    with pytest.raises(OSError):  # noqa: PT011
        write_atomically(Path("base/robot.xml"), full_disk())
    assert Model.load("base").robot.mjcf == Model.load(RELEASED / "base").robot.mjcf
    assert names_in("base") == names_in(RELEASED / "base")


@pytest.mark.parametrize("out", ["agent", "unfinished-env"])
def test_resume_does_not_pass_off_the_old_run_as_one_that_died_early(out, monkeypatch):
    def die(*_):
        raise SystemError

    with monkeypatch.context() as patch:
        patch.setattr(training, "write_checkpoint", die)
        with pytest.raises(SystemError):
            run(f"{PENDULUM} --out {out} --seed 9 --overwrite")
    for _ in range(2):
        with pytest.raises(InputError, match="has written no checkpoint: pass overwrite"):
            run(f"{PENDULUM} --out {out} --resume")
    run(f"{PENDULUM} --out {out} --seed 9 --overwrite --resume")
    run(f"{PENDULUM} --out {out} --resume")
    assert manifest_of(out)["training"]["seed"] == 9


def test_a_run_that_dies_as_it_imports_torch_has_begun():
    script = "import sys; sys.modules['torch'] = None; from zs_robot.cli.app import app; app()"
    line = "pretrain --robot turtlebot3 --out base"
    died = subprocess.run(
        [sys.executable, "-c", script, *line.split(), "--overwrite"], capture_output=True, text=True
    )
    assert "torch" in died.stderr
    with pytest.raises(InputError, match="has written no checkpoint"):
        run(f"{line} --resume")
    assert Model.load("base").identity == Model.load(RELEASED / "base").identity


def test_a_refused_overwrite_leaves_the_checkpoint_resumable():
    with pytest.raises(InputError, match="nowhere"):
        run(f"{PENDULUM} --out unfinished-env --data nowhere --overwrite")
    run("pretrain --env Pendulum-v1 --out unfinished-env --resume")
    assert manifest_of("unfinished-env")["training"]["seed"] == 3


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("pretrain --robot so101 --out arm", "for the robot 'ur5e', not 'so101'"),
        ("pretrain --robot so101 --out unfinished-robot", "robot other than 'so101'"),
        ("pretrain --out agent", "for the environment 'Pendulum-v1'"),
        ("pretrain --out arm --method icm", "method 'fb'"),
        ("pretrain --robot turtlebot3 --out taught", "method 'psiphi'"),
        ("pretrain --env CartPole-v1 --out agent", "environment other than 'CartPole-v1'"),
        ("pretrain --env Pendulum-v1 --out arm", "environment other than 'Pendulum-v1'"),
        ("pretrain --env Pendulum-v1 --out apprentice", "method 'psiphi'"),
        (f"{DOCK} --out base", "method 'fb'"),
        (f"{DOCK} --out apprentice", "another robot or environment"),
        (f"{DOCK} other=dock.safetensors --out taught", "other demonstrations"),
    ],
)
def test_resume_refuses_a_run_of_something_else(line, text):
    with pytest.raises(InputError, match=text):
        run(f"{line} --resume")


def test_resume_refuses_a_damaged_model_and_another_recipe():
    Path("small.yaml").write_text("batch_size: 17")
    with pytest.raises(InputError, match="another recipe"):
        run(f"{PENDULUM} --out agent --resume")
    Path("arm/weights.safetensors").write_text("?")
    with pytest.raises(InputError, match="fails its checksum"):
        run("pretrain --out arm --resume")


def test_a_run_of_a_shipped_robot_resumes_after_that_changes_but_not_one_of_the_users(robot_file):
    changed = robot_file(table_height=-0.1)
    training_setup = robot_setup(Job(out="m"))
    stored, setup = (
        Checkpoint(Path("unfinished-robot/run/checkpoint.safetensors")).run,
        training_setup.settings(),
    )
    setup["mjcf"] += "\n"
    training_setup.resume(stored.model_copy(update={"setup": setup}))
    assert training_setup.settings() == setup
    users = stored.model_copy(
        update={"setup": robot_setup(Job(robot=str(changed), out="m")).settings()}
    )
    for robot in ("ur5e", str(robot_file(table_height=-0.2))):
        with pytest.raises(InputError, match="robot other than"):
            robot_setup(Job(robot=robot, out="m")).resume(users)


def test_demonstrations_resume_with_their_own_seed_and_only_on_their_own_input(monkeypatch):
    def learn(environment="Pendulum-v1", action=1.0, **options):
        shown = {"ada": [([[1, 0, 0], [0, 1, 0]], [[action]])]}
        return learn_from_demonstrations(environment, shown, "m", resume=True, **options)

    def die(*arguments):
        write_checkpoint(*arguments)
        raise SystemError

    with monkeypatch.context() as patch:
        patch.setattr(training, "write_checkpoint", die)
        with pytest.raises(SystemError):
            learn(updates=3, seed=5)
    for _ in ("unfinished", "finished"):
        with pytest.raises(InputError, match="other demonstrations"):
            learn(action=-1.0)
        learn()
        assert manifest_of("m")["training"]["seed"] == 5


def test_overwriting_an_agent_keeps_old_transitions_only_if_it_learned_from_them():
    steps = Path("agent/run/transitions.safetensors")
    content = Path(shutil.copy(steps, "steps.safetensors")).read_bytes()
    run(f"{PENDULUM} --out agent --data agent --overwrite")
    assert steps.read_bytes() == content
    run(f"{PENDULUM} --out agent --data steps.safetensors --overwrite")
    assert not steps.exists()
    assert Agent.load("agent").spaces.name == "Pendulum-v1"


def test_a_checkpoint_restores_the_optimiser_of_the_features():
    job = Job(robot="turtlebot3", out="unfinished-robot", resume=True)
    path, training_setup = (
        Path("unfinished-robot/run/checkpoint.safetensors"),
        robot_setup(job),
    )

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pretrain(job, interrupt, training_setup)
    stored = Checkpoint(path)
    learner = training_setup.begin(stored.run, stored, torch.device("cpu"), print)
    stored.restore(learner)
    steps = {state["step"].item() for state in learner._feature_optimizer.optimiser.state.values()}
    assert steps == {2}  # the warm-up step and one more
    assert learner._optimizer.optimiser.state


def test_teaching_keeps_the_pretraining_record_and_its_files():
    Path("base/run/curves").mkdir(parents=True)
    steps = Path(shutil.copy("dock.safetensors", "base/run/transitions.safetensors"))
    before = manifest_of("base")
    run(f"{DOCK} --updates 2 --out base --overwrite")
    after = manifest_of("base")
    assert [one["updates"] for one in after["training"].pop("taught")] == [2]
    assert (after["training"], after["scores"]) == (before["training"], before["scores"])
    assert steps.exists()
    assert names_in("base/run/curves") == {"psiphi"}  # a new log beside the old would purge it
    other = "learn-demos --model turtlebot3 --demos dock=dock.safetensors --updates 2 --out base"
    with pytest.raises(InputError, match="another model"):
        run(f"{other} --resume")
    run(f"{other} --overwrite")
    assert not steps.exists()


def test_teaching_leaves_earlier_demonstrators_exactly_as_they_were():
    points = np.random.default_rng(0).uniform(-1, 1, (50, 3)) * [1, 1, 0]

    def learned(folder):
        model, known = Model.load(folder), {}
        for name, (group, k) in zip(model.names, members(model), strict=True):
            values = group.values(points, group.weights["preferences"][k], k)
            known[name] = np.hstack([values, group.rewards(k, points), group.samples(k)[1]])
        return known

    def teach(model, names, out):
        demos = " ".join(f"{name}=dock.safetensors" for name in names)
        return run(f"learn-demos --model {model} --demos {demos} --updates 5 --out {out}")

    assert "(1.00, 0.50, 0.00), as before" in teach("taught", "ab", "second")
    teach("second", "A", "third")
    first, second, third = map(learned, ("taught", "second", "third"))
    assert (list(second), list(third)) == (["dock", "a", "b"], ["dock", "b", "A"])
    assert np.array_equal(third["dock"], first["dock"])
    assert third["b"] == pytest.approx(second["b"], abs=1e-5)
    assert third["b"] != pytest.approx(second["a"], abs=1e-3)
    with pytest.raises(InputError, match="knows 3 other demonstrators, and the limit is 16"):
        teach("third", "cdefghijklmnop", "fourth")
