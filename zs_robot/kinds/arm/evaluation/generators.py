"""Random starts, goals, obstacles and paths for an arm's episodes."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.evaluation.suite import NoTaskError
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import find_postures, finish, joint_bounds
from zs_robot.kinds.arm.planning.rrt import RRTConnect
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.obstacles import Obstacle

_MAX_DRAWS, _MAX_ATTEMPTS = 10_000, 3000
_MAX_DEAD_ENDS, _SEARCH_COST = 300, 20  # a failed route search counts as this many failed IKs
_ROUTE_BUDGET = 100_000  # collision checks: five times the controller's budget


class Pose(NamedTuple):
    """The tool's position (3,) and axes (3, 3)."""

    position: np.ndarray
    orientation: np.ndarray


class Generator:
    """The random parts of episodes. Lengths shrink with the arm's workspace, by `scale`."""

    def __init__(self, arm: Arm, rng: np.random.Generator) -> None:
        self.arm, self.rng, self.workspace = arm, rng, arm.description.workspace
        self.scale, self._dead_ends = self.workspace.scale, 0
        self.scene = Scene(arm)
        self._geometry = self.scene.close  # which stays free of obstacles

    def length(self, low: float, high: float) -> float:
        """A length between these bounds, which are in metres for an arm of full size."""
        return self.scale * self.rng.uniform(low, high)

    def start(self) -> np.ndarray:
        """Any configuration in the joint ranges that is free of collision."""
        return self._geometry.place_at_random(self.rng)

    def posture(self) -> np.ndarray:
        """A random free configuration with the tool inside the workspace."""
        for _ in range(_MAX_DRAWS):
            joints = self.start()
            if self.workspace.contains(self._geometry.tool(), margin=0.0):
                return joints
        raise InputError("the robot's tool never came into its workspace: check the YAML file")

    def pose(self, joints: np.ndarray | None = None) -> Pose:
        """The tool's pose at `joints`, or else in a random `posture`."""
        self._geometry.place(self.posture() if joints is None else joints)
        return Pose(self._geometry.tool(), self._geometry.orientation())

    def joint_origins(self, joints: np.ndarray) -> np.ndarray:
        """The position (j, 3) of each joint in that configuration."""
        data = self.arm.at_zero()
        data.qpos = joints
        mujoco.mj_kinematics(data.model, data)
        return np.array(data.xanchor)

    def direction(self) -> np.ndarray:
        """A unit vector."""
        direction = self.rng.normal(size=3)
        return direction / np.linalg.norm(direction)

    def is_free(self, way: np.ndarray) -> bool:
        """Whether configurations (n, j) keep the controller's distance from limits and surfaces."""
        lower, upper = joint_bounds(self.arm)
        scattered = way[np.argsort(np.arange(len(way)) * 0.618 % 1)]  # so as to fail early
        return bool(((lower <= way) & (way <= upper)).all()) and self.scene.close.is_clear(
            0.99 * self.arm.description.limits.standoff, scattered
        )

    def goal(self) -> np.ndarray:
        """The position of a random `pose`."""
        return self.pose().position

    def sample_positions(self, count: int, even: bool) -> np.ndarray:
        """Where an operator samples a reward. If not `even`, half crowd around one random spot."""
        spread = self.workspace.sample(count if even else count // 2, self.rng)
        crowd = self.rng.normal(self.goal(), 0.1 * self.scale, (count - len(spread), 3))
        return np.concatenate([spread, crowd])

    def obstacle_course(self) -> tuple[np.ndarray, np.ndarray, list[Obstacle]]:
        """A start, a goal, and one to three solids, the first across the tool's straight line.

        The start and the goal are free, and a route between them has been found.
        """
        rng, scene = self.rng, self.scene
        count = rng.integers(1, 4)
        for _ in self.attempts():
            start = self.start()
            tool, goal = self._geometry.tool(), self.goal()
            centres = [tool + rng.uniform(0.3, 0.7) * (goal - tool), self.goal(), self.goal()]
            obstacles = [self.solid(centre) for centre in centres[:count]]
            scene.set_obstacles(obstacles)
            if scene.close.place(start).clearance() > 0 and self.has_route(
                start, self.postures(start, goal)
            ):
                return start, goal, obstacles
        raise NoTaskError("obstacle")

    def closed_path(self, shape: str) -> tuple[np.ndarray, np.ndarray]:
        """A start, and a `circle` or `square` 20 to 40 cm across, in any plane, in the workspace.

        From the start, a route has been found to each eighth of the path. In a workspace that is
        a low slice, as a SCARA's is, the plane is level.
        """
        turns = np.linspace(0, 1, 201)
        ring = np.exp(2j * np.pi * turns)
        if shape == "square":
            ring = np.interp(
                turns, np.linspace(0, 1, 5), [1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j]
            )
        radius, level = self.length(0.1, 0.2), self.workspace.max_height is not None
        for _ in self.attempts():
            flat = radius * np.column_stack([ring.real, ring.imag, 0 * turns])
            points = self.goal() + (flat if level else self.rotation().apply(flat))
            if self.workspace.contains(points, margin=0.0).all():
                start = self.start()
                if all(self.has_route(start, self.postures(start, at)) for at in points[:-1:25]):
                    return start, points
        raise NoTaskError("path")

    def attempts(self) -> Iterator[int]:
        """Attempts at a task, until too many have been made or too many have had no route."""
        self._dead_ends = 0
        return itertools.takewhile(lambda _: self._dead_ends < _MAX_DEAD_ENDS, range(_MAX_ATTEMPTS))

    def postures(
        self, near: np.ndarray, position: np.ndarray, axes: np.ndarray | None = None
    ) -> np.ndarray:
        """Free configurations (k, j) for a position or a pose of the tool, the nearest first."""
        found = finish(find_postures(self.scene, near, position, axes, self.rng))
        self._dead_ends += len(found) == 0
        return found

    def has_route(self, start: np.ndarray, ends: np.ndarray, budget: int = _ROUTE_BUDGET) -> bool:
        """Whether the route planner finds a way to one of `ends` (k, j), in `budget` checks."""
        found = bool(finish(RRTConnect(self.scene, self.rng, budget).route(start, ends)))
        self._dead_ends += _SEARCH_COST * budget // _ROUTE_BUDGET if len(ends) and not found else 0
        return found

    def solid(self, centre: np.ndarray) -> Obstacle:
        """A box, sphere or cylinder of 10 to 30 cm, turned at random."""
        shape = self.rng.choice(["box", "sphere", "cylinder"])
        x, y, z = self.scale * self.rng.uniform(0.1, 0.3, 3)
        size = {"box": (x, y, z), "sphere": (x, x, x), "cylinder": (x, x, z)}[shape]
        return Obstacle(shape, tuple(centre), size, tuple(self.rotation().as_quat()))

    def rotation(self) -> Rotation:
        """Any rotation."""
        return Rotation.from_quat(self.rng.normal(size=4))
