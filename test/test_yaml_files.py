import pytest
import yaml

from zs_robot import InputError
from zs_robot.fb.job import Job
from zs_robot.fb.model_free.recipe import compose_recipe
from zs_robot.schema import validate
from zs_robot.yaml_file import load_yaml

BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
MERGES = "a0: &a0 {k: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(9)
)


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "f.yaml").write_text(text)
        return tmp_path / "f.yaml"

    return write


def test_values_mean_what_they_say(write):
    text = (
        "[010, -012, 00.50, 1_000_000, 1.0e-3, .5, no, on, 2024-13-45, null, &a {k: 1}, {<<: *a}]"
    )
    numbers, words = [10, -12, 0.5, 10**6, 0.001, 0.5], ["no", "on", "2024-13-45"]
    assert load_yaml(write(text)) == [*numbers, *words, None, {"k": 1}, {"k": 1}]


def test_whatever_pyyaml_wrote_reads_back(write):
    values = {"names": ["010", "08", "1e3", "1:30", "yes", "", "~"], "a": None, "b": [1e-9, -1e17]}
    assert load_yaml(write(yaml.dump(values))) == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1:30", "line 1: '1:30' is not a decimal number"),
        ("a: 1:30.5", "not a decimal number"),
        ("a: 0x10", "not a decimal number"),
        ("a: 0_5", "not a decimal number"),
        ("a:\n  b:\n  c: 1", "line 2: 'b' has no value"),
        ("a: {b: , c: 1}", "'b' has no value"),
        ("a: 1\n'a': 2", "line 2: the key 'a' is given twice"),
        ("<<: {a: 1, a: 2}", "given twice"),
        ("a: &a [*a]", "nested too deeply"),
        pytest.param("[" * 100 + "]" * 100, "nested too deeply", id="deep"),
        pytest.param("{a: " * 5000, "nested too deeply", id="deeper"),
        pytest.param(BOMB, "aliases", id="aliases"),
        pytest.param(MERGES, "aliases", id="merges"),
    ],
)
def test_what_is_unclear_is_named(write, text, message):
    with pytest.raises(InputError, match=rf"f\.yaml.*{message}"):
        load_yaml(write(text))


def test_a_boolean_is_no_number(write):
    with pytest.raises(InputError, match=r"epsilon: this must be a number, not 'yes'"):
        compose_recipe({}, write("epsilon: yes"))
    with pytest.raises(InputError, match="minutes cannot be a boolean"):
        validate(Job, {"out": "m", "minutes": True}, "")
    assert validate(Job, load_yaml(write("{out: m, mix: yes}")), "").mix is True
