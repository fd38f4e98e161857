import numpy as np
import pytest
from robustness import episode
from scipy.spatial.transform import Rotation

from zs_robot import (
    Controller,
    Goal,
    InputError,
    Obstacle,
    Overlay,
    Path,
    RewardFunction,
    RewardSamples,
    Simulation,
)
from zs_robot.control.settings import Settings
from zs_robot.evaluation.suite import Stream
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.evaluation.suite import ArmSuite

GOAL = np.array([0.3, -0.5, 0.35])


def over(status):
    return status.message != "running"


def finish(run, task, seconds=30):
    run.controller.set_task(task)
    return run.run(seconds, until=over)


def ball(centre, radius, reward):
    offsets = np.random.default_rng(0).uniform(-radius, radius, (4000, 3))
    points = centre + offsets[np.linalg.norm(offsets, axis=1) < radius]
    return Overlay(points, np.full(len(points), reward))


@pytest.mark.slow
def test_scores_of_every_kind_in_both_modes(model):
    results = {}
    for mode, kinds in (("assisted", []), ("policy", ["goal"])):
        suite = ArmSuite(model, Settings(mode=mode), Stream.VALIDATION, seed=1)
        counts = suite.plan(12, kinds)
        if "feedback" in counts:
            counts["feedback"] = 4  # a search is chaotic, so one in four may miss
        results[mode] = suite.score(suite.measure(counts))
    assisted = results["assisted"]
    assert results["policy"]["goal"]["median_error_m"] < 0.01
    assert assisted["goal"]["within_2mm"] > 0.9
    assert min(assisted[kind]["success"] for kind in ("pose", "obstacle", "reward")) > 0.8
    assert assisted["feedback"]["success"] >= 0.75
    assert assisted["obstacle"]["contacts"] == 0
    assert assisted["path"]["rms_m"] < 0.005
    assert assisted["path"]["refused"] == 0
    assert 0.93 < assisted["reward"]["score"] < 1.05


def test_policy_mode_is_nothing_without_the_learned_actor(model, new_run):
    weights = {name: 0 * w if "actor" in name else w for name, w in model.weights.items()}
    run = new_run(model=Model(model.arm, model.architecture, weights), mode="policy")
    assert np.ptp(finish(run, Goal(GOAL)), axis=0).max() < 1e-6
    assert run.controller.status.message == "blocked"


def test_the_policy_alone_turns_the_tool(new_run):
    run = new_run(mode="policy")
    turn = Rotation.from_euler("x", 0.8) * Rotation.from_matrix(run.simulation.orientation)
    finish(run, Goal(GOAL, turn.as_quat()))
    assert (Rotation.from_matrix(run.simulation.orientation) * turn.inv()).magnitude() < 0.1


@pytest.mark.parametrize("settings", [{"rate": 20}, {"rate": 500}, {"speed_scale": 0.1}])
def test_goals_are_reached_at_any_rate_and_speed(new_run, settings):
    run = new_run(**settings)
    assert np.linalg.norm(finish(run, Goal(GOAL))[-1] - GOAL) < 0.002
    assert run.controller.status.message == "reached"
    assert run.metrics() == {"contact": 0, "detour": 0}


def test_the_same_task_changes_nothing_and_a_refused_one_neither(new_run):
    plain, pestered = new_run(), new_run()
    for run in (plain, pestered):
        run.controller.set_task(Goal(GOAL))
        run.run(0.3)
    pestered.controller.set_task(Goal(GOAL))
    with pytest.raises(InputError):
        pestered.controller.set_task(Goal(10 * GOAL))
    assert (plain.run(0.3) == pestered.run(0.3)).all()
    assert pestered.controller.status.task_id == 1
    assert "unreachable" in pestered.controller.status.rejected


def test_the_same_task_half_a_turn_away_takes_the_same_way(new_run, home):
    trails = []
    for turn, mirror in ((-np.pi / 2, [1, 1, 1]), (np.pi / 2, [-1, -1, 1])):
        run = new_run(start=home + np.eye(6)[0] * turn)
        run.controller.set_task(Goal(GOAL * mirror))
        trails.append(run.run(3) * mirror)
    assert np.linalg.norm(trails[0] - trails[1], axis=1).max() < 0.08


def test_a_goal_just_past_a_joint_limit_is_reached_the_long_way(new_run, home):
    run = new_run(start=home + np.eye(6)[0] * 6.2)
    goal = Rotation.from_euler("z", 0.6).apply(run.simulation.tool)
    assert np.linalg.norm(finish(run, Goal(goal))[-1] - goal) < 0.002


def test_a_goal_inside_an_obstacle_ends_blocked_and_untouched(new_run):
    run = new_run(obstacles=[Obstacle("box", GOAL, (0.2, 0.2, 0.2))])
    finish(run, Goal(GOAL))
    assert run.controller.status.message == "blocked"
    assert not run.simulation.touched


@pytest.mark.slow
def test_a_keep_out_is_skirted_until_it_is_cleared(new_run):
    middle = finish(new_run(), Goal(GOAL))[40]
    gaps = []
    for overlay in (ball(middle, 0.1, -1.0), Overlay([], [])):
        run = new_run()
        run.controller.set_overlay(ball(middle, 0.1, -1.0))
        run.controller.set_overlay(overlay)
        gaps.append(np.linalg.norm(finish(run, Goal(GOAL)) - middle, axis=1).min())
        assert run.controller.status.message == "reached"
    assert gaps[1] < 0.01
    assert gaps[0] > 0.1


def test_a_goal_inside_a_keep_out_is_not_called_reached(new_run):
    run = new_run()
    run.controller.set_overlay(ball(GOAL, 0.1, -1.0))
    assert 0.1 < np.linalg.norm(finish(run, Goal(GOAL))[-1] - GOAL) < 0.2
    assert (run.controller.status.message, "overlay" in run.controller.status.detail) == (
        "blocked",
        True,
    )


def test_a_preference_decides_between_equal_goals(new_run):
    twins = np.array([GOAL, [0.5, 0.3, 0.4]])
    task = RewardFunction(lambda p: -np.linalg.norm(p[:, None] - twins, axis=2).min(1))
    assert np.linalg.norm(finish(new_run(), task)[-1] - twins[1]) < 0.02
    run = new_run()
    run.controller.set_overlay(ball(twins[0], 0.15, 0.2))
    assert np.linalg.norm(finish(run, task)[-1] - twins[0]) < 0.02


@pytest.mark.slow
def test_a_path_is_followed_in_order_and_swerves_round_a_keep_out(new_run):
    corners = np.array([[0.5, 0.3, 0.4], [0.5, -0.3, 0.4], [0.5, -0.3, 0.2]])
    run = new_run()
    run.controller.set_overlay(ball([0.5, 0, 0.4], 0.05, -1.0))
    trail = finish(run, Path(corners, speed=0.2))
    distances = np.linalg.norm(trail[:, None] - corners, axis=2)
    assert distances.min(0).max() < 0.005
    assert (np.diff(distances.argmin(0)) > 0).all()
    assert np.linalg.norm(trail - [0.5, 0, 0.4], axis=1).min() > 0.045
    assert run.controller.status.message == "reached"


@pytest.mark.slow
def test_feedback_finds_a_bump_again_after_it_moves(new_run):
    run = new_run()
    for peak in (GOAL, GOAL * [-1, -1, 1]):
        for _ in range(600):
            tool = run.run(0.1)[-1]
            run.controller.give_feedback(7 + np.exp(-((tool - peak) ** 2).sum() / 0.08))
        assert np.linalg.norm(tool - peak) < 0.05
    assert run.controller.status.task_id == 1


def test_the_shipped_model_serves_a_tool_and_a_box(new_run, robot_file):
    box = {"lower": [0.1, -0.55, 0.1], "upper": [0.7, 0.3, 0.6]}
    run = new_run(
        model=Model.load(
            "ur5e", robot_file(tool={"offset": [0, 0.05, 0.2]}, workspace={"box": box})
        )
    )
    trail = finish(run, Goal(GOAL))
    assert np.linalg.norm(trail[-1] - GOAL) < 0.002
    assert ((box["lower"] <= trail) & (trail <= box["upper"])).all()
    with pytest.raises(InputError, match="outside the workspace box"):
        run.controller.set_task(Goal([0.3, 0.5, 0.3]))


def test_delay_jitter_loss_and_a_payload_cause_no_shaking():
    outcome = episode("assisted", 1000)
    assert outcome["error"] < 0.005
    assert outcome["motion"] < 0.0005


def test_a_pose_that_no_posture_takes_gets_its_position_and_is_not_called_reached(new_run):
    run, low = new_run(), np.array([0.5, 0.2, 0.06])  # pointing up, the wrist would be in the table
    assert np.linalg.norm(finish(run, Goal(low, [0, 0, 0, 1]))[-1] - low) < 0.002
    assert run.controller.status.message == "blocked"


def test_a_very_slow_path_is_not_taken_for_a_block(new_run):
    run = new_run()
    start = run.simulation.tool
    finish(run, Path([start, start + np.array([0, 0.003, 0])], speed=0.0005))
    assert run.controller.status.message == "reached"


def test_input_of_the_wrong_kind_is_refused_by_name(new_run, arm):
    controller = new_run().controller
    with pytest.raises(InputError, match="not a RewardSamples"):
        controller.set_overlay(RewardSamples([GOAL, GOAL + 0.1], [1.0, 0.0]))
    with pytest.raises(InputError, match="mode"):
        controller.set_mode("Policy")
    with pytest.raises(InputError, match="made of numbers"):
        controller.step(["a"] * 6)
    with pytest.raises(InputError, match="not finite"):
        Simulation(arm, [np.nan] * 6)
    with pytest.raises(InputError, match="must be an Obstacle"):
        controller.set_obstacles([{"shape": "box"}])
    assert controller.status.message == "fault"


def test_a_box_too_small_for_any_reference_state_still_takes_rewards(robot_file):
    centre = np.array([0.295, 0.116, 0.381])
    box = {"lower": (centre - 0.05).tolist(), "upper": (centre + 0.05).tolist()}
    controller = Controller.load("ur5e", robot=robot_file(workspace={"box": box}))
    task_encoder = controller.pipeline.encoder
    assert not task_encoder.workspace.contains(task_encoder.inference.references).any()
    controller.set_overlay(ball(centre - 0.2, 0.1, -1.0))
    controller.set_task(RewardSamples([centre + 0.03, centre - 0.03], [1.0, 0.0]))
    assert controller.pipeline.task_manager.setpoint.points[0] == pytest.approx(
        centre + 0.03, abs=0.02
    )
    with pytest.raises(InputError, match="too small to search"):
        controller.pipeline._score(np.array(controller.model.arm.description.home), 1.0)
