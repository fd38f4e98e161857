import json

import pytest
from typer.testing import CliRunner

from zs_robot.cli.app import app
from zs_robot.errors import InputError
from zs_robot.experiments import EXPERIMENTS
from zs_robot.experiments.experiment import Experiment


def reproduce(*arguments):
    return CliRunner().invoke(app, ["reproduce", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_quick_run_writes_numbers_and_a_plot_and_leaves_the_results_alone(tmp_path, name):
    (tmp_path / f"{name}.json").write_text("measured")
    printed = reproduce(name, "--quick", "--out", tmp_path).stdout
    text = (tmp_path / f"{name}-quick.json").read_text()
    assert text in printed
    assert json.loads(text, parse_constant=pytest.fail)["updates"] > 0
    assert (tmp_path / f"{name}-quick.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / f"{name}.json").read_text() == "measured"


def test_the_list_and_the_refusals(tmp_path):
    assert [line.split()[0] for line in reproduce("--list").stdout.splitlines()] == [*EXPERIMENTS]
    for arguments, text in [
        (["four_rooms"], "one of: successor-states, four-rooms"),
        (["walker", "--quick", "--large"], "choose one"),
        (["walker", "--budget", "nan"], "above 0"),
    ]:
        with pytest.raises(InputError, match=text):
            reproduce(*arguments, "--out", tmp_path)


def test_an_interrupted_experiment_goes_on_and_a_finished_one_starts_afresh(tmp_path):
    experiment, calls = Experiment("trial", tmp_path, budget=0.5), []

    def measure(experiment):
        first = experiment.cached("first", lambda: len(calls))
        calls.append(first)
        if len(calls) == 1:
            raise KeyboardInterrupt
        with pytest.raises(InputError, match="another run"):
            experiment.run_and_save(measure)
        return {"first": first}

    with pytest.raises(KeyboardInterrupt):
        experiment.run_and_save(measure)
    assert experiment.run_and_save(measure) == tmp_path / "trial-x0.5.json"
    experiment.run_and_save(measure)
    assert calls == [0, 0, 2]
