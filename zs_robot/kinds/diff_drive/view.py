"""A base in the console: posed from `odom`, among its scan and its `reward_map`."""

import contextlib
import time
from typing import Any

import mujoco
import numpy as np

from zs_robot.console.context import Context
from zs_robot.console.page import View
from zs_robot.console.scene import GREY, NO_POINTS, WHITE, Dots, Line
from zs_robot.console.spatial.heatmaps import Domain, HeatmapRenderer, Square
from zs_robot.console.spatial.robot import STATE_TIMEOUT, Layout, SpatialRobot
from zs_robot.console.spatial.view import SpatialView
from zs_robot.console.subscribers import Subscribers
from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.ros.driver import map_from_grid
from zs_robot.kinds.diff_drive.sim import poses_of, positions_at
from zs_robot.kinds.diff_drive.tasks.encoder import MobileTaskEncoder
from zs_robot.kinds.diff_drive.tasks.rewards import samples_destination
from zs_robot.reaching.model.networks import Latent
from zs_robot.reaching.tasks.search import Reward
from zs_robot.robots.poses import placed_by, point_at, seen_from
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.messages.states import OdometryTracker, scan_from_message
from zs_robot.tasks.types import Overlay, RewardSamples

_EXTENT = 2.0  # times the radius of the model's window
_CELL = 0.5  # m
_IN_VIEW = 0.2  # of the extent: how far the base may go from the centre
_RETURNS, _WALLS = (255, 212, 59), (222, 226, 230)
_MAP_POINTS = 140  # along each side
_HEADINGS = np.linspace(0, 2 * np.pi, 4, endpoint=False)


def make_view(context: Context) -> View:
    """Add a base, its surroundings, its tools and its heat maps to the page."""
    return BaseView(context, PosedBase(context))


class PosedBase(SpatialRobot):
    """A base that follows `odom`. The space that is shown moves on when the base leaves it."""

    def __init__(self, context: Context) -> None:
        base = context.model.base
        super().__init__(base.compile(), Frames(base, context.lookup, context.runtime.prefix))
        self.axes, self.centre, self.radius = "xy", np.zeros(3), base.description.radius
        self.reach, self.extent = base.reach, _EXTENT * base.reach
        self.layout = Layout((-0.07, -0.52, 0.6), _CELL, 8.0, 0.12, lift=0.02)
        self._tracker = OdometryTracker(STATE_TIMEOUT)
        mujoco.mj_kinematics(self.model, self.data)

    @property
    def point(self) -> np.ndarray:
        """The base's position."""
        return point_at(self._pose)

    @property
    def orientation(self) -> np.ndarray:
        """The base's quaternion."""
        return np.roll(positions_at(self._pose)[3:], -1)

    def pull_in(self, points: np.ndarray) -> np.ndarray:
        """The points, projected onto the floor."""
        return point_at(points)

    def sample(self, count: int) -> np.ndarray:
        """Points spread over the floor that is shown."""
        square = np.random.default_rng(0).uniform(-self.extent, self.extent, (count, 3))
        return point_at(self.centre + square)

    def examples(self) -> tuple[dict[str, str], dict[str, str]]:
        """Rewards and constraints over the base's place, heading and velocity."""
        x, y, width, far = (f"{share * self.reach:.2g}" for share in (0.5, 0.35, 0.3, 1.5))
        rewards = {
            "Go to a point": f"-distance({x}, {y})",
            "Keep a distance from it": f"near(distance({x}, {y}), {width}, {width})",
            "Either side": f"near(x, {x}, {width}) * near(abs(y), {y}, {width})",
            "Park, facing along y": f"-distance({x}, {y}) + 0.2 * sin(yaw)",
        }
        return rewards, {
            "Stay near the start": f"distance(0, 0) < {far}",
            "Never reverse": "vx >= 0",
        }

    def scan_points(self, message: Any) -> np.ndarray:
        """A LaserScan's returns, as points (n, 3) in `odom`."""
        scan, (pose, _) = scan_from_message(message), self._tracker.pose_at(message.header.stamp)
        seen = np.isfinite(scan.ranges)
        points = _on_floor(scan.ranges[seen] * np.exp(1j * scan.angles[seen]))
        on_base = self.frames.mount(message.header).points(points)
        return placed_by(self._pose if pose is None else pose, on_base)

    @property
    def _pose(self) -> np.ndarray:
        return poses_of(self.data.qpos)

    def _read_qpos(self, subscribers: Subscribers) -> np.ndarray | None:
        now = time.monotonic()
        while subscribers.odometry:
            self._tracker.update(subscribers.odometry.popleft(), now)
        pose = self._tracker.pose(now)
        if pose is None or not np.isfinite(pose).all():
            return None
        self.frames.set_body_pose(pose)
        if np.linalg.norm(point_at(pose) - self.centre) > max(_IN_VIEW * self.extent, _CELL):
            self.centre = _CELL * (point_at(pose) / _CELL).round()
        return positions_at(pose)


class BaseView(SpatialView):
    """The spatial view, with the lidar's returns and the walls and costs of `reward_map`."""

    legend = SpatialView.legend | {"Seen by the lidar": _RETURNS, "A cost on the map": GREY}

    def __init__(self, context: Context, base: PosedBase) -> None:
        super().__init__(context, base, BaseHeatmaps(context.runtime.load_model))
        self._base, scene = base, context.server.scene
        self._returns = Dots(scene, "/scan", _RETURNS, 0.015 * base.reach)
        self._walls = Dots(scene, "/walls", _WALLS, 0.02 * base.reach)
        self._costs = Dots(scene, "/reward_map", GREY, 0.012 * base.reach)
        self._scan = self._grid = None
        self._map_centre = base.centre
        # A base is small beside its room, so it gets an outline that points ahead.
        drop = np.array([1.6, *np.exp(1j * np.linspace(0.9, 2 * np.pi - 0.9, 24)), 1.6])
        outline = _on_floor(1.3 * base.radius * drop) + self._lift
        Line(scene, "/robot/1/outline", WHITE, 2.0).show(outline)

    def refresh(self) -> None:
        """Redraw what has changed. A bad scan or map is skipped: the runtime reports it."""
        super().refresh()
        base, subscribers = self._base, self._context.subscribers
        scan, grid = subscribers.scan, subscribers.reward_map
        with contextlib.suppress(InputError):
            if scan is not self._scan:
                self._scan = scan
                self._returns.show(base.scan_points(scan))
        with contextlib.suppress(InputError):
            if grid is not self._grid or (grid and base.centre is not self._map_centre):
                self._grid, self._map_centre = grid, base.centre
                costs = map_from_grid(grid, self.place(grid.header))
                points = Square(base.centre, 2 * base.extent).grid(_MAP_POINTS)
                self._walls.show(costs.walls.data + self._lift if costs else NO_POINTS)
                costly = points[costs.costs(points) > 0] if costs else NO_POINTS
                self._costs.show(costly + self._lift)


class BaseHeatmaps(HeatmapRenderer):
    """Heat maps of the floor. B·z and F·z cover the model's window, a disc around the base."""

    def _samples_reward(self, samples: RewardSamples) -> Reward | None:
        return samples_destination(samples).reward

    def _overlay_reward(self, overlay: Overlay) -> Reward | None:
        return MobileTaskEncoder(self._model.base).encode_overlay(overlay)

    def _values(self, latent: Latent, points: np.ndarray) -> np.ndarray:
        poses = np.concatenate([points + np.array([0, 0, turn]) for turn in _HEADINGS])
        networks, latents = self._networks, latent.select([0] * len(poses))
        view = networks.view(networks.observe(poses.astype(np.float32)), latents)
        return networks.value(view, networks.act(view)).reshape(len(_HEADINGS), -1).max(0)

    def _task_points(self, points: np.ndarray) -> np.ndarray:
        return point_at(points)

    def _reward_domain(self, square: Square) -> Domain:
        return Domain(square, lambda p: np.linalg.norm(p - square.centre, axis=1) <= square.half)

    def _model_domain(self, square: Square, position: np.ndarray, quaternion: np.ndarray) -> Domain:
        pose, radius = poses_of(np.append(position, np.roll(quaternion, 1))), self._model.base.reach

        def radii(points: np.ndarray) -> np.ndarray:
            return np.linalg.norm(points - position, axis=1) / radius

        return Domain(
            Square(position, radius),
            contains=lambda points: radii(points) <= 1,
            pull_in=lambda p: position + (p - position) / radii(p).clip(min=1)[:, None],
            to_model=lambda points: seen_from(pose, points),
        )


def _on_floor(points: np.ndarray) -> np.ndarray:
    """Complex numbers x + iy as points (n, 3)."""
    return np.column_stack([points.real, points.imag, np.zeros(len(points))])
