"""A task that has ended stays ended, and a repeat of a task restarts nothing."""

import dataclasses

import numpy as np
import pytest

from zs_robot import Controller, Goal, InputError, Obstacle, Overlay, Path, Simulation
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.kinds.diff_drive.world import wall
from zs_robot.reaching.control.goal_stream import GoalStream
from zs_robot.robots.scan import Scan

GOAL = np.array([0.3, -0.5, 0.35])
CRATE = Obstacle("box", GOAL, (0.2, 0.2, 0.2))


def over(status):
    return status.message != "running"


def clear_obstacles(run):
    run.simulation = Simulation(run.controller.model.arm, run.simulation.positions)
    run.controller.set_obstacles([])


def stream(run, goals, until=lambda _: False):
    """Sends one goal in every third tick, and gives the seconds that this took."""
    first = len(run.tools)
    for goal in goals:
        run.controller.set_task(Goal(goal))
        run.run(0.03)
        if until(run.controller.status):
            break
    return (len(run.tools) - first) / 100


def noisy(goal, count):
    return goal + np.random.default_rng(0).normal(0, 0.001, (count, 3))


def spot(centre, reward):
    return Overlay(centre + np.random.default_rng(0).uniform(-0.1, 0.1, (999, 3)), [reward] * 999)


def test_only_a_new_task_moves_a_blocked_arm(new_run):
    run = new_run(obstacles=[CRATE])
    controller = run.controller
    assert stream(run, noisy(GOAL, 1000), until=over) < 29
    assert any(status.detail == "waiting for the way to clear" for status in run.statuses)
    blocked, first = controller.status, len(run.tools)
    clear_obstacles(run)
    stream(run, noisy(GOAL, 100)[::-1])
    controller.set_overlay(spot(GOAL + 0.2, 1.0))
    run.run(0.5)
    controller.set_overlay(None)
    controller.set_mode("policy")
    run.run(0.5)
    assert np.ptp(run.tools[first:], axis=0).max() < 1e-4
    assert (controller.status.message, controller.status.task_id) == ("blocked", blocked.task_id)
    controller.set_task(Goal(GOAL), restart=True)
    run.run(10, until=over)
    assert controller.status.message == "reached"


def test_an_arm_that_still_waits_for_the_way_goes_on_when_it_clears(new_run):
    run = new_run(obstacles=[CRATE])
    run.controller.set_task(Goal(GOAL))
    run.run(30, until=lambda status: "way to clear" in status.detail)
    assert run.controller.status.message == "running"
    clear_obstacles(run)
    run.run(10, until=over)
    assert run.controller.status.message == "reached"


@pytest.mark.parametrize("change", ["overlay", "mode"])
def test_a_task_that_is_reached_is_not_taken_up_again(new_run, change):
    run = new_run()
    run.controller.set_task(Goal(GOAL))
    run.run(10, until=over)
    if change == "overlay":
        run.controller.set_overlay(spot(GOAL, -1.0))
    else:
        run.controller.set_mode("policy")
    assert np.linalg.norm(run.run(2) - GOAL, axis=1).max() < 0.002
    assert {status.message for status in run.statuses[-200:]} == {"reached"}


def test_a_noisy_stream_gets_round_a_wall_as_fast_as_one_goal(new_run):
    wall, times = Obstacle("box", (0.5, -0.15, 0.3), (0.5, 0.04, 0.6)), []
    for goals in (np.tile(GOAL, (600, 1)), noisy(GOAL, 600)):
        run = new_run(obstacles=[wall])
        times.append(stream(run, goals, until=over))
        assert run.controller.status.message == "reached"
    assert times[1] < times[0] + 1
    task_id = run.controller.status.task_id
    stream(run, noisy(GOAL, 100)[::-1])
    assert run.controller.status.task_id == task_id
    assert np.linalg.norm(run.simulation.tool - GOAL) < 0.004


def test_a_near_goal_is_the_same_task_and_a_drifting_one_is_followed(new_run):
    run = new_run()
    controller, start = run.controller, run.simulation.tool
    stream(run, start + np.linspace(0, 0.05, 100)[:, None] * [0, 1, 0])
    assert np.linalg.norm(run.run(1)[-1] - start - [0, 0.05, 0]) < 0.0021
    assert (controller.status.message, controller.status.task_id) == ("reached", 1)
    near = controller.pipeline.task_manager.setpoint.goal + np.array([0.001, 0, 0])
    controller.set_task(Goal(near))
    assert (controller.status.message, controller.status.task_id) == ("reached", 1)
    controller.set_task(Goal(near), restart=True)
    assert (controller.status.message, controller.status.task_id) == ("running", 2)
    assert np.linalg.norm(run.run(1)[-1] - near) < 2e-4
    controller.set_task(Goal(near + np.array([0.003, 0, 0])))
    assert (controller.status.message, controller.status.task_id) == ("running", 3)


def test_a_turn_beyond_tolerance_is_new_and_the_height_of_a_base_s_goal_is_not():
    def change(axes, goal):
        current = Goal(GOAL, [0, 0, 0, 1])
        return GoalStream(np.array(axes)).classify(goal, current, (0.002, 0.02), 0.0, False)

    assert change([1, 1, 1], Goal(GOAL, [0, 0, -0.005, -1])) == "same"
    assert change([1, 1, 1], Goal(GOAL, [0, 0, 0.02, 1])) == "new"
    assert change([1, 1, 1], Goal(GOAL)) == "new"
    assert change([1, 1, 0], Goal(GOAL + np.array([0, 0, 1]), [0, 0, 0, 1])) == "same"


@pytest.mark.parametrize("mode", ["assisted", "policy"])
def test_an_aim_caps_the_speed_pauses_and_names_its_shortfall(new_run, mode):
    run = new_run(mode=mode)
    controller, task_manager = run.controller, run.controller.pipeline.task_manager
    controller.set_task(Goal(run.simulation.tool + np.array([0, -0.2, 0])))
    task_manager.setpoint = dataclasses.replace(
        task_manager.setpoint, max_speed=0.1, shortfall="too far"
    )
    assert 0.08 < np.linalg.norm(np.diff(run.run(1), axis=0), axis=1).max() * 100 <= 0.1
    task_manager.setpoint = dataclasses.replace(task_manager.setpoint, max_speed=0)
    assert np.ptp(run.run(3)[50:], axis=0).max() < 1e-4
    task_manager.setpoint = dataclasses.replace(task_manager.setpoint, max_speed=1)
    run.run(10, until=over)
    assert {status.message for status in run.statuses[1:-1]} == {"running"}
    assert (controller.status.message, controller.status.detail) == ("blocked", "too far")


def obstacle_ahead(new_run, gap, size):
    """A box appears that far ahead of a tool at speed. Gives the tool's direction too."""
    run = new_run()
    run.controller.set_task(Goal([-0.2, -0.6, 0.4]))
    *_, before, tool = run.run(0.5)
    ahead = (tool - before) / np.linalg.norm(tool - before)
    ball = Obstacle("sphere", tool + (gap + size / 2) * ahead, (size,) * 3, name="hand")
    run.controller.set_obstacles([ball])
    return run, ahead


@pytest.mark.parametrize("size", [0.02, 0.1, 0.3])
def test_an_arm_stops_for_an_obstacle_too_near_to_avoid_and_only_backs_out(new_run, size):
    run, ahead = obstacle_ahead(new_run, 0.08, size)
    controller, entry = run.controller, run.simulation.tool
    run.run(0.01)
    assert (controller.status.message, "hand" in controller.status.detail) == ("blocked", True)
    run.run(0.5)
    stream(run, [[-0.2, -0.6, 0.4]] * 30)
    assert np.ptp(run.tools[-90:], axis=0).max() < 1e-4
    controller.set_task(Goal([-0.2, -0.6, 0.4]), restart=True)
    trail = run.run(10, until=lambda status: "backing out" not in status.detail)
    steps = np.diff(trail, axis=0)
    assert (steps @ ahead).max() < 1e-5
    assert np.linalg.norm(steps, axis=1).max() * 100 <= 0.1
    assert np.linalg.norm(trail[-1] - entry) < 0.005
    first = len(run.states)
    run.run(15, until=over)
    assert (
        min(controller.pipeline.scene.close.place(pose).clearance() for pose in run.states[first:])
        > 0
    )


def test_an_obstacle_that_can_be_avoided_is(new_run):
    run, _ = obstacle_ahead(new_run, 0.35, 0.1)
    run.run(15, until=over)
    assert run.controller.status.message == "reached"
    assert (
        min(run.controller.pipeline.scene.close.place(pose).clearance() for pose in run.states) > 0
    )


def test_an_obstacle_that_appears_on_the_arm_ends_the_task_for_good(new_run):
    run, _ = obstacle_ahead(new_run, -0.15, 0.3)
    run.run(0.5)
    assert "hand" in run.controller.status.rejected
    assert run.controller.status.message == "blocked"
    run.controller.set_obstacles([])
    run.run(0.01)
    stream(run, [[-0.2, -0.6, 0.4]] * 30)
    assert np.ptp(run.tools[-90:], axis=0).max() < 1e-4
    assert run.controller.status.message == "blocked"


def test_a_base_that_is_carried_off_its_goal_does_not_drive_back():
    controller = Controller.load("turtlebot3")

    def run(pose, seconds):
        twists = []
        for _ in range(round(seconds * controller.settings.rate)):
            controller.set_scan(Scan(np.radians(np.arange(360)), np.full(360, 2.0)))
            twists.append(controller.step(pose))
        return [twist for twist in twists if twist is not None]

    controller.set_task(Goal([0.005, 0, 0]))
    run([0, 0, 0], 3)
    controller.set_task(Goal([0.015, 0, 0]))
    assert (controller.status.message, controller.status.task_id) == ("reached", 1)
    assert not np.any(run([-0.15, 0, 0], 2))
    assert controller.status.message == "blocked"


def test_a_noisy_stream_lets_a_base_end_blocked_and_stay_so():
    corners = 0.5 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    run = MobileRollout(Controller.load("turtlebot3"), np.zeros(3))
    controller, rng = run.controller, np.random.default_rng(0)

    def send(seconds, until):
        for _ in range(10 * seconds):
            controller.set_task(Goal(rng.normal([1, 0, 0], 0.01)))
            run.run(0.1)
            if until(controller.status):
                break
        return controller.status

    controller.set_obstacles([wall(*corners[side], *corners[side + 1]) for side in range(4)])
    blocked = send(30, until=over)
    assert blocked.message == "blocked"
    first = len(run.poses)
    controller.set_obstacles([])
    controller.set_mode("policy")
    assert send(3, until=lambda _: False).task_id == blocked.task_id
    assert np.ptp(run.poses[first:], axis=0).max() < 0.001


def test_an_overlay_that_raises_is_refused_and_later_tasks_work(new_run, monkeypatch):
    run = new_run()
    controller = run.controller
    controller.set_task(Goal(GOAL))
    term = controller.pipeline.encoder.encode_overlay(spot(GOAL, -1.0))
    monkeypatch.setattr(term, "added_to", lambda *_: 1 / 0)
    with pytest.raises(InputError, match="could not be worked out"):
        controller.set_overlay(term)
    controller.set_task(Goal(GOAL))
    run.run(0.1)
    assert (controller.status.message, controller.overlay) == ("running", None)


def test_a_task_that_raises_is_dropped_and_later_steps_work(new_run, monkeypatch):
    run = new_run()
    controller = run.controller
    controller.set_task(Goal(GOAL))
    run.run(0.3)
    monkeypatch.setattr(controller.pipeline.monitor.policy, "_action", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run.run(0.01)
    run.run(1)
    assert controller.status.message == "fault"
    controller.resume()
    monkeypatch.setattr(controller.pipeline.task_manager, "replace", lambda _: 1 / 0)
    with pytest.raises(InputError, match="could not be worked out"):
        controller.set_task(Goal(GOAL))
    run.run(0.1)
    assert controller.status.message == "idle"


@pytest.mark.parametrize("kind", ["goal", "path", "score"])
@pytest.mark.parametrize("cause", ["estop", "cancel"])
def test_a_stream_does_not_bring_back_a_dropped_task_until_it_has_paused(new_run, kind, cause):
    run = new_run()
    controller, path = run.controller, Path([GOAL, GOAL + 0.05])
    send = {
        "goal": lambda: controller.set_task(Goal(GOAL)),
        "path": lambda: controller.set_task(path),
        "score": lambda: controller.give_feedback(1.0),
    }[kind]

    def repeat():
        for _ in range(8):
            send()
            run.run(0.05)
        return controller.status

    repeat()
    if cause == "estop":
        controller.estop(True)
        controller.estop(False)
        controller.resume()
    controller.cancel()
    assert (repeat().message, "dropped" in controller.status.rejected) == ("idle", True)
    run.run(2.1)
    assert (repeat().message, controller.status.task_id) == ("running", 2)


def test_a_task_that_is_sent_and_cancelled_in_turn_starts_each_time(new_run):
    run = new_run()
    for number in range(1, 9):
        run.controller.set_task(Goal(GOAL))
        run.run(0.05)
        assert (run.controller.status.message, run.controller.status.task_id) == ("running", number)
        run.controller.cancel()
