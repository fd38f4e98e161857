"""The controller of a mobile base."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.control.climb import Climb
from zs_robot.control.controller import Controller
from zs_robot.control.guide import Guide, Wish
from zs_robot.control.mobile.assisted import MobileAssisted
from zs_robot.control.mobile.foresight import MobileForesight, SteeringForesight
from zs_robot.control.mobile.navigator import WAITING, Navigator
from zs_robot.control.mobile.policy import CENTRE, MobilePolicy
from zs_robot.control.mobile.safety import BLIND, KEEP_OUT, MobileSafety
from zs_robot.control.pursuit import Pursuit
from zs_robot.control.settings import Settings
from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.model.folder import Model
from zs_robot.robots.mobile.cost_map import CostMap
from zs_robot.robots.mobile.poses import PoseKinematics, placed_by, point_at, wrapped
from zs_robot.robots.mobile.scan import Scan
from zs_robot.robots.mobile.vicinity import Vicinity
from zs_robot.robots.obstacles import Obstacle
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.mobile.agenda import MobileAgenda
from zs_robot.tasks.mobile.interpreter import MobileInterpreter
from zs_robot.values import as_numbers

_JUMP = 3.0  # times as far as the base can go before its odometry counts as stale
_FARTHEST = 1e8  # m or rad, beyond which odometry is no more use than NaN
_FREED = 0.03  # m that a base must move before what held it is no longer named
_AT_HAND = 0.5  # m of the straight way in which a keep-out explains a dead end

MobileGuideFactory = Callable[["MobileController"], Guide]
Mount = tuple[np.ndarray, np.ndarray]


def mobile_guide(controller: "MobileController") -> Guide:
    """The guide that the controller's mode stands for."""
    model, runtime = controller.model, controller.runtime
    if controller.settings.mode == "policy":
        return MobilePolicy(runtime) if model.pretrained else Climb(runtime.networks, model.places)
    foresight = MobileForesight(runtime) if model.pretrained else SteeringForesight(model)
    return MobileAssisted(foresight, controller.agenda, controller.settings)


class MobileController(Controller):
    """Poses and scans in, twists out. Tasks are in the odometry's frame."""

    _STATE = "odometry"
    _TOLERANCES: ClassVar = {"assisted": (0.02, math.radians(2)), "policy": (0.05, math.radians(5))}
    agenda: MobileAgenda
    interpreter: MobileInterpreter
    _safety: MobileSafety

    def __init__(
        self, model: Model, settings: Settings, make_guide: MobileGuideFactory = mobile_guide
    ) -> None:
        if settings.device == "cuda":
            raise InputError("a base's look-ahead is too small for a GPU: use device cpu or auto")
        super().__init__(model, settings)
        self._make_guide, self._base, self.vicinity = make_guide, model.base, Vicinity(model.base)
        self.interpreter = MobileInterpreter()
        self.agenda = MobileAgenda(Inference(self.networks.backward), self.vicinity)
        self._safety, self._kinematics = (
            MobileSafety(self.agenda.terrain, self.settings),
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
        status, pursuit = super().status, self._pursuit
        if not (self._cause and pursuit and status.detail == pursuit.detail):
            return status
        return dataclasses.replace(status, detail=f"{status.detail or WAITING}: {self._cause}")

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """Those that it has been given."""
        return self.vicinity.obstacles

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
        self.vicinity.cost_map, self._pose_in_doubt = cost_map, True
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
            self.agenda.look(pose, 1 / self.settings.rate)
        twist = super().step(pose)
        self._note_cause(pose)
        return twist

    def predicted_path(self) -> np.ndarray:
        """The detour, if there is one, and else where the policy would go."""
        if (navigator := self._navigator) and len(navigator.route):
            return navigator.route[::2]
        return placed_by(self.agenda.window.pose, self._imagine(CENTRE[0]))

    @property
    def _navigator(self) -> Navigator | None:
        guide = self._pursuit.guide if self._pursuit else None
        return guide.navigator if isinstance(guide, MobileAssisted) else None

    def _arrive(self, pose: np.ndarray) -> None:
        """Take in the pose and the latest scan. A jump of the odometry ends the task."""
        last, self._pose, self.interpreter.centre = self._pose, pose, point_at(pose)
        if last is not None and self._is_jump(last, pose):
            self.vicinity.follow_jump(last, pose)
            self._scanned_at = -math.inf
            if self.agenda.aim:
                self.fault("the odometry has jumped")
        if self._scan:
            (scan, taken_at, mount, time), self._scan = self._scan, None
            if taken_at is None or self._is_jump(taken_at, pose):
                taken_at = pose
            self.vicinity.see(scan, taken_at, mount, self._now)
            if not self.vicinity.sightings.blind:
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
        if self.vicinity.sightings.blind:
            return BLIND
        never = self._scanned_at == -math.inf
        return "no scan yet" if never else f"scan is stale (older than {timeout:g} s)"

    def _note_cause(self, pose: np.ndarray) -> None:
        """Keep what holds the base for the status, until the base has got away."""
        pursuit, navigator, here = self._pursuit, self._navigator, point_at(pose)
        if pursuit is None or pursuit.aim is None or pursuit.phase == "reached":
            self._cause = ""
            return
        if pursuit.settled:
            return
        cause = self._safety.obstruction
        if not cause and navigator and navigator.at_dead_end:
            way = pursuit.aim.points[0] - here
            ahead = np.linspace(here, here + way / max(1, math.hypot(*way) / _AT_HAND))
            barred = self.agenda.terrain.is_forbidden(ahead).any()
            cause = KEEP_OUT if barred else self.vicinity.describe(here, pose)
        if cause or math.dist(here, self._held_at) > _FREED:
            self._cause, self._held_at = cause, here

    def _begin(self) -> Pursuit:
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

    def _furnish(self, obstacles: Iterable[Obstacle]) -> bool:
        return self.vicinity.furnish(obstacles)

    def _wish(self, pursuit: Pursuit, joints: np.ndarray) -> Wish:
        twist = pursuit.guide(joints).velocity
        return Wish(twist / max(1.0, abs(twist[0]) / self.agenda.speed))
