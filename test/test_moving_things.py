"""Streamed goals are fed forward, and an arm with a live task gives way to moving obstacles."""

import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from test_constraints import at_home, measured, over

from zs_robot import Controller, Goal, Obstacle, Path
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.robots.tracks import Track, TrackSettings

SETTINGS = TrackSettings(degree=2, window=0.25, max_interval=0.13, patience=1.3, max_speed=1.5)
VELOCITY = np.array([0.25, 0, 0])


def track_of(positions, jitter=0.0):
    track, rng = Track(SETTINGS), np.random.default_rng(0)
    for number, position in enumerate(positions):
        track.add(position, now := number / 30 + rng.uniform(0, jitter))
    return track, now


def test_a_track_has_a_velocity_only_while_its_stream_moves_steadily():
    line = np.arange(20)[:, None] / 30 * VELOCITY
    track, now = track_of(line, jitter=0.01)
    assert track.estimate(now).velocity == pytest.approx(VELOCITY, abs=0.01)
    assert track.estimate(now + 0.07) is None
    noise = np.random.default_rng(0).normal(0, 0.002, (40, 3))
    for positions in ([*line, line[-1]], [*line, line[-1] + 0.03], [*0 * line, line[3]], noise):
        track, now = track_of(positions)
        assert track.estimate(now) is None
    track, now = track_of([*line, line[-2]])
    assert track.estimate(now).velocity == pytest.approx(-VELOCITY, abs=0.01)


@pytest.mark.parametrize("turning", [False, True])
def test_a_streamed_goal_is_tracked_closely_and_not_followed_past_its_end(model, turning):
    run, errors = at_home(model), []
    start, axes = run.simulation.tool, Rotation.from_matrix(run.simulation.orientation)

    def target(time):
        angle = 0.25 * time / 0.15
        turn = Rotation.from_rotvec([0, 0, 0.3 * time]) * axes
        place = start + 0.15 * np.array([np.cos(angle) - 1, np.sin(angle), 0])
        return Goal(place, turn.as_quat() if turning else None)

    for tick in range(200):
        if tick * 3 // 10 != (tick - 1) * 3 // 10:
            run.controller.set_task(last := target(tick * 3 // 10 / 30))
        errors.append(np.linalg.norm(run.run(0.01)[0] - target((tick + 1) / 100).position))
    assert np.sqrt(np.mean(np.square(errors[100:]))) < 0.003
    assert not turning or run.controller.status.error_rad < 0.015
    assert np.linalg.norm(run.run(3, over) - last.position, axis=1).max() < 0.04
    assert run.controller.status.message == "reached"


def throw(run, ball, seconds):
    """Sends the ball along -y at 0.3 m/s, with each message twice."""
    for tick in range(round(100 * seconds)):
        position = np.array(ball.position) - [0, 0.003 * tick, 0]
        for _ in range(2 * (tick % 3 == 0)):
            run.controller.set_obstacles([dataclasses.replace(ball, position=position)])
        run.simulation.move_obstacle(0, position)
        run.run(0.01)


def ball_at(x, z):
    return Obstacle("sphere", (x, 0.6, z), (0.14, 0.14, 0.14), name="ball")


@pytest.mark.parametrize(
    ("mode", "ball", "constraint"),
    [
        ("assisted", ball_at(0.49, 0.5), "tilt < 0.1"),
        ("assisted", ball_at(0.1, 0.6), ""),
        ("policy", ball_at(0.49, 0.5), ""),
    ],
)
def test_the_whole_arm_gives_way_to_a_ball_and_comes_back(model, mode, ball, constraint):
    run = at_home(model, mode, [ball])
    run.controller.set_constraint(constraint)
    run.controller.set_task(Goal(run.simulation.tool))
    run.run(2, over)
    throw(run, ball, 3.6)
    run.run(3, over)
    assert not run.simulation.touched
    assert "giving way to a moving obstacle" in {status.detail for status in run.statuses}
    assert run.controller.status.message == "reached"
    assert not constraint or measured(run)["tilt"].max() < 0.1


def test_a_path_goes_on_from_where_the_arm_gave_way(model):
    run = at_home(model, obstacles=[ball := ball_at(0.47, 0.5)])
    start = run.simulation.tool
    run.controller.set_task(Path([start, start - [0.1, 0, 0]], speed=0.05))
    throw(run, ball, 3.6)
    run.run(5, over)
    assert not run.simulation.touched
    assert run.controller.status.message == "reached"


@pytest.mark.parametrize("state", ["idle", "blocked", "stopped", "fault"])
def test_an_arm_without_a_live_task_never_gives_way(model, state):
    controller = (run := at_home(model, obstacles=[ball := ball_at(0.49, 0.5)])).controller
    controller.set_task(Goal(run.simulation.tool - [0, 0, 0.001]))
    run.run(0.05)
    {
        "idle": controller.cancel,
        "blocked": lambda: controller.set_constraint("z > 0.4875"),
        "stopped": lambda: controller.estop(True),
        "fault": lambda: controller.fault("test"),
    }[state]()
    throw(run, ball, 1.0)
    assert controller.status.message == state
    assert np.ptp(run.tools, axis=0).max() < 0.002


def test_the_arm_slows_near_a_moving_obstacle(model):
    def top_speed(moving):
        run = at_home(model, obstacles=[ball := Obstacle("sphere", (0.7, 0.1, 0.5), [0.1] * 3)])
        throw(run, ball, 0.1 * moving)
        run.controller.set_task(Goal([0.49, -0.3, 0.49]))
        later = dataclasses.replace(ball, position=(0.7, 0.07, 0.5))
        throw(run, later, 0.25) if moving else run.run(0.25)
        return measured(run)["speed"].max()

    assert 0.1 < top_speed(True) < 0.7 * top_speed(False)


def test_an_obstacle_that_is_moved_in_place_is_as_one_that_is_built_there(arm):
    moved, built, rng = Scene(arm), Scene(arm), np.random.default_rng(0)
    moved.set_obstacles([Obstacle("box", (0, 0, 0), (0.1, 0.2, 0.4))])
    for _ in range(5):
        box = Obstacle(
            "box", rng.uniform(0, 0.6, 3), (0.1, 0.2, 0.4), Rotation.random(None, rng).as_quat()
        )
        moved.set_obstacles([box])
        built.set_obstacles([])
        built.set_obstacles([box])
        gaps = [
            np.sort(scene.wide.place(arm.description.home).gaps()[0]) for scene in (moved, built)
        ]
        assert gaps[0] == pytest.approx(gaps[1], abs=1e-6)


def test_a_path_that_a_joint_is_too_slow_for_is_refused_with_a_speed_that_works():
    controller = Controller.load("so101")
    angles = np.linspace(-1, 1, 30)
    points = np.column_stack([0.0388 + 0.04 * np.cos(angles), 0.04 * np.sin(angles), [0.42] * 30])
    run = Rollout(controller, np.array(controller.model.arm.description.home))
    controller.set_task(Path(points))
    run.run(20, over)
    assert "a joint is too slow: send it at" in controller.status.rejected
    assert np.ptp(run.tools, axis=0).max() < 0.002
    controller.set_task(Path(points, float(controller.status.rejected.split()[-4])))
    run.run(30, over)
    assert controller.status.message == "reached"
