"""Random tasks in which the way matters: a cup, a moving target, a ball, and paths near limits.

A cup, a target or a path is kept only if a motion of the joints that does it has been found,
without the controller's planners.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.evaluation.suite import NoTaskError
from zs_robot.kinds.arm.evaluation.generators import Generator, Pose
from zs_robot.kinds.arm.planning.ik import damped_steps
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import Polyline, angles_between, wrapped

MAX_TILT = 0.1
"""The tilt in radians that spills a cup."""
# Lengths and speeds are for an arm of full size.
_MIN_HEIGHT, _HEADROOM, _LEAST_CARRY, _SWERVES = 0.15, 0.03, 0.4, (0.05, 0.4)  # m
_POSTURES, _WAYS, _STEPS, _CLUTTERS = 20_000, 24, 60, 6
_TARGET_SPEED, _BALL_SPEED = 0.25, 0.3  # m/s
_BALL_RUN, _BALL_GAP, _BASE_ROOM = 0.9, 0.3, 0.25  # m: to the aim; to the arm at first; to the base
_SPARE_SPEED = 0.8  # the share of the joints' speed limits that a known motion may use
_TURNS = np.linspace(0, 2 * np.pi, 121)


class Cup(NamedTuple):
    """A carry from a start (j,) with the tool down to a goal with the tool down."""

    start: np.ndarray
    goal: Pose
    obstacles: list[Obstacle]
    min_height: float


class Ball(NamedTuple):
    """A ball that flies straight for `seconds`."""

    origin: np.ndarray
    velocity: np.ndarray
    diameter: float
    seconds: float

    def centre(self, time: float) -> np.ndarray:
        """The ball's position at that time."""
        return self.origin + time * self.velocity

    def at(self, time: float) -> Obstacle:
        """The ball at that time."""
        return Obstacle("sphere", tuple(self.centre(time)), 3 * (self.diameter,), name="ball")


def draw_cup(draw: Generator) -> Cup:
    """A carry of at least 40 cm and up to 90° of yaw, with a solid across the straight way.

    There are one to three solids. The least height is 15 cm, or 3 cm under a lower end. The known
    way is an arc about the base, bent at random.
    """
    rng, scene = draw.rng, draw.scene
    count, shares = rng.integers(1, 4), np.linspace(0, 1, _STEPS)[:, None]
    swerves = draw.scale * np.geomspace(*_SWERVES, _WAYS)[:, None, None]
    postures = rng.uniform(draw.arm.lower, draw.arm.upper, (_POSTURES, len(draw.arm.lower)))
    state = scene.observe(postures)
    down = np.flatnonzero(
        draw.workspace.contains(state.tool) & (state.orientation[:, 2, 2] < -0.98)
    )
    for _ in draw.attempts() if len(down) else ():
        scene.set_obstacles([])
        rows = rng.choice(down, 2)
        ends = state.tool[rows].astype(float)
        height = round(min(draw.scale * _MIN_HEIGHT, ends[:, 2].min() - draw.scale * _HEADROOM), 3)
        if math.dist(*ends) < draw.scale * _LEAST_CARRY:
            continue
        yaws = rng.uniform(-np.pi, np.pi) + shares * rng.uniform(-np.pi / 2, np.pi / 2)
        axes = Rotation.from_euler("ZX", np.hstack([yaws, 0 * yaws + np.pi])).as_matrix()
        starts = draw.postures(postures[rows[0]], ends[0], axes[0])
        if not len(starts):
            continue
        bends = swerves * rng.normal(size=(_WAYS, 1, 3)) * np.sin(np.pi * shares)
        points = _arc(ends, np.array(draw.workspace.centre), shares) + bends
        ways = _traced(
            draw,
            starts[0],
            points[points[..., 2].min(1) > height + draw.scale * _HEADROOM / 2],
            axes,
        )
        ways = ways[np.array([draw.is_free(way) for way in ways], bool)]
        for _ in range(_CLUTTERS if len(ways) else 0):
            centres = [
                ends[0] + rng.uniform(0.3, 0.7) * (ends[1] - ends[0]),
                draw.goal(),
                draw.goal(),
            ]
            scene.set_obstacles(obstacles := [draw.solid(centre) for centre in centres[:count]])
            if any(map(draw.is_free, ways)):
                return Cup(starts[0], Pose(ends[1], axes[-1]), obstacles, height)
    raise NoTaskError("cup")


def moving_target(draw: Generator) -> tuple[np.ndarray, Callable[[float], np.ndarray]]:
    """A start, and the position by time of a target that leaves the tool at 0.25 m/s.

    It goes round an ellipse in any plane, with half-axes of 12 to 25 cm.
    """
    speed, radii = draw.scale * _TARGET_SPEED, [draw.length(0.12, 0.25) for _ in range(2)]
    flat = np.column_stack([np.cos(_TURNS) - 1, np.sin(_TURNS), 0 * _TURNS]) * [*radii, 0]
    for _ in draw.attempts():
        start, level = draw.posture(), draw.workspace.max_height is not None
        points = draw.pose(start).position + (flat if level else draw.rotation().apply(flat))
        if draw.workspace.contains(points, margin=0.0).all():
            ways = _traced(draw, start, points[None], None)
            if any(_can_follow(draw, way, points, speed) for way in ways):
                line = Polyline(points)
                return start, lambda time: line.at(speed * time % line.length)  # noqa: B023
    raise NoTaskError("tracking")


def draw_ball(draw: Generator) -> tuple[np.ndarray, Ball]:
    """A start, and a ball of 10 to 20 cm that flies at 0.3 m/s through the arm's outer half.

    It is aimed at the tool or between two of the outer joints, and passes clear of the table and
    the base, which cannot give way.
    """
    rng, diameter, speed = draw.rng, draw.length(0.1, 0.2), draw.scale * _BALL_SPEED
    run, table = draw.scale * _BALL_RUN, draw.arm.description.table_height
    column = np.linspace([*draw.workspace.centre[:2], table], draw.workspace.centre, 5)
    for _ in draw.attempts():
        start, direction = draw.posture(), draw.direction()
        joints = draw.joint_origins(start)
        links = Polyline(np.vstack([joints[(len(joints) - 1) // 2 :], draw.pose(start).position]))
        aim = links.at(links.length * min(1.0, rng.uniform(0, 1.4)))
        ball = Ball(aim - run * direction, speed * direction, diameter, 1.6 * run / speed)
        line = np.linspace(ball.origin, ball.centre(ball.seconds), 60)
        to_base = np.linalg.norm(line[:, None] - column, axis=-1).min() - diameter / 2
        to_arm = np.linalg.norm(joints - ball.origin, axis=1).min() - diameter / 2
        clear = line[:, 2].min() > table + diameter / 2 and to_base > draw.scale * _BASE_ROOM
        if clear and to_arm > draw.scale * _BALL_GAP and draw.is_free(start[None]):
            return start, ball
    raise NoTaskError("ball")


def path_near_limit(draw: Generator, speed: float) -> tuple[np.ndarray, np.ndarray]:
    """A start, and the tool's path (n, 3) in a loop of the joints that passes near a joint's limit.

    The loop begins at the start, comes within 0.03 to 0.15 rad of the limit, and is 30 to 120 cm
    long. The path can be followed at `speed`, in m/s.
    """
    rng, arm = draw.rng, draw.arm
    circle = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])
    for _ in draw.attempts():
        way = draw.posture() + circle @ rng.normal(0, 0.25 * arm.scales, (2, len(arm.scales)))
        joint, side = rng.integers(min(len(arm.scales), 4)), rng.choice([-1, 1])
        limit = (arm.upper if side > 0 else arm.lower)[joint]
        gap = rng.uniform(0.03, 0.15) * arm.scales[joint]
        way[:, joint] += limit - side * (gap + (side * way[:, joint]).max())
        points = draw.scene.observe(way).tool.astype(float)
        fits = draw.workspace.contains(points, margin=0.0).all()
        fits &= 0.3 < Polyline(points).length / draw.scale < 1.2
        if fits and _can_follow(draw, way, points, speed):
            return way[0], points
    raise NoTaskError("limits")


def _arc(ends: np.ndarray, centre: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Points (n, 3) between two ends, the shorter way about the vertical through `centre`."""
    first, last = (ends - centre) @ [1, 1j, 0]
    angles = np.angle(first) + shares * wrapped(np.angle(last) - np.angle(first))
    places = (abs(first) + shares * (abs(last) - abs(first))) * np.exp(1j * angles)
    heights = ends[0, 2] + shares * (ends[1, 2] - ends[0, 2])
    return np.hstack([centre[0] + places.real, centre[1] + places.imag, heights])


def _traced(
    draw: Generator, start: np.ndarray, points: np.ndarray, axes: np.ndarray | None
) -> np.ndarray:
    """The ways (m, n, j) by which least squares follows paths (k, n, 3), if it can.

    `axes` (n, 3, 3) are the tool's along every path.
    """
    observe, joints, ways = draw.scene.observe, np.tile(start, (len(points), 1)), []
    if not len(points):
        return np.empty((0, 0, len(start)))
    kept = np.ones(len(points), bool)
    for step, targets in enumerate(points.swapaxes(0, 1)):
        turn, before = None if axes is None else axes[step], joints
        for _ in range(2):
            joints = joints + damped_steps(observe, joints, targets, turn, 0.01 * draw.scale)
        state = observe(joints)
        kept &= np.linalg.norm(state.tool - targets, axis=1) < 0.001 * draw.scale
        kept &= np.abs((joints - before) / draw.arm.scales).max(1) < 0.3
        if turn is not None:
            kept &= angles_between(state.orientation, turn) < 0.01
        ways.append(joints)
        if not kept.any():
            break
    return np.stack(ways, 1)[kept]


def _can_follow(draw: Generator, way: np.ndarray, points: np.ndarray, speed: float) -> bool:
    """Whether a way (n, j) is free, and slow enough for the tool to pass `points` at `speed`."""
    durations = np.linalg.norm(np.diff(points, axis=0), axis=1, keepdims=True) / speed
    slow = (np.abs(np.diff(way, axis=0)) <= _SPARE_SPEED * draw.arm.speeds * durations).all()
    return bool(slow) and draw.is_free(way)
