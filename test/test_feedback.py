"""A feedback search starts where the robot is, goes slowly, and moves only while scores come."""

import numpy as np
import pytest

from zs_robot import Controller
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.reaching.tasks.feedback import FeedbackObjective


@pytest.fixture(params=["arm", "base"])
def run(request, new_run):
    made = (
        new_run()
        if request.param == "arm"
        else MobileRollout(Controller.load("turtlebot3"), np.zeros(3))
    )
    made.run(0.3)
    return made


def score(run, reward, seconds):
    """The positions while `reward` is sent ten times a second."""
    first = len(run.tools)
    for _ in range(round(10 * seconds)):
        run.controller.give_feedback(float(reward(run.tools[-1])))
        run.run(0.1)
    return np.array(run.tools[first:])


def strides(trail):
    return np.linalg.norm(np.diff(trail, axis=0), axis=1)


def test_stray_scores_move_nothing(run):
    for reward in (1.0, -1.0):
        run.controller.give_feedback(reward)
        run.run(2.5)
    assert strides(np.array(run.tools)).sum() < 0.001
    assert run.controller.status.message == "running"
    assert run.controller.status.detail == "waiting for scores"


def test_good_here_keeps_the_robot_here(run):
    trail = score(run, lambda _: 1, 10)
    assert np.linalg.norm(trail - trail[0], axis=1).max() < 0.1
    assert strides(trail).sum() < 0.3


def test_bad_here_leads_slowly_outward_until_the_scores_stop(run):
    trail, rate = score(run, lambda _: -1, 6), run.controller.settings.rate
    away = np.linalg.norm(trail - trail[0], axis=1)
    assert away[: round(rate)].max() < 0.15 < away.max()
    assert strides(trail).max() * rate <= 0.25
    run.run(2.5)
    first = len(run.tools)
    run.controller.give_feedback(-1)
    run.run(1)
    assert strides(np.array(run.tools[first - round(1.5 * rate) :])).sum() < 0.002


@pytest.mark.slow
def test_a_deep_penalty_does_not_hide_the_peak(new_run):
    run = new_run()
    start = run.run(0.3)[-1]
    peak = np.add(start, [0, -0.35, -0.1])
    trail = score(run, lambda p: -np.linalg.norm(p - peak) - 1000 * (p[1] > start[1] - 0.01), 20)
    assert np.linalg.norm(trail[-1] - peak) < 0.05


@pytest.mark.parametrize("kind", ["noisy", "good or bad"])
@pytest.mark.slow
def test_rough_scores_settle_on_the_hill(new_run, kind):
    task_encoder, rng = new_run().controller.pipeline.encoder, np.random.default_rng(0)
    tool, peak = np.array([0.5, 0.1, 0.45]), np.array([0.35, -0.35, 0.35])

    def reward():
        height = np.exp(-((tool - peak) ** 2).sum() / 0.125)
        return height + rng.normal(0, 0.03) if kind == "noisy" else np.sign(height - 0.5)

    search = FeedbackObjective(task_encoder.inference, task_encoder.workspace, tool, reward())
    for _ in range(900):
        search.advance(tool, 0.0, 0.1)
        way = search.setpoint.points[0] - tool
        tool = tool + way * min(0.5, 0.1 * search.setpoint.max_speed / (np.linalg.norm(way) + 1e-9))
        search.score(tool, reward())
    assert not search.setpoint.activity
    assert np.linalg.norm(tool - peak) < (0.1 if kind == "noisy" else 0.29)
