"""The tabletop model: B, reward inference, the networks' symmetries, and pretraining."""

import numpy as np
import pytest
import torch
import yaml

from zs_robot import Formula, InputError
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint
from zs_robot.fb.job import Job, shipped_recipe
from zs_robot.fb.model_folder import Model
from zs_robot.fb.pretrain import pretrain
from zs_robot.fb.run_folder import RunFolder
from zs_robot.kinds.tabletop.backward import CELLS, Backward, Tasks
from zs_robot.kinds.tabletop.batch import BatchSimulation
from zs_robot.kinds.tabletop.inference import RewardInference
from zs_robot.kinds.tabletop.observation import Shapes, ToolState, observe
from zs_robot.kinds.tabletop.policy import commands
from zs_robot.kinds.tabletop.robot import FEATURES, TabletopRobot
from zs_robot.kinds.tabletop.training import Setup, goal_errors
from zs_robot.kinds.tabletop.training_tasks import TrainingTasks

ROBOT = TabletopRobot.load("ur5e_cube")
BACKWARD = Backward(ROBOT)
INFERENCE = RewardInference(BACKWARD)
START = np.array([0.35, -0.15, 0.02, 0.3])
STRIP = "-distance(0.35, 0.15) - {} * (abs(object_y) < 0.02 and object_x < 0.5)"


def infer(text, inference=INFERENCE):
    formula = Formula(text).bind(FEATURES)
    return inference.infer(formula, formula.names, START, formula.guide)


def depth(task, x, y):
    tasks = BACKWARD.describe(task.task_vector)
    return BACKWARD.read(tasks.maps, tasks.rows, np.array([[[x, y]]])).item()


def test_b_is_orthonormal_and_its_quick_product_is_exact():
    rng = np.random.default_rng(0)
    poses = rng.uniform(BACKWARD.lower - 0.04, BACKWARD.upper + 0.04, (20_000, 4))
    poses[:, 3] = rng.uniform(-np.pi, np.pi, len(poses))
    embedded = BACKWARD(poses)
    columns = embedded[:, ::13]
    assert columns.T @ columns / len(poses) == pytest.approx(np.eye(columns.shape[1]), abs=0.06)
    vectors = rng.normal(size=embedded[:9].shape)
    assert BACKWARD.rewards(poses[:9], vectors) == pytest.approx(
        (embedded[:9] * vectors).sum(1), abs=1e-3
    )


@pytest.mark.parametrize("name", ["ur5e_cube", "so101_cube"])
def test_a_goal_can_be_read_off_its_task_vector(name):
    backward = Backward(TabletopRobot.load(name))
    inference, rng = RewardInference(backward), np.random.default_rng(0)
    for goal in [
        backward.lower,
        backward.upper,
        *rng.uniform(backward.lower, backward.upper, (9, 4)),
    ]:
        tasks = backward.describe(inference.goal(goal[:3], goal[3]).task_vector)
        assert tasks.peaks[0, :3] == pytest.approx(goal[:3], abs=3e-4)
        assert np.cos(4 * (tasks.peaks[0, 3] - goal[3])) > 0.999
        assert (tasks.orders[0], abs(tasks.maps).max()) == (4, pytest.approx(0, abs=1e-3))
    assert backward.describe(inference.goal(goal[:3], None).task_vector).orders == [0]


def test_training_reads_the_same_from_its_tasks_as_the_robot_does():
    table, rng = TrainingTasks(BACKWARD, np.random.default_rng(0)), np.random.default_rng(1)
    goals = rng.uniform(BACKWARD.lower, BACKWARD.upper, (40, 4))
    tasks = table.tasks(goals, rng.choice([0, 1, 2, 4], 40), table.random_regions(40, rng))
    assert np.count_nonzero(tasks.rows) > 20
    for index, vector in enumerate(table.vectors(tasks)):
        read = BACKWARD.describe(vector)
        assert read.peaks[0, :3] == pytest.approx(tasks.peaks[index, :3], abs=0.003)
        assert read.orders[0] == tasks.orders[index]
        assert read.maps[1] == pytest.approx(tasks.maps[tasks.rows[index]], abs=0.02)


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("object_y", (0.35, 0.241, 0.02, 0.3)),
        ("1e30 * object_z", (0.35, -0.15, 0.261, 0.3)),
        ("near(object_yaw, -2, 0.1)", (0.35, -0.15, 0.02, -2)),
        ("cos(4 * (object_yaw - 2))", (0.35, -0.15, 0.02, 2 - np.pi / 2)),
        ("object_x > 0.6 and object_z < 0.1", (0.638, -0.15, 0.02, 0.3)),
        ("distance(0.7, 0.2, 0.2) < 0.004", (0.7, 0.2, 0.2, 0.3)),
        ("-distance(0.55, 0.1) - 900 * (0.47 < object_x < 0.53)", (0.55, 0.1, 0.02, 0.3)),
    ],
)
def test_a_task_vector_peaks_at_the_best_pose_that_is_nearest_to_the_start(text, best):
    task = infer(text)
    assert task.best == pytest.approx(best, abs=0.008)
    peak = BACKWARD.describe(task.task_vector).peaks[0]
    assert peak[:3] == pytest.approx(task.best[:3], abs=0.001)


@pytest.mark.parametrize("penalty", [1, 3, 1000])
def test_a_penalty_of_any_depth_is_kept_where_it_is(penalty):
    task = infer(STRIP.format(penalty))
    assert depth(task, 0.35, 0) > 0.9
    assert max(depth(task, *point) for point in (START[:2], (0.58, 0), (0.35, 0.15))) < 0.05


def test_explained_variance_is_lower_for_a_product_that_b_cannot_hold():
    assert infer("object_x * object_y + object_z").explained_variance > 0.9
    assert infer("object_y * sin(object_yaw)").explained_variance < 0.1


def test_a_reward_that_the_object_cannot_change_is_refused():
    wide = RewardInference(Backward(ROBOT.with_object(size=(0.1, 0.1, 0.04))))
    for text, inference in ("object_x > 2", INFERENCE), ("object_z", wide):
        with pytest.raises(InputError, match="constant"):
            infer(text, inference)


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_turned_or_mirrored_scene_looks_the_same_and_gets_the_same_motion(mirror):
    rng, shapes = np.random.default_rng(0), Shapes.of(ROBOT.with_object(size=(0.04, 0.06, 0.04)))
    tool, pose, peak = rng.normal([0, 0, 0.05, 0], [0.05, 0.05, 0.01, 1], (3, 1, 4))
    last, room = rng.uniform(-1, 1, (1, 5)), np.array([[0.5, 2.0]])

    def moved(rows, turn=0.0):
        planar = (rows[:, 0] + 1j * mirror * rows[:, 1]) * np.exp(0.7j)
        yaws = mirror * rows[:, 3] + turn
        return np.column_stack([planar.real, planar.imag, rows[:, 2], yaws, rows[:, 4:]])

    def seen(tool, pose, peak, room, last):
        tasks = Tasks(peak, np.array([2]), np.zeros((1, len(CELLS), len(CELLS))), np.array([0]))
        return observe(BACKWARD, ToolState(tool, np.array([0.03]), pose, room), shapes, last, tasks)

    inputs, frames = seen(tool, pose, peak, room, last)
    images = (moved(part, 0.7) for part in (tool, pose, peak))
    image_inputs, image_frames = seen(*images, room[:, ::mirror], moved(last))
    assert image_inputs == pytest.approx(inputs, abs=1e-4)
    assert image_frames.to_base(last) == pytest.approx(moved(frames.to_base(last)), abs=1e-5)


def test_the_shipped_actor_places_and_pushes_with_a_floating_tool():
    model = Model.load("ur5e_cube")
    errors, small = goal_errors(model.networks(), model.architecture.period, 32)
    reached = (errors < [0.01, np.radians(5)]).all(1)
    assert min(reached[small].mean(), reached[~small].mean()) > 0.7


def shipped_episode(task_vector, periods=80):
    """The poses of a cube under the shipped actor, and F at the start."""
    model = Model.load("ur5e_cube")
    networks, tasks = model.networks(), BACKWARD.describe(task_vector)
    simulation = BatchSimulation(ROBOT, model.architecture.period, np.random.default_rng(0))
    simulation.own_share = 1
    simulation.randomise(1)
    state = simulation.reset(START[None] + [0, 0, 0.08, 0], np.array([0.085]), START[None])
    actions, poses, forward = np.zeros((1, 5)), [], None
    for _ in range(periods):
        inputs, frames = observe(BACKWARD, state, simulation.shapes, actions, tasks)
        local = networks.actor(inputs)
        if forward is None:
            outputs = networks.outputs(inputs, local)
            forward = networks.forward(outputs, START[None], tasks, task_vector[None])[0]
        actions = frames.to_base(local)
        state, contacts = simulation.step(commands(ROBOT, actions))
        poses.append(contacts.poses[0])
    return np.array(poses), forward


def test_two_task_vectors_with_one_peak_give_different_ways():
    for penalty, crosses in (0, True), (5, False):
        poses, _ = shipped_episode(infer(STRIP.format(penalty)).task_vector)
        assert poses[-1, :2] == pytest.approx([0.35, 0.15], abs=0.01)
        assert ((abs(poses[:, 1]) < 0.02) & (poses[:, 0] < 0.5)).any() == crosses


def test_f_predicts_the_return_of_rewards_other_than_its_own():
    discount = Model.load("ur5e_cube").architecture.discount
    poses, forward = shipped_episode(INFERENCE.goal(np.array([0.65, 0.15, 0.02]), None)[0], 130)
    rng = np.random.default_rng(0)
    goals = rng.uniform(BACKWARD.lower, BACKWARD.upper, (20, 4))
    others = np.array([INFERENCE.goal(goal[:3], None).task_vector for goal in goals])
    returns = discount ** np.arange(len(poses)) @ BACKWARD(poses) @ others.T
    resting = BACKWARD(poses[[0, -1]]) @ others.T / (1 - discount)
    assert abs(others @ forward - returns).mean() < 0.5 * abs(resting - returns).mean(1).min()


@pytest.mark.slow
def test_a_run_resumes_with_its_replay_buffer_and_writes_a_model(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(processes, "usable_cores", lambda: 1)
    monkeypatch.setattr(Setup, "validate", lambda *_: ())
    monkeypatch.setattr(Setup, "scores", lambda *_: {})
    small = {"robots": 4, "episode_length": 8, "gradient_steps": 8, "batch_size": 16}
    recipe = yaml.safe_load(shipped_recipe("tabletop").read_text()) | small
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    options = {"recipe": tmp_path / "recipe.yaml", "updates": 3, "resume": True, "device": "cpu"}
    job = Job(robot="so101_cube", out=tmp_path / "model", **options)
    with pytest.raises(KeyboardInterrupt):
        pretrain(job, interrupt)
    stored = Checkpoint(RunFolder(job.out).checkpoint)
    setup = Setup(job, TabletopRobot.load("so101_cube"))
    memory = setup.make_learner(stored.run, stored.weights, torch.device("cpu")).memory()
    assert np.array_equal(memory["replay.states"], stored.weights["replay.states"])
    assert pretrain(job).training["updates"] == 3
    weights = Model.load(job.out).weights
    assert {name.split(".")[0] for name in weights} == {"actor", "forward"}
    assert not np.array_equal(weights["actor.0.weight"], stored.weights["actor.0.weight"])
