"""The final scores of pretraining keep to the job's time budget."""

import pytest

from zs_robot.fb import setup
from zs_robot.fb.checkpoint import Run
from zs_robot.fb.job import Job


@pytest.mark.parametrize(("seconds_each", "episodes"), [(0.1, 20), (3, 4), (100, 1)])
def test_a_slow_machine_scores_fewer_episodes(tmp_path, monkeypatch, seconds_each, episodes):
    subject, played = setup.robot_setup(Job(robot="go2", out=tmp_path)), []

    def scores(model, count, advance):
        for _ in range(count):
            played.append(seconds_each)
            advance()
        return {"episodes": count}

    monkeypatch.setattr(subject, "scores", scores)
    monkeypatch.setattr(setup.time, "monotonic", lambda: sum(played))
    run = Run(setup={}, method="fb", seed=0, minutes=10, planned_updates=None, seconds=570)
    assert subject._scores_in_time(None, run, lambda: None) == {"episodes": episodes}
    assert sum(played) <= 30 + seconds_each
