import numpy as np
import pytest

from zs_robot import Goal, InputError, Obstacle, Overlay, Path, RewardSamples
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
        RewardSamples(POINTS, [1e9 + 1e-6, 1e9]),
        RewardSamples(POINTS, [1e-12, 0]),
    ],
)
def test_what_is_saved_is_read_back(tmp_path, task):
    box = Obstacle("box", (0.5, 0, 0.1), (0.1, 0.2, 0.3), (0, 0, 0.6, 0.8))
    saved = TaskFile(task, Overlay(POINTS, [-1, 0.5]), (box,))
    loaded = read(tmp_path, saved.text())
    assert type(loaded.task) is type(task)
    np.testing.assert_equal(task and vars(loaded.task), task and vars(task))
    np.testing.assert_equal(vars(loaded.overlay), vars(saved.overlay))
    assert loaded.obstacles == (box,)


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
        ("format_version: 2\nnews: 1\n", "format version 2"),
        (GOAL + "obstacle: []\n", "did you mean 'obstacles'"),
        (GOAL + GOAL, "given twice"),
        (GOAL + "path: [[0, 0, 0]]\n", "both goal and path"),
        (GOAL.replace(".", ","), "goal.position"),
        (GOAL.replace("0.3", "yes"), "must be a number"),
        (GOAL.replace("0.3", ".nan"), "finite"),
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
