"""The controller of a mobile base."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.kind import task_space_of
from zs_robot.kinds.diff_drive.mapping.cost_map import CostMap
from zs_robot.kinds.diff_drive.mapping.obstacle_map import LocalObstacleMap
from zs_robot.kinds.diff_drive.mapping.scan import Scan
from zs_robot.kinds.diff_drive.planning.assisted import MobileAssisted
from zs_robot.kinds.diff_drive.planning.navigator import WAITING, Navigator
from zs_robot.kinds.diff_drive.planning.rollout_model import (
    MobileRolloutModel,
    SteeringRolloutModel,
)
from zs_robot.kinds.diff_drive.policy import CENTRE, MobilePolicy
from zs_robot.kinds.diff_drive.poses import PoseKinematics, placed_by, point_at, wrapped
from zs_robot.kinds.diff_drive.safety import BLIND, KEEP_OUT, MobileSafety
from zs_robot.kinds.diff_drive.tasks.encoder import MobileTaskEncoder
from zs_robot.kinds.diff_drive.tasks.manager import MobileTaskManager
from zs_robot.reaching.control.greedy_policy import GreedyPolicy
from zs_robot.reaching.control.policy import Policy, VelocityCommand
from zs_robot.reaching.control.progress import ProgressMonitor
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.robots.obstacles import Obstacle
from zs_robot.values import as_numbers

_JUMP = 3.0  # times as far as the base can go before its odometry counts as stale
_FARTHEST = 1e8  # m or rad, beyond which odometry is no more use than NaN
_FREED = 0.03  # m that a base must move before what held it is no longer named
_AT_HAND = 0.5  # m of the straight way in which a keep-out explains a dead end

MobilePolicyFactory = Callable[["MobileController"], Policy]
Mount = tuple[np.ndarray, np.ndarray]


def mobile_guide(controller: "MobileController") -> Policy:
    """The guide that the controller's mode stands for."""
    model, runtime = controller.model, controller.runtime
    if controller.settings.mode == "policy":
        return (
            MobilePolicy(runtime)
            if model.pretrained
            else GreedyPolicy(runtime.networks, task_space_of(model))
        )
    rollout_model = MobileRolloutModel(runtime) if model.pretrained else SteeringRolloutModel(model)
    return MobileAssisted(rollout_model, controller.task_manager, controller.settings)


class MobileController(Controller):
    """Poses and scans in, twists out. Tasks are in the odometry's frame."""

    _STATE = "odometry"
    _TOLERANCES: ClassVar = {"assisted": (0.02, math.radians(2)), "policy": (0.05, math.radians(5))}
    task_manager: MobileTaskManager
    task_encoder: MobileTaskEncoder
    _safety: MobileSafety

    def __init__(
        self, model: Model, settings: Settings, make_guide: MobilePolicyFactory = mobile_guide
    ) -> None:
        if settings.device == "cuda":
            raise InputError("a base's look-ahead is too small for a GPU: use device cpu or auto")
        super().__init__(model, settings)
        self._make_guide, self._base, self.obstacle_map = (
            make_guide,
            model.base,
            LocalObstacleMap(model.base),
        )
        self.task_encoder = MobileTaskEncoder()
        self.task_manager = MobileTaskManager(Inference(self.networks.backward), self.obstacle_map)
        self._safety, self._kinematics = (
            MobileSafety(self.task_manager.reward_map, self.settings),
            PoseKinematics(),
        )
        self._pose: np.ndarray | None = None
        self._scan: tuple[Scan, np.ndarray | None, Mount, float] | None = None
        self._now, self._scanned_at = 0.0, -math.inf
        self._cause, self._held_at = "", np.zeros(3)
        """What last held the base in this task, and the point where it did."""
        self._prepare_imitations()

    @property
    def status(self) -> Status:
        """What the controller is doing, and what holds the base, if anything does."""
        status, progress_monitor = super().status, self._progress_monitor
        if not (self._cause and progress_monitor and status.detail == progress_monitor.detail):
            return status
        return dataclasses.replace(status, detail=f"{status.detail or WAITING}: {self._cause}")

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """Those that it has been given."""
        return self.obstacle_map.obstacles

    def set_scan(
        self, scan: Scan, pose: np.ndarray | None = None, mount: Mount | None = None
    ) -> None:
        """Take the lidar's latest sweep, from the next step on.

        Give the `pose` at which it was made, unless that is the next step's. `mount` has the
        lidar's axes and origin on the base, unless it is the robot's `scan_frame`.
        """
        description = self._base.description
        mount = mount or self._base.mounted_frames[description.scan_frame]
        self._scan = scan, pose, mount, self._now + 1 / self.settings.rate
        self._trust("scan")

    def set_map(self, cost_map: CostMap | None) -> None:
        """Replace the costs and walls on the floor. None clears them."""
        self.obstacle_map.cost_map, self._pose_in_doubt = cost_map, True
        self._trust("reward_map")

    def step(
        self, state: ArrayLike | Mapping[str, float] | None, absence: str = ""
    ) -> np.ndarray | None:
        """One tick, as for every robot. A stale scan counts as a stale state."""
        self._now += 1 / self.settings.rate
        pose = None if state is None else self._read(state)
        if pose is None or not (np.abs(pose) < _FARTHEST).all():
            return super().step(None if pose is None else np.full(3, np.nan), absence)
        self._arrive(pose)
        if lack := self._lack_of_scan():
            return super().step(None, lack)
        with self._dropping_on_error():
            self.task_manager.look(pose, 1 / self.settings.rate)
        twist = super().step(pose)
        self._note_cause(pose)
        return twist

    def predicted_path(self) -> np.ndarray:
        """The detour, if there is one, and else where the policy would go."""
        if (navigator := self._navigator) and len(navigator.route):
            return navigator.route[::2]
        return placed_by(self.task_manager.window.pose, self._imagine(CENTRE[0]))

    @property
    def _navigator(self) -> Navigator | None:
        guide = self._progress_monitor.guide if self._progress_monitor else None
        return guide.navigator if isinstance(guide, MobileAssisted) else None

    def _arrive(self, pose: np.ndarray) -> None:
        """Take in the pose and the latest scan. A jump of the odometry ends the task."""
        last, self._pose, self.task_encoder.centre = self._pose, pose, point_at(pose)
        if last is not None and self._is_jump(last, pose):
            self.obstacle_map.follow_jump(last, pose)
            self._scanned_at = -math.inf
            if self.task_manager.setpoint:
                self.fault("the odometry has jumped")
        if self._scan:
            (scan, taken_at, mount, time), self._scan = self._scan, None
            if taken_at is None or self._is_jump(taken_at, pose):
                taken_at = pose
            self.obstacle_map.see(scan, taken_at, mount, self._now)
            if not self.obstacle_map.scan_buffer.blind:
                self._scanned_at = time

    def _is_jump(self, before: np.ndarray, after: np.ndarray) -> bool:
        moves = math.dist(before[:2], after[:2]), abs(wrapped(after[2] - before[2]))
        most = _JUMP * self._base.description.timeouts.odom * self._base.speeds + 0.1
        return not (moves <= most).all()

    def _lack_of_scan(self) -> str:
        """Why no recent scan counts, if none does and the base needs one."""
        timeout = self._base.description.timeouts.scan
        if not timeout or self._now - self._scanned_at <= timeout:
            return ""
        if self.obstacle_map.scan_buffer.blind:
            return BLIND
        never = self._scanned_at == -math.inf
        return "no scan yet" if never else f"scan is stale (older than {timeout:g} s)"

    def _note_cause(self, pose: np.ndarray) -> None:
        """Keep what holds the base for the status, until the base has got away."""
        progress_monitor, navigator, here = self._progress_monitor, self._navigator, point_at(pose)
        if (
            progress_monitor is None
            or progress_monitor.setpoint is None
            or progress_monitor.phase == "reached"
        ):
            self._cause = ""
            return
        if progress_monitor.settled:
            return
        cause = self._safety.obstruction
        if not cause and navigator and navigator.at_dead_end:
            way = progress_monitor.setpoint.points[0] - here
            ahead = np.linspace(here, here + way / max(1, math.hypot(*way) / _AT_HAND))
            barred = self.task_manager.reward_map.is_forbidden(ahead).any()
            cause = KEEP_OUT if barred else self.obstacle_map.describe(here, pose)
        if cause or math.dist(here, self._held_at) > _FREED:
            self._cause, self._held_at = cause, here

    def _begin(self) -> ProgressMonitor:
        self._cause = self._safety.obstruction = ""
        return super()._begin()

    def _read(self, state: ArrayLike | Mapping[str, float]) -> np.ndarray:
        """The heading is unwrapped, so that it never leaps at ±π."""
        names = self._base.description.joints
        if isinstance(state, Mapping):
            if missing := [name for name in names if name not in state]:
                raise InputError(f"the state lacks {', '.join(missing)}")
            state = [state[name] for name in names]
        pose = as_numbers(state, "a base's state")
        if pose.shape != (3,):
            raise InputError(f"a base's state is x, y and heading, not the shape {pose.shape}")
        if self._pose is not None and math.isfinite(pose[2]):
            pose[2] = self._pose[2] + wrapped(pose[2] - self._pose[2])
        return pose

    def _set_obstacles(self, obstacles: Iterable[Obstacle]) -> bool:
        return self.obstacle_map.set_obstacles(obstacles)

    def _desired(self, progress_monitor: ProgressMonitor, joints: np.ndarray) -> VelocityCommand:
        twist = progress_monitor.guide(joints).velocity
        return VelocityCommand(twist / max(1.0, abs(twist[0]) / self.task_manager.speed))
