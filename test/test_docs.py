import re
from pathlib import Path

import pytest
import tables

from zs_robot.fb.job import Job
from zs_robot.fb.model_free.recipe import AgentRecipe
from zs_robot.imitation.learning.recipe import PsiPhiRecipe
from zs_robot.kinds.mujoco import config
from zs_robot.kinds.mujoco.unitree.parameters import UnitreeParameters
from zs_robot.ros import topics
from zs_robot.ros.parameters import RuntimeParameters, SimParameters

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/mobile-base.md"])
@pytest.mark.slow
def test_the_examples_reach_their_ends(capsys, page):
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)[1], {})
    assert capsys.readouterr().out.startswith("reached [")


def test_the_legged_example_walks_at_the_speed_that_it_asks_for(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/legged.md").read_text(), re.S)[1], {})
    message, speed = capsys.readouterr().out.split()
    assert (message, float(speed)) == ("running", pytest.approx(1, abs=0.25))


def test_every_key_of_a_legged_robot_is_in_the_manual():
    schemas = [
        config.MujocoConfig, config.JointConfig, config.ServoConfig, config.SafetyConfig,
        config.FeatureConfig, UnitreeParameters,
    ]  # fmt: skip
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/legged.md").read_text()))
    assert {name for schema in schemas for name in schema.model_fields} - listed == set()


@pytest.mark.parametrize("name", tables.TABLES)
def test_a_result_table_stands_once_and_is_up_to_date(name):
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    [text] = [text for marked, text in tables.REGION.findall(manual) if marked == name]
    try:
        assert text == tables.render(name), "run benchmarks/tables.py"
    except FileNotFoundError as error:
        pytest.skip(f"there is no {error.filename}")


def test_the_tables_list_exactly_the_parameters_and_options():
    table = (ROOT / "docs" / "ros.md").read_text().split("### Parameters")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.M)) == set(RuntimeParameters.model_fields)
    table = (ROOT / "docs" / "ros.md").read_text().split("## zs_sim")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.M)) == set(SimParameters.model_fields)
    page = (ROOT / "docs" / "pretraining.md").read_text()
    assert {name.replace("-", "_") for name in re.findall(r"^\| `--([\w-]+)`", page, re.M)} == set(
        Job.model_fields
    )


@pytest.mark.parametrize(
    ("page", "recipe"), [("methods.md", AgentRecipe), ("demonstrations.md", PsiPhiRecipe)]
)
def test_every_setting_of_a_recipe_is_in_the_manual(page, recipe):
    names = {*recipe.model_fields, *type(recipe().architecture).model_fields}
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs" / page).read_text()))
    assert names - listed <= {"demonstrators", "ego"}  # which follow from the arguments


def test_every_topic_is_in_the_manual():
    manual = "".join((ROOT / "docs" / name).read_text() for name in ("ros.md", "console.md"))
    names = [v for k, v in vars(topics).items() if k.isupper() and isinstance(v, str)]
    assert len(names) > 20
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in slugs, (page.name, target, anchor)
