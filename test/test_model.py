import json
import shutil

import pytest
from learning import actor_against_samples

from zs_robot import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.resources import find_model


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
