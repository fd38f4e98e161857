"""A differential base: its description, checked against its MJCF."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.config import MobileDescription
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.robots.features import Feature
from zs_robot.robots.obstacles import Obstacle


class MobileBase(ReachingRobot):
    """Two driven wheels and a lidar. A pose is (x, y, heading), and a twist (speed, turn speed)."""

    description: MobileDescription
    config_schema, noun = MobileDescription, "base"

    @property
    def features(self) -> tuple[Feature, ...]:
        """The base's pose in the odometry frame, which has no bounds, and its twist."""
        limits = self.description.limits
        return (
            *(Feature(name, "m", -np.inf, np.inf) for name in "xy"),
            Feature("yaw", "rad", -np.pi, np.pi),
            Feature("vx", "m/s", -limits.reverse_speed, limits.speed),
            Feature("wz", "rad/s", -limits.turn_speed, limits.turn_speed),
        )

    def difference_from(self, trained: "MobileBase") -> str | None:
        """A model suits other dimensions and limits, but not another `window`."""
        return None if self.reach == trained.reach else "another window"

    def compile(self, obstacles: Sequence[Obstacle] = ()) -> mujoco.MjModel:
        """A new MuJoCo model."""
        spec = mujoco.MjSpec.from_string(self.mjcf)
        for number, obstacle in enumerate(obstacles, 1):
            obstacle.add_to(spec.worldbody, f"obstacle {number}")
        return spec.compile()

    @property
    def reach(self) -> float:
        """The radius of the window round the base that the model covers, in metres."""
        return self.description.window

    @property
    def speeds(self) -> np.ndarray:
        """The twist that an action of ones stands for."""
        return np.array([self.description.limits.speed, self.description.limits.turn_speed])

    @property
    def standoff(self) -> float:
        """The least distance from the base's centre to any obstacle, in metres."""
        return self.description.radius + self.description.limits.clearance

    def wheel_speeds(self, twists: np.ndarray) -> np.ndarray:
        """The left and right wheels' speeds over the floor (..., 2) in m/s, for twists (..., 2)."""
        half_track = self.description.track / 2
        return twists @ np.array([[1, 1], [-half_track, half_track]])

    def feasible(self, twists: np.ndarray, scale: float = 1.0) -> np.ndarray:
        """Twists (..., 2), slowed along the same arcs to `scale` times the speed limits."""
        limits = self.description.limits
        wheels, speeds, turns = np.abs(self.wheel_speeds(twists)), twists[..., 0], twists[..., 1]
        shares = np.maximum(
            np.maximum(wheels[..., 0], wheels[..., 1]) / limits.speed,
            np.maximum(-speeds / limits.reverse_speed, np.abs(turns) / limits.turn_speed),
        )
        return twists / np.maximum(1, shares / scale)[..., None]

    @cached_property
    def mounted_frames(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The rotation and origin, in the base frame, of each named body that is fixed to it."""
        model = self.compile()
        data = mujoco.MjData(model)
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
        mujoco.mj_kinematics(model, data)
        return {
            body.name: (data.xmat[body.id].reshape(3, 3).copy(), data.xpos[body.id].copy())
            for body in map(model.body, range(model.nbody))
            if body.name and body.weldid == model.jnt_bodyid[0]
        }

    def checked(self, folder: Path) -> "MobileBase":
        """The base, after checking the YAML against the MJCF."""
        model, description = self.compile(), self.description
        free = model.njnt and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE
        if not free or model.body(model.jnt_bodyid[0]).name != description.base_frame:
            raise InputError("base_frame must be the MJCF's first body, and have a free joint")
        if model.nu != 2:
            raise InputError("the MJCF must have two velocity servos: the left wheel's, then right")
        if description.scan_frame not in self.mounted_frames:
            names = ", ".join(self.mounted_frames)
            raise InputError(f"scan_frame must be a body that is fixed to the base: {names}")
        return self


ROBOT = MobileBase
