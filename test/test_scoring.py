import subprocess
import sys

import numpy as np
import pytest

from zs_robot import Controller, Goal, Obstacle, Simulation
from zs_robot.control.settings import Settings
from zs_robot.evaluation.report import summary
from zs_robot.evaluation.suite import Stream, load_suite
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.evaluation import motions
from zs_robot.kinds.arm.evaluation.formulas import FORMULA_FAMILIES, FormulaTask
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.evaluation.suite import ArmSuite
from zs_robot.kinds.arm.evaluation.zones import draw_zone
from zs_robot.kinds.arm.features import ArmFeatures
from zs_robot.reaching.control.policy import VelocityCommand


def drawn(model, seed):
    return Generator(model.arm, np.random.default_rng(seed))


class StandStill:
    activity = ""

    def __init__(self, pipeline):
        pass

    def track(self, setpoint, joints):
        return setpoint.points[0]

    def __call__(self, joints):
        return VelocityCommand(0 * joints)


def test_an_episode_that_ends_early_has_the_trail_of_a_whole_one(model):
    short, whole = (
        Rollout(Controller(model, Settings()), model.arm.description.home) for _ in "ab"
    )
    for rollout in (short, whole):
        rollout.start(Goal([0.4, 0.2, 0.4]))
    assert np.abs(short.finish(6) - whole.run(6)).max() < 1e-5
    assert short.controller.pipeline.time < 5 < whole.controller.pipeline.time
    measured, computed = short.features(), ArmFeatures(model.arm)(np.array(short.states))
    assert measured.pop("speed").max() > 0.2
    for name, values in measured.items():
        assert np.allclose(values, computed[name], atol=1e-3), name


@pytest.mark.parametrize("is_ball", [False, True])
def test_a_zone_lies_across_the_straight_way_and_its_formula_agrees(model, is_ball):
    for seed in range(3):
        zone = draw_zone(drawn(model, seed), is_ball)
        line = np.linspace(zone.tool, zone.goal, 200)
        inside = zone.contains(line)
        assert inside.any()
        assert not inside[[0, -1]].any()
        points = np.vstack([line, np.random.default_rng(0).normal(zone.centre, 0.1, (500, 3))])
        formula = zone.formula.bind("xyz")(dict(zip("xyz", points.T, strict=True)))
        assert np.allclose(formula, zone.reward(points))


@pytest.mark.parametrize("family", ["camera", "joint", "weakest"])
def test_the_search_finds_the_known_best_of_a_formula(model, family):
    task = FormulaTask(draw := drawn(model, 0), list(FORMULA_FAMILIES).index(family))
    best = task.postures[0]
    reward = task.reward(draw.scene.observe(best[None]))
    assert reward == pytest.approx(1 if family == "weakest" else 0, abs=2e-3)
    assert task.is_near_best(best + 0.002)
    assert not task.is_near_best(best - 0.15)


def test_a_moving_target_has_its_speed_and_leaves_from_the_tool(model):
    start, target = motions.moving_target(draw := drawn(model, 0))
    points = np.array([target(time) for time in np.arange(0, 8, 0.01)])
    assert np.allclose(points[0], draw.pose(start).position)
    assert np.allclose(np.linalg.norm(np.diff(points, axis=0), axis=1), 0.0025, rtol=0.01)


def test_every_ball_hits_an_arm_that_stands_still(model):
    for seed in range(5):
        start, ball = motions.draw_ball(drawn(model, seed))
        table = Obstacle("box", (2, 2, 0.1), (0.1, 0.1, 0.1))
        simulation = Simulation(model.arm, start, [table, ball.at(0)])
        touched = []
        for time in np.linspace(0, ball.seconds, 50):
            simulation.move_obstacle(1, ball.centre(time))
            simulation.advance(0.002)
            touched.append(simulation.touched)
        assert not touched[0]
        assert touched[-1]


@pytest.mark.slow
def test_an_arm_that_stands_still_fails_every_task(model):
    suite = ArmSuite(model, Settings(), Stream.VALIDATION, policy=StandStill)
    result = suite.score(suite.measure({"zone": 1, "formula": 1, "tracking": 1}))
    assert result["zone"]["success"] == result["formula"]["success"] == 0
    assert result["tracking"]["rms_m"] > 0.1
    assert "near_best_pose" in summary(result)


@pytest.mark.parametrize("name", ["ur5e", "turtlebot3"])
@pytest.mark.slow
def test_a_reward_earns_most_of_the_specialist_s_return_and_another_s_z_does_not(name):
    suite, number = load_suite(Model.load(name), "policy", stream=Stream.VALIDATION), 3
    reference = suite.outcome("reference", number)
    own, other = (
        (suite.outcome(task, number)["return"] - reference["still"])
        / (reference["specialist"] - reference["still"])
        for task in ("return", "other_z")
    )
    assert 0.7 < own < 1.1
    assert other < 0.3


def test_workers_that_die_at_their_start_raise_an_error(tmp_path):
    script = tmp_path / "dies.py"
    script.write_text(
        "import functools, os\n"
        "if __name__ != '__main__':\n"
        "    os._exit(1)\n"
        "from zs_robot.workers import Workers\n"
        "Workers(functools.partial(len, bytes(1_000_000)), 1).submit().result()\n"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert "BrokenProcessPool" in result.stderr
