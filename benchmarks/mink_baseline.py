"""mink's differential IK in the place of our controller. It needs pip install '.[benchmarks]'.

It has the arm's limits on joint positions and speeds, and none on acceleration, jerk or the
tool's speed. No part of our controller helps or hinders it.
"""

from typing import NamedTuple

import mink
import mujoco
import numpy as np

from zs_robot.control.status import Status
from zs_robot.robots.poses import Polyline
from zs_robot.tasks.types import Path


class Tuning(NamedTuple):
    """The settings that `baselines.py tune` tries."""

    gain: float = 20.0
    """The share of the error that is corrected in a second."""
    stride: float = 0.2
    """The farthest that the tool aims, in metres."""
    lever: float = 0.15
    """The metres that count as much as a radian."""
    lead: float = 0.0
    """The seconds by which the tool aims ahead of a moving goal."""
    room: float = 0.02
    """The distance in metres that the arm keeps from obstacles."""
    retreat: float = 0.0
    """The speed in m/s at which it leaves an obstacle that is nearer."""


class MinkController:
    """The part of `Controller` that an evaluation uses."""

    target = None

    def __init__(self, model, settings, tuning: Tuning) -> None:
        self.model, self.settings, self._tuning = model, settings, tuning
        self._period, self._now, self._sent_at = 1 / settings.rate, 0.0, 0.0
        self._task = self._configuration = None
        self._velocities, self._level = [np.zeros(3)], False
        self.obstacles = ()

    @property
    def status(self) -> Status:
        """Done whenever the arm is at rest, after its first half second."""
        phase = "running" if self._now < 0.5 else "reached"
        return Status(phase, "following the path" if isinstance(self._task, Path) else "")

    def set_constraint(self, text: str) -> None:
        """The only constraint is the cup's, which becomes a heavy cost of tilting."""
        self._level = True

    def set_obstacles(self, obstacles) -> None:
        """Take obstacles, or the new positions of the same ones."""
        if self._configuration is None or len(obstacles) != len(self.obstacles):
            self._build(obstacles)
        for geom, obstacle in zip(self._solids, obstacles, strict=True):
            self._configuration.model.geom_pos[geom] = obstacle.position
        self.obstacles = obstacles

    def set_task(self, task) -> None:
        """Take a goal, or a path that begins at the tool. Goals in a row give a velocity."""
        if self._task is not None:
            velocity = (task.position - self._task.position) / (self._now - self._sent_at)
            self._velocities = [*self._velocities[-2:], velocity]
        self._task, self._sent_at = task, self._now

    def step(self, joints: np.ndarray) -> np.ndarray | None:
        """Solve mink's quadratic program, and integrate its velocities into joint targets."""
        configuration, tuning = self._configuration, self._tuning
        if self._task is None:
            configuration.update(joints)
            return None
        self._now += self._period
        site, turn = self.model.arm.description.tool_frame, getattr(self._task, "orientation", None)
        costs = tuning.lever * (turn is not None) * np.array([100, 100, 1] if self._level else 1)
        task = mink.FrameTask(site, "site", 1.0, costs, gain=min(1, tuning.gain * self._period))
        frame = configuration.get_transform_frame_to_world(site, "site")
        offset = self._aim() - frame.translation()
        aim = frame.translation() + offset / max(1, np.linalg.norm(offset) / tuning.stride)
        axes = frame.rotation() if turn is None else mink.SO3(np.roll(turn, 1))
        task.set_target(mink.SE3.from_rotation_and_translation(axes, aim))
        try:
            velocity = mink.solve_ik(
                configuration, [task, self._damping], self._period, "daqp", limits=self._limits
            )
        except mink.NoSolutionFound:
            velocity = 0 * joints
        configuration.integrate_inplace(velocity, self._period)
        return configuration.q

    def _aim(self) -> np.ndarray:
        ahead = self._now - self._sent_at + self._tuning.lead
        if isinstance(self._task, Path):
            return Polyline(self._task.positions).at(self._task.speed * ahead)
        return self._task.position + bool(self._tuning.lead) * ahead * np.mean(self._velocities, 0)

    def _build(self, obstacles) -> None:
        arm, tuning, last = self.model.arm, self._tuning, self._configuration
        model = arm.compile(obstacles=obstacles)
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE
        self._configuration = mink.Configuration(model, last.q if last else None)
        self._damping, geoms = mink.DampingTask(model, 0.01), range(model.ngeom)
        self._solids = [geom for geom in geoms if model.geom(geom).name.startswith("obstacle ")]
        moving = [geom for geom in geoms if model.body_weldid[model.geom_bodyid[geom]]]
        excluded = {(sign >> 16, sign & 0xFFFF) for sign in model.exclude_signature.tolist()}
        own = [
            ([first], [second])
            for first in set(geoms) - set(self._solids)
            for second in moving
            if tuple(sorted(model.geom_bodyid[[first, second]].tolist())) not in excluded
        ]

        def avoid(pairs, room, retreat):
            return mink.CollisionAvoidanceLimit(
                model, pairs, 0.2 * self._period, room, room + 0.1, -retreat * self._period
            )

        self._limits = [
            mink.ConfigurationLimit(model, gain=0.5, min_distance_from_limits=0.005),
            mink.VelocityLimit(model, dict(zip(arm.description.joints, arm.speeds, strict=True))),
            avoid(own, arm.description.limits.clearance, 0.0),
            avoid([(self._solids, moving)], tuning.room, tuning.retreat),
        ]
