import json
import re
import shutil

import pytest
import yaml
from learning import actor_against_samples

from zs_robot import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.resources import find_model, find_robot


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(find_model("ur5e"), tmp_path / "m", ignore=shutil.ignore_patterns("run"))


def test_a_model_comes_back_as_it_was_saved(model, tmp_path):
    model.save(tmp_path, {}, {})
    assert Model.load(tmp_path).identity == model.identity
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 5e6


@pytest.mark.parametrize(
    "name", ["weights.safetensors", "robot.yaml", "robot.xml", "manifest.json"]
)
@pytest.mark.parametrize("damage", ["cut", "removed"])
def test_damage_is_named(copy, name, damage):
    content = (copy / name).read_bytes()
    (copy / name).unlink()
    if damage == "cut":
        (copy / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=name):
        Model.load(copy)


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 99}, "version 99"), ({"robot": "so101"}, "'so101'")]
)
def test_a_foreign_manifest_is_refused(copy, change, message):
    path = copy / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Model.load(copy)


def test_a_model_runs_only_on_its_own_robot(robot_file, arm, tmp_path):
    assert Model.load("ur5e", robot_file(table_height=-0.1)).arm.description.table_height == -0.1
    with pytest.raises(InputError, match="for the robot 'ur5e', not 'ur10e'"):
        Model.load("ur5e", robot_file(name="ur10e"))
    (tmp_path / "long.xml").write_text(arm.mjcf.replace("0.425", "0.6127"))
    with pytest.raises(InputError, match="for another robot"):
        Model.load("ur5e", robot_file(mjcf="long.xml"))


def test_the_actor_is_as_good_as_the_best_of_many_sampled_actions(model):
    assert actor_against_samples(model, states=20, samples=256)["median"] > 0.95


def go2_with(tmp_path, old, new):
    path = find_robot("go2")
    text = path.read_text().replace("mjcf: ", f"mjcf: {path.parent}/")
    assert re.search(old, text)
    (tmp_path / "go2.yaml").write_text(re.sub(old, new, text))
    return tmp_path / "go2.yaml"


def test_a_mujoco_model_holds_its_features_and_takes_other_safety_settings(random_go2, tmp_path):
    stored = yaml.safe_load((random_go2 / "robot.yaml").read_text())["features"]["wz"]
    assert (stored["unit"], stored["range"]) == ("rad/s", [-2.5, 2.5])
    model = Model.load(random_go2, go2_with(tmp_path, "travel_time: 30", "travel_time: 5"))
    assert model.robot.description.safety.travel_time == 5
    with pytest.raises(InputError, match="needs an arm, and 'go2' is not one"):
        _ = model.arm


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("servo", "kp: 25", "kp: 40"),
        ("rate", "rate: 50", "rate: 100"),
        ("joints", "(  FL_hip.*\n)(  FL_thigh.*\n)", r"\2\1"),
        ("features", "(  vx:.*\n)(  vy:.*\n)", r"\2\1"),
    ],
)
def test_a_mujoco_model_refuses_any_other_change(random_go2, tmp_path, key, old, new):
    with pytest.raises(InputError, match=f"a different {key}: only safety"):
        Model.load(random_go2, go2_with(tmp_path, old, new))
