import numpy as np
import pytest

from zs_robot import Goal, Imitate, InputError, ObjectGoal, Obstacle, Overlay, Path, RewardSamples
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import MAX_BYTES, TaskFile

GOAL = "goal:\n  position: [0.4, -0.2, 0.3]\n"
POINTS = np.array([[0.4, -0.2, 0.3], [0.5, 0.1, 0.2]])


def read(tmp_path, content):
    (tmp_path / "t.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return TaskFile.read(tmp_path / "t.yaml")


@pytest.mark.parametrize(
    "task",
    [
        None,
        Goal(POINTS[0]),
        Goal(POINTS[0], [0, 0.6, 0, 0.8]),
        Path(POINTS),
        Path(POINTS, orientations=[[1, 0, 0, 0], [0, 0.6, 0, 0.8]]),
        RewardSamples(POINTS, [1e9 + 1e-6, 1e9]),
        RewardSamples(POINTS, [1e-12, 0]),
    ],
)
def test_what_is_saved_is_read_back(tmp_path, task):
    box = Obstacle("box", (0.5, 0, 0.1), (0.1, 0.2, 0.3), (0, 0, 0.6, 0.8))
    saved = TaskFile(task, Overlay(POINTS, [-1, 0.5]), (box,), "arm")
    loaded = read(tmp_path, saved.text())
    assert type(loaded.task) is type(task)
    np.testing.assert_equal(task and vars(loaded.task), task and vars(task))
    np.testing.assert_equal(vars(loaded.overlay), vars(saved.overlay))
    assert (loaded.obstacles, loaded.kind) == ((box,), "arm")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + GOAL.replace("\n", "\r\n"),
        GOAL.encode("utf-16"),
        "# mine\n---\n" + GOAL.replace("0.4", "4e-1") + "obstacles:\n",
        '{"format_version": 1, "goal": {"position": [0.4, -0.2, 0.3]}}',
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, content):
    file = read(tmp_path, content)
    assert file.task.position.tolist() == [0.4, -0.2, 0.3]
    assert (file.overlay, file.obstacles) == (None, ())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a task file"),
        ("x,y,z,reward\n1,2,3,4\n", "not a task file"),
        ("format_version: 1\n", "there is no goal"),
        ("format_version: 3\nnews: 1\n", "format version 3"),
        (GOAL + "obstacle: []\n", "did you mean 'obstacles'"),
        (GOAL + GOAL, "given twice"),
        (GOAL + "path: [[0, 0, 0]]\n", "both goal and path"),
        (GOAL.replace(".", ","), "goal.position"),
        (GOAL.replace("0.3", "yes"), "must be a number"),
        (GOAL.replace("0.3", ".nan"), "finite"),
        (GOAL + "  orientation:\n", "line 3: 'orientation' has no value"),
        ("path: [[0, 0, 0], [0, 0, 0, 1, 0, 0, 0]]", "point 2 of the path has 7 values"),
        ("path: []", "empty"),
        (GOAL.replace("0.3", "1.0e+300"), "the goal"),
        ("path: [[0, 0, 1e300]]", "the path"),
        ("reward: [[0, 0, 0, 1], [1e300, 0, 0, 0]]", "sample"),
        ("obstacles: [{shape: box, position: [1e300, 0, 0], size: [1, 1, 1]}]", "too large"),
        ("reward: [[0, 0, 0, 1], [1, 0, 0, 1]]", "equal everywhere"),
        ("obstacles: [{shape: box, position: [0, 0, 0], size: [1, 0, 1]}]", "above 0"),
        pytest.param("path: " + "[" * 2000, "nested", id="nested"),
        pytest.param(GOAL + " " * MAX_BYTES, "1 MB", id="large"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"t\.yaml.*{message}"):
        read(tmp_path, content)


def test_no_file_is_saved_that_could_not_be_loaded():
    with pytest.raises(InputError, match="too many points"):
        TaskFile(RewardSamples(np.ones((50_000, 3)), np.arange(50_000))).text()


@pytest.mark.parametrize(
    ("content", "robots"),
    [
        ("kind: arm\ngoal: {position: [0.5, 0, 0]}", ["arm"]),
        ("kind: differential_base\n" + GOAL, ["differential_base"]),
        (GOAL, ["arm"]),
        ("path: [[1, 0, 0], [1, 0, 0.3]]", ["arm"]),
        ("overlay: [[1, 0, 0.3, -1]]", ["arm"]),
        ("reward: [[0, 0, 0, 1], [1, 0, 0, 0]]", ["differential_base"]),
        ("goal: {position: [0.5, 0, 0]}\noverlay: []", ["arm", "differential_base"]),
    ],
)
def test_a_file_is_taken_only_by_its_kind_of_robot(tmp_path, content, robots):
    file = read(tmp_path, content)
    for kind, features in (("arm", "xyz"), ("differential_base", "xy")):
        if kind in robots:
            file.require_kind(kind, features)
        else:
            with pytest.raises(InputError, match="the file is for"):
                file.require_kind(kind, features)


def test_formulas_and_samples_of_any_features_come_back(tmp_path):
    formula = Formula("near(vx, 1, 0.3) * (height > 0.3)")
    assert read(tmp_path, TaskFile(formula, kind="mujoco").text()).task == formula
    text = TaskFile(RewardSamples({"vx": [0, 1], "height": [0.2, 0.3]}, [0, 5])).text()
    samples = read(tmp_path, text).task
    assert {name: [*values] for name, values in samples.features.items()} == {
        "vx": [0, 1],
        "height": [0.2, 0.3],
    }
    assert samples.rewards.tolist() == [0, 5]
    for content, cause in [
        ("formula: vx +", "position 5"),
        ("formula: vx\n" + GOAL, "one task"),
        ("kind: dog\nformula: vx", "mujoco"),
        ("features: [vx]\nreward: [[0, 1], [1, 2, 3]]", "sample 2"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(tmp_path, content)


SEQUENCE = """
constraint: z > 0.1
speed: 0.2
obstacles: [{shape: box, position: [1, 0, 0], size: [0.1, 0.1, 0.1]}]
sequence:
- object_goal: {position: [0.5, 0, 0.1]}
  speed: 0.5
- {formula: -abs(z - 0.3), constraint: tilt < 0.1 or z > 1, speed: 0.05, time_limit: 3}
- imitate: ann
"""


def test_a_sequences_limits_hold_in_each_step_and_its_obstacles_come_first(tmp_path):
    file = read(tmp_path, SEQUENCE)
    for steps in (file.steps(), read(tmp_path, file.text()).steps()):
        assert [(one.constraint, one.speed, one.time_limit) for one in steps] == [
            ("z > 0.1", 0.2, None),
            ("(z > 0.1) and (tilt < 0.1 or z > 1)", 0.05, 3),
            ("z > 0.1", 0.2, None),
        ]
        assert [type(one.task) for one in steps] == [ObjectGoal, Formula, Imitate]
        assert [len(one.obstacles) for one in steps] == [1, 0, 0]
    file.require_kind("arm", ["x", "y", "z", "tilt"])
    with pytest.raises(InputError, match=r"step 2.*'z'"):
        file.require_kind("differential_base", "xy")


def test_a_file_is_saved_as_the_oldest_version_that_holds_it(tmp_path):
    assert TaskFile(Goal(POINTS[0]), kind="arm").text().startswith("format_version: 1\n")
    cleared = TaskFile(constraint="").text()
    assert cleared.startswith("format_version: 2\n")
    assert read(tmp_path, cleared).constraint == ""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sequence: [{formula: near(z, 0.3, 0.1)}]", "needs quotes"),
        ("sequence: []", "at least 1"),
        ("sequence: [{formula: z}, {speed: 1}]", "step 2: it has no task"),
        ("sequence: [{formula: z}, {formula: z +}]", "step 2: .*position"),
        ("sequence: [{formula: z}, {formla: z}]", "step 2: .*did you mean 'formula'"),
        ("sequence: [{formula: z}]\n" + GOAL, "both a task and a sequence"),
        ("sequence: [{formula: z}]\ntime_limit: 5", "give one to each step"),
        ("sequence: [{formula: z, constraint: 'z > 0) or (z > 1'}]", "step 1: constraint"),
        (GOAL + "constraint:\n", "'constraint' has no value"),
        (GOAL + "speed: 0", "speed"),
        ("constraint: z > 0\nspeed: 1", "belong to a task"),
    ],
)
def test_what_is_unclear_in_limits_and_steps_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "text", ["z > 0.3", "-abs(x - 0.4)\n  - y", "min(x, y) * 2", "- z", "(z)", "1e3*z", "not z > 1"]
)
def test_a_formula_comes_back_as_it_was_typed(tmp_path, text):
    file = TaskFile(Formula(text), constraint="0.1 < z < 0.5")
    loaded = read(tmp_path, file.text())
    assert (loaded.task.text, loaded.constraint) == (text, file.constraint)
