"""The shipped Go2 through the Controller: goals, paths, obstacles and scans."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from zs_robot import (
    Controller,
    Formula,
    Goal,
    Imitate,
    InputError,
    MujocoSimulation,
    Obstacle,
    Overlay,
    Path,
    Scan,
    Velocity,
)

ANGLES = np.linspace(-math.pi, math.pi, 360, endpoint=False)


class Walk:
    """A standing Go2 with odometry. Its lidar, if it has `pillars` (x, y, radius), sees those."""

    def __init__(self, pillars=None, odometry=True, seed=0, **settings):
        self.controller = Controller.load("go2", **settings)
        rng = np.random.default_rng(seed)
        self.sim = MujocoSimulation(self.controller.model.robot, standing=True, rng=rng)
        self.pillars, self.odometry, self.angles, self.track = pillars, odometry, ANGLES, []

    @property
    def pose(self):
        odometry = self.sim.odometry()
        return *odometry.position[:2], Rotation.from_quat(odometry.orientation).as_euler("ZYX")[0]

    def scan(self):
        x, y, heading = self.pose
        ranges = np.full(len(self.angles), np.inf)
        for px, py, radius in self.pillars:
            seen = complex(px - x, py - y) * np.exp(-1j * (heading + self.angles))
            hit = (seen.real > 0) & (np.abs(seen.imag) < radius)
            depth = np.sqrt(radius**2 - seen.imag[hit] ** 2)
            ranges[hit] = np.minimum(ranges[hit], seen.real[hit] - depth)
        return Scan(self.angles, ranges, 0.1, 12, open_space=True)

    def run(self, seconds):
        """Step until the task is no longer running. Returns the status."""
        controller = self.controller
        for tick in range(round(50 * seconds)):
            if self.odometry:
                controller.set_odometry(self.sim.odometry())
            if self.pillars is not None and tick % 5 == 0:
                controller.set_scan(self.scan())
            self.sim.command(controller.step(self.sim.state()))
            self.sim.advance(0.02)
            self.track.append(self.pose[:2])
            if controller.status.message in ("reached", "blocked"):
                break
        return controller.status

    def nearest(self, x, y):
        return np.linalg.norm(np.subtract(self.track, [x, y]), axis=1).min()

    @property
    def speed(self):
        return 5 * math.dist(self.track[-1], self.track[-11])


def pose_goal(x, y, heading):
    return Goal([x, y, 0], Rotation.from_euler("z", heading).as_quat())


@pytest.mark.parametrize("pose", [(-6, 5, 1.0), (0.2, -0.3, -2.5)])
def test_it_walks_to_a_pose_and_stands_there(pose):
    walk = Walk()
    walk.controller.set_task(pose_goal(*pose))
    assert walk.run(30).message == "reached"
    walk.controller.set_task(pose_goal(*pose))
    assert walk.run(1).task_id == 1
    assert math.dist(walk.pose[:2], pose[:2]) < 0.1
    assert abs(walk.pose[2] - pose[2]) < math.radians(10)


def test_it_follows_a_closed_path():
    walk, turns = Walk(), np.linspace(0, 2 * math.pi, 50)
    points = np.column_stack([np.sin(turns), 1 - np.cos(turns), 0 * turns])
    walk.controller.set_task(Path(points, speed=0.6))
    assert walk.run(30).message == "reached"
    assert max(walk.nearest(x, y) for x, y, _ in points) < 0.15


@pytest.mark.parametrize("seen", [True, False])
@pytest.mark.parametrize("task", [Goal([4, 0, 0]), Path([[0, 0, 0], [4, 0, 0]], speed=0.6)])
def test_it_goes_round_what_is_in_the_way(task, seen):
    walk = Walk([(2, 0, 0.5)] if seen else None)
    if not seen:
        walk.controller.set_obstacles([Obstacle("cylinder", (2, 0, 0.5), (1, 1, 1))])
    walk.controller.set_task(task)
    assert walk.run(30).message == "reached"
    assert walk.nearest(2, 0) > 0.5 + 0.4


def test_a_goal_inside_an_obstacle_ends_blocked():
    walk = Walk()
    walk.controller.set_obstacles([Obstacle("sphere", (2, 0, 0.2), (1, 1, 1))])
    walk.controller.set_task(Goal([2, 0, 0]))
    assert walk.run(30).message == "blocked"
    assert walk.nearest(2, 0) > 0.5 + 0.4


@pytest.mark.parametrize(
    ("task", "pillar", "odometry"),
    [
        (Formula("vx"), (28, 0, 20), False),
        (Formula("vx"), (28, 0, 20), True),
        (Velocity(0, -0.6, duration=20), (0, -22, 20), False),
    ],
)
def test_any_task_stops_short_of_what_a_scan_shows(task, pillar, odometry):
    walk = Walk([pillar], odometry, mode="policy")
    walk.controller.set_task(task)
    status = walk.run(12)
    assert (status.message, status.detail) == ("running", "something is in the way")
    assert 0.4 < walk.nearest(*pillar[:2]) - pillar[2] < 0.8


def test_it_does_not_walk_where_the_lidar_does_not_look():
    walk = Walk([(5, 0, 1)])
    walk.angles = ANGLES[90:270]
    walk.controller.set_task(Velocity(-0.5, duration=9))
    assert "does not cover" in walk.run(4).detail
    assert math.dist(walk.track[75], walk.track[-1]) < 0.05


@pytest.mark.parametrize(("lost", "cause"), [("pillars", "scan is stale"), ("odometry", "odom is")])
def test_a_lost_input_brings_it_to_a_stand_and_latches(lost, cause):
    walk = Walk([(0, 5, 1)])
    walk.controller.set_task(Goal([9, 0, 0]))
    walk.run(2)
    assert walk.speed > 0.5
    setattr(walk, lost, None)
    status = walk.run(2.5)
    assert status.message == "fault"
    assert cause in status.detail
    assert walk.speed < 0.05
    assert walk.sim.features()["height"] > 0.25


def test_obstacles_without_odometry_keep_it_from_travelling():
    walk = Walk(odometry=False)
    walk.controller.set_obstacles([Obstacle("box", (2, 0, 0.5), (1, 1, 1))])
    walk.controller.set_task(Formula("vx"))
    assert "no odometry" in walk.run(5.5).rejected
    assert math.dist(walk.track[0], walk.track[-1]) < 0.05


def test_what_it_cannot_do_is_refused():
    controller = Controller.load("go2", mode="policy")
    for call, given, cause in [
        (controller.set_task, Goal([1, 0, 0]), "assisted"),
        (controller.set_task, Imitate("bin"), "Velocity.*not Imitate"),
        (controller.give_feedback, 1.0, "no feedback"),
        (controller.set_overlay, Overlay([[1, 0, 0]], [-1]), "no overlay"),
    ]:
        with pytest.raises(InputError, match=cause):
            call(given)
    assert not controller.has_task
