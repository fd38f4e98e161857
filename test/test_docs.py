import re
from pathlib import Path

from zs_robot.learning.job import Job
from zs_robot.ros.runtime_parameters import Parameters

ROOT = Path(__file__).parents[1]


def test_the_readmes_example_reaches_its_reward(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1], {})
    assert capsys.readouterr().out.startswith("reached [")


def test_the_tables_list_exactly_the_parameters_and_options():
    table = (ROOT / "docs" / "ros.md").read_text().split("### Parameters")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.M)) == set(Parameters.model_fields)
    page = (ROOT / "docs" / "pretraining.md").read_text()
    assert set(re.findall(r"^\| `--(\w+)`", page, re.M)) == set(Job.model_fields)
