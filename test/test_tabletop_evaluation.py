"""A tabletop robot's suite: its tasks, its measure of success, and its scores."""

import math
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tabletop_baselines as baselines

from zs_robot import Formula
from zs_robot.evaluation import specialists
from zs_robot.evaluation.report import summary
from zs_robot.evaluation.suite import Stream, load_suite
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.tabletop import config
from zs_robot.kinds.tabletop.evaluation import generators
from zs_robot.kinds.tabletop.evaluation.suite import _errors
from zs_robot.kinds.tabletop.robot import FEATURES
from zs_robot.robots.robot import load_robot

MANUAL = Path(__file__).parents[1] / "docs" / "tabletop.md"


@pytest.fixture(scope="module")
def suite():
    return load_suite(Model.load("ur5e_cube"), "policy", stream=Stream.VALIDATION)


def test_poses_fill_a_40_cm_square_and_the_box_is_too_wide_to_grasp():
    robot, rng = load_robot("ur5e_cube"), np.random.default_rng(0)
    poses = np.array([generators.draw_pose(robot, rng) for _ in range(500)])
    assert np.ptp(poses, axis=0) == pytest.approx([0.4, 0.4, 0, math.tau], rel=0.02)
    assert generators.goal_at(generators.draw_pose(robot, rng, in_air=True)).orientation is None
    assert min(generators.with_wide_box(robot).description.object.size[:2]) > robot.max_width


@pytest.mark.parametrize("name", ["ur5e_cube", "so101_cube"])
def test_every_formula_leaves_something_to_gain_and_none_exceeds_1(name):
    robot = load_robot(name)
    lower, upper = np.array([(feature.lower, feature.upper) for feature in robot.features]).T
    poses = np.random.default_rng(0).uniform(lower, upper, (20_000, 4))
    formulas = generators.reward_suite(robot)
    assert len(formulas) >= 8
    for text in formulas.values():
        anywhere, at_starts = (
            Formula(text).bind(FEATURES)(dict(zip(FEATURES, rows.T, strict=True)))
            for rows in (poses, generators.formula_starts(robot))
        )
        assert at_starts.max() + 0.3 < anywhere.max() <= 1, text


@pytest.mark.parametrize(
    ("yaw", "symmetry", "angle"),
    [(0.1 + math.pi / 2, 4, 0.1), (math.pi / 2, 2, math.pi / 2), (1, 0, 0), (math.nan, 4, 0)],
)
def test_the_angle_counts_up_to_the_symmetry(yaw, symmetry, angle):
    errors = _errors(np.zeros(4), np.array([0.03, 0, 0.04, yaw]), symmetry)
    assert errors == pytest.approx([0.05, angle])


def test_the_score_runs_from_leaving_the_object_alone_to_the_specialist(suite):
    standing, count = suite._rewards(suite._starts)[0], len(suite.formulas)
    returns = standing + 0.3 * np.eye(count)  # a row for each z, and a column for each formula
    columns = dict(zip(suite.formulas, returns.T, strict=True)) | {"contact": np.zeros(count)}
    for stored, scores in ((None, [None, None]), (standing + 0.4, [0.75, 0])):
        with mock.patch.object(specialists, "stored_returns", return_value=stored):
            figures = suite.figures("reward", columns)
        assert [figures["score"], figures["score_other_z"]] == pytest.approx(scores)


@pytest.mark.slow
def test_the_shipped_model_places_and_pushes_to_its_own_goal_alone(suite):
    result = suite.score(suite.measure({"place": 2, "push": 1, "knocked": 1}))
    for task in ("place", "push", "knocked"):
        assert [result[task][key] for key in ("success", "success_other_z", "contacts")] == [
            1,
            0,
            0,
        ]
    assert "success_in_air" in summary(result)


@pytest.mark.slow
def test_the_manual_s_example_puts_the_cube_there(capsys):
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1], {})
    message, *position = re.findall(r"[\w.]+", capsys.readouterr().out)
    assert message == "reached"
    assert [*map(float, position)] == pytest.approx([0.4, 0.15, 0.02], abs=0.011)


@pytest.mark.parametrize("name", ["ScriptedGrasp", "ScriptedPush", "SamplingMPC"])
def test_a_baseline_heads_for_the_object(suite, name):
    rng, start = np.random.default_rng(0), np.array([0.4, 0.15, 0.02, 0.0])
    baseline = load_suite(suite.model, "policy", policy=getattr(baselines, name))
    rollout = baseline.rollout(suite.robot, start, rng)
    before = math.dist(rollout.world.tool, start[:3])
    rollout.start(generators.goal_at(np.array([0.6, 0.15, 0.02, 0.0])))
    rollout.run(1.0)
    assert math.dist(rollout.world.tool, start[:3]) < before - 0.02


def test_every_key_is_in_the_manual():
    schemas = (config.GripperConfig, config.ObjectConfig, config.Area, config.Handling)
    listed = set(re.findall(r"`(\w+)`", MANUAL.read_text()))
    assert {name for schema in schemas for name in schema.model_fields} - listed == set()
