import json

import numpy as np
import pytest
from legged import GO2, MODELS, StandIn
from PIL import Image
from typer.testing import CliRunner

from zs_robot import Formula, InputError, Velocity
from zs_robot.cli.app import app
from zs_robot.evaluation.report import summary, write_report
from zs_robot.evaluation.suite import Stream, load_suite, validation_scores
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.evaluation.clip import make_clip
from zs_robot.kinds.mujoco.evaluation.formulas import LEGGED, reward_suite
from zs_robot.kinds.mujoco.evaluation.suite import MujocoSuite, swing_heights
from zs_robot.kinds.mujoco.robot import MujocoRobot


def holding(pose):
    """The suite of a Go2 whose policy ignores its task."""
    return load_suite(MODELS["go2"], "policy", policy=lambda _: StandIn(lambda _: pose))


def with_features(**features):
    description = GO2.description.model_dump() | {"features": features}
    return MujocoRobot(type(GO2.description)(**description), GO2.mjcf)


@pytest.mark.slow
def test_the_shipped_go2_is_scored_on_every_task(tmp_path):
    report = tmp_path / "report.png"
    options = ["--model", "go2", "--mode", "policy", "--episodes", "8", "--report", str(report)]
    result = json.loads(CliRunner().invoke(app, ["eval", *options, "--json"]).stdout)
    velocity, reward = result["velocity"], result["reward"]
    assert velocity["error_mps"] < 0.1
    assert velocity["turn_error_radps"] < 0.1
    assert velocity["rms_error_mps"] > velocity["error_mps"]
    assert (velocity["falls"], velocity["episodes"]) == (0, 8)
    assert result["sprint"]["speed_mps"] > 2
    assert result["sprint"]["veer_rad"] < 0.3
    for task in ("posture", "posture_walking"):
        assert result[task]["height_error_m"] < 0.02
        assert result[task]["pitch_error_rad"] < 0.05
    assert result["gait"]["clearance_m"] > 0.05
    assert result["stand"]["no_steps"] == 1
    assert reward["score"] > 0.9 > 0.2 > reward["score_other_z"]
    assert reward["share_of_bound"] > 0.6 > 0.2 > reward["share_other_z"]
    assert list(reward["by_formula"]) == list(LEGGED)
    assert "goal" not in result
    assert "paw_over_paw" in summary(result)
    assert Image.open(report).width > 1000


def test_the_shipped_go2_reaches_a_pose_in_the_second_simulation():
    suite = load_suite(Model.load("go2"), "assisted", stream=Stream.VALIDATION, second=True)
    outcome, rollout = suite.play("goal", 0)
    assert rollout.simulation.model.opt.timestep == 0.002
    assert outcome["success"] == 1
    assert outcome["time_s"] > 1


def test_a_robot_that_only_stands_gains_nothing():
    suite = holding(GO2.home)
    outcome = suite.outcome("velocity", 1)
    commanded = np.hypot(outcome["asked_vx"], outcome["asked_vy"])
    assert outcome["error_mps"] == pytest.approx(commanded, abs=0.03)
    assert commanded >= 0.3
    assert outcome["fallen"] == 0
    assert suite.outcome("gait", 0)["clearance_m"] == 0
    rewards = suite.outcome("reward", list(LEGGED).index("crab"))
    assert 0 < rewards["reward"] == rewards["standing"] == rewards["other_z"] < 0.1


def test_a_robot_that_collapses_has_fallen_and_earns_nothing_more(monkeypatch):
    lying = {"low": "height < 0.2", "high": "height > 0.3"}
    monkeypatch.setattr(MujocoSuite, "formulas", lying)
    outcome, rollout = holding(GO2.rest).play("reward", 0)
    assert outcome["fallen"] == 1
    assert rollout.trajectory(3).fallen.all()
    assert outcome["reward"] < 0.1


def test_an_episode_is_pushed_and_irregular_and_depends_only_on_its_seed():
    outcome, rollout = holding(GO2.home).play("velocity", 0)
    whole = rollout.trajectory()
    speeds, intervals = np.hypot(whole.features["vx"], whole.features["vy"]), np.diff(whole.times)
    assert 0.3 < speeds.max() < 0.6
    assert 50 <= speeds.argmax() <= 76
    assert intervals.min() < 0.016
    assert intervals.max() > 0.024
    assert len(speeds) == 250
    assert rollout.simulation.delay > 0
    assert np.hypot(outcome["asked_vx"], outcome["asked_vy"]) < 0.3
    assert outcome == holding(GO2.home).outcome("velocity", 0)


def test_validation_has_other_tasks_and_no_fixed_rewards():
    test, validation = (load_suite(MODELS["go2"], "policy", stream=stream) for stream in Stream)
    assert test.rng("velocity", 0).random() != validation.rng("velocity", 0).random()
    with pytest.raises(InputError, match="no task 'reward'"):
        validation.plan(1, ["reward"])
    scores = validation_scores(MODELS["go2"], "policy", 1)
    assert scores.keys() == {"model", "mode", "seed", "velocity", "posture"}


def test_commands_are_the_stated_ones_and_keep_within_narrower_ranges():
    assert load_suite(MODELS["go2"], "policy").commands.tolist() == [
        [-1, -0.6, -1.5],
        [2, 0.6, 1.5],
    ]
    slow = with_features(vx={"range": (-0.3, 0.6), "neutral": 0})
    suite = load_suite(Model(slow, MODELS["go2"].architecture, {}), "assisted")
    assert suite.commands == pytest.approx(np.array([[-0.2, 0, 0], [0.4, 0, 0]]))
    assert suite.tasks == ("velocity", "sprint", "gait", "stand", "reward")


NARROW = with_features(
    vx={"range": (-0.3, 0.6), "neutral": 0},
    wz={"range": (-1, 1), "neutral": 0},
    height={"range": (0.25, 0.32), "neutral": 0.31},
    FL_height={"range": (0, 0.05)},
)


@pytest.mark.parametrize(("robot", "count"), [(GO2, 15), (NARROW, 6), (MODELS["lever"].robot, 6)])
def test_each_reward_runs_from_0_to_1_within_the_ranges(robot, count):
    rng, formulas = np.random.default_rng(0), reward_suite(robot)
    values = {f.name: rng.uniform(f.lower, f.upper, 50_000) for f in robot.features}
    assert len(formulas) == count
    assert (formulas == LEGGED) == (robot is GO2)
    for text in formulas.values():
        rewards = Formula(text).bind(robot.feature_names)(values)
        assert 0 <= rewards.min() < 0.01
        assert 0.98 < rewards.max() <= 1


def test_a_fixed_base_gets_the_tasks_that_apply(tmp_path):
    suite = load_suite(MODELS["lever"], "assisted")
    measured = suite.measure(suite.plan(2))
    result = suite.score(measured)
    assert list(measured) == ["feature", "reward"]
    assert result["reward"]["episodes"] == 6
    assert result["feature"]["error_of_range"] > 0.02
    assert result["feature"]["faults"] == 0
    write_report(suite, measured, tmp_path / "report.png")
    assert Image.open(tmp_path / "report.png").width > 1000


def test_each_whole_swing_has_a_height_and_a_dragged_foot_has_none():
    times = np.arange(100) * 0.02
    phase = (np.arange(100) + 3) % 20
    swinging = (phase > 0) & (phase <= 10)
    x, z = np.cumsum(0.02 * swinging), 0.08 * swinging * np.sin(np.pi * phase / 10)
    feet = np.stack([np.column_stack([x, 0 * x, height]) for height in (z, 0 * z)], 1)
    assert swing_heights(times, feet, 0.25, 0.03) == pytest.approx(4 * [0.08] + 4 * [0])


def test_a_clip_follows_the_robot_and_names_each_task():
    rollout = load_suite(Model.load("go2"), "policy").rollout(np.random.default_rng(0))
    for task in (Velocity(1, duration=5), Formula("pitch")):
        rollout.start(task)
        rollout.run(1.5)
    first, *_, last = frames = list(make_clip(rollout).frames)
    assert len(frames) == 60
    assert last.qpos[0] > 1
    assert max(np.abs(f.camera.lookat[:2] - f.qpos[:2]).max() for f in frames) < 0.1
    assert (first.title, last.title) == ("cmd_vel: vx 1.00, vy 0.00, wz 0.00", "reward = pitch")
    assert last.status.startswith("pitch 0.")
