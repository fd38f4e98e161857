"""The `control` part of a base: poses and scans in, twists out."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.control.pipeline import NO_POINTS, FaultError, Progress
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.kind import task_space_of
from zs_robot.kinds.diff_drive.constraint import BaseConstraint, features_of
from zs_robot.kinds.diff_drive.mapping import CostMap, LocalObstacleMap
from zs_robot.kinds.diff_drive.planning.assisted import MobileAssisted
from zs_robot.kinds.diff_drive.planning.mpc import SteeringRolloutModel
from zs_robot.kinds.diff_drive.planning.navigator import WAITING, Navigator
from zs_robot.kinds.diff_drive.planning.servos import steer
from zs_robot.kinds.diff_drive.policy import CENTRE, MobilePolicy
from zs_robot.kinds.diff_drive.safety import KEEP_OUT, MobileSafety
from zs_robot.kinds.diff_drive.tasks.encoder import MobileTaskEncoder
from zs_robot.kinds.diff_drive.tasks.named_rewards import CruiseObjective, NamedObjective
from zs_robot.kinds.diff_drive.tasks.objectives import DriveFeedbackObjective, DriveObjective
from zs_robot.kinds.diff_drive.tasks.paths import DrivePathObjective
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardLayer
from zs_robot.kinds.diff_drive.tasks.window import RollingWindow
from zs_robot.reaching.control.greedy_policy import GreedyPolicy
from zs_robot.reaching.control.pipeline import ReachingPipeline
from zs_robot.reaching.control.policy import Policy, VelocityCommand
from zs_robot.reaching.control.progress import ProgressMonitor
from zs_robot.reaching.control.rollout_model import FBRolloutModel
from zs_robot.reaching.control.task_manager import TaskManager
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.named_reward import Situation
from zs_robot.reaching.tasks.objective import PositionReward, Setpoint
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import axes_at, placed_by, point_at, seen_from, wrapped
from zs_robot.robots.scan import Scan
from zs_robot.tasks.formula import Formula
from zs_robot.values import as_numbers

_JUMP = 3.0  # times the distance that the base can drive before its odometry is stale
_MAX_POSE = 1e8  # m or rad, beyond which odometry counts as not finite
_TRIED_POINTS = 8  # of a reward's best points, to find one that the constraint leaves a way to
_CLEARED = 0.03  # m that a base must move before its obstruction is no longer reported
_LOOK_AHEAD = 0.5  # m of the straight way in which a keep-out explains a dead end

PolicyFactory = Callable[["BasePipeline"], Policy]
Mount = tuple[np.ndarray, np.ndarray]


def policy_of_mode(pipeline: "BasePipeline") -> Policy:
    """A new policy for the mode in the pipeline's settings."""
    model, runtime = pipeline.model, pipeline.runtime
    if pipeline.settings.mode == "policy":
        return (
            MobilePolicy(runtime)
            if model.pretrained
            else GreedyPolicy(runtime.networks, task_space_of(model))
        )
    rollout_model = FBRolloutModel(runtime) if model.pretrained else SteeringRolloutModel(model)
    return MobileAssisted(rollout_model, pipeline.rolling_window, pipeline.settings)


class PoseKinematics:
    """A base's pose behind the interface of an arm's kinematics. The base is its own tool."""

    def place(self, joints: np.ndarray) -> "PoseKinematics":
        """Pose the base for the queries that follow."""
        self._pose = joints
        return self

    def tool(self) -> np.ndarray:
        """The point on the floor under the base."""
        return point_at(self._pose)

    def orientation(self) -> np.ndarray:
        """The base's axes, as columns."""
        return axes_at(self._pose[2])


class BasePipeline(ReachingPipeline):
    """A base's pipeline. Tasks are in the odometry's frame. A stale scan counts as a lost state."""

    state_name = "odometry"
    _TOLERANCES: ClassVar = {"assisted": (0.02, math.radians(2)), "policy": (0.05, math.radians(5))}
    _AXES = (1, 1, 0)
    task_manager: TaskManager[DriveObjective]
    safety: MobileSafety

    def __init__(
        self, model: Model, settings: Settings, policy: PolicyFactory | None = None
    ) -> None:
        if settings.device == "cuda":
            raise InputError("a base's look-ahead is too small for a GPU: use device cpu or auto")
        super().__init__(model, settings, task_encoder(model), policy or policy_of_mode)
        self._base, self.obstacle_map = model.base, LocalObstacleMap(model.base)
        self.inference = Inference(self.networks.backward)
        self.rolling_window = RollingWindow(self.inference, self.obstacle_map)
        self.task_manager = TaskManager(self.rolling_window.setpoint)
        self.safety = MobileSafety(self.rolling_window.reward_map, settings)
        self._kinematics = PoseKinematics()
        self._pose: np.ndarray | None = None
        """The last finite pose."""
        self._scan: tuple[Scan, np.ndarray | None, Mount, float] | None = None
        self._scanned_at = -math.inf
        self._obstruction, self._obstructed_at = "", np.zeros(3)
        """The base's last obstruction in this task, and the point where it was met."""
        self._travelled = False
        """Whether the last task ended because its `travel_time` was over."""
        self._encode_imitations()

    @property
    def task_context(self) -> Situation:
        """The base's pose, around which a reward is sampled, and the constraint."""
        return Situation(self._pose, self.conditions)

    @property
    def target(self) -> Setpoint | None:
        """The current setpoint. One that has no resting place shows no points."""
        setpoint = self.task_manager.setpoint
        return (
            dataclasses.replace(setpoint, points=NO_POINTS)
            if setpoint and setpoint.endless
            else setpoint
        )

    def set_task(self, task: Any, restart: bool) -> bool:
        """Take a task. A reward that keeps the base driving gets its time anew when repeated."""
        new = super().set_task(task, restart)
        if isinstance(self.task_manager.objective, CruiseObjective):
            self.task_manager.objective.seconds = 0.0
        self._travelled = False
        return new

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """The obstacles in force."""
        return self.obstacle_map.obstacles

    def set_obstacles(self, obstacles: tuple[Obstacle, ...]) -> None:
        """Replace the obstacles."""
        if self.obstacle_map.set_obstacles(obstacles):
            self._recheck_pose = self._way_changed = True

    def set_overlay(self, overlay: RewardLayer | None) -> None:
        """Replace the overlay."""
        self.rolling_window.set_overlay(overlay)
        super().set_overlay(overlay)

    def set_scan(self, scan: Scan, pose: np.ndarray | None, mount: Mount | None) -> None:
        """Keep the scan for the next tick."""
        mount = mount or self._base.mounted_frames[self._base.description.scan_frame]
        self._scan = scan, pose, mount, self.time + 1 / self.settings.rate

    def set_map(self, cost_map: CostMap | None) -> None:
        """Replace the costs and walls on the floor."""
        self.obstacle_map.cost_map, self._recheck_pose = cost_map, True

    def progress(self) -> Progress:
        """The task's progress, with the base's obstruction if it has one."""
        progress, setpoint = super().progress(), self.task_manager.setpoint
        if setpoint is None and self._travelled:
            return progress._replace(detail="the reward's travel time is over")
        if setpoint and setpoint.endless:
            progress = progress._replace(error_m=None, error_rad=None)
        if not (self._obstruction and self.monitor):
            return progress
        return progress._replace(detail=f"{progress.detail or WAITING}: {self._obstruction}")

    def predicted_path(self) -> np.ndarray:
        """The detour if there is one, and else the actor's path."""
        if (navigator := self._navigator) and len(navigator.route):
            return navigator.route[::2]
        return placed_by(self.rolling_window.window.pose, self._rollout(CENTRE[0]))

    def read(self, state: ArrayLike | Mapping[str, float]) -> np.ndarray:
        """The pose, with its heading unwrapped so that it never jumps at ±π."""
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

    def observe(self, state: np.ndarray | None) -> str:
        """Take the pose and the latest scan, and see the task from there."""
        if state is None or not (np.abs(state) < _MAX_POSE).all():
            return super().observe(None if state is None else np.full(3, np.nan))
        self._state = None
        self._update_map(state)
        if problem := self._scan_problem():
            return problem
        self._state = self.rolling_window.pose = state
        objective, travel_time = (
            self.task_manager.objective,
            self._base.description.limits.travel_time,
        )
        if isinstance(objective, CruiseObjective) and objective.seconds >= travel_time:
            self.clear()
            self._travelled = True
        elif objective:
            is_free = self.rolling_window.reward_map.is_free
            objective.advance(state, is_free, 1 / self.settings.rate)
            self.task_manager.refresh()
        return ""

    def act(self) -> np.ndarray | None:
        """The next twist."""
        assert self._state is not None
        twist = super().act()
        self._note_obstruction(self._state)
        return twist

    @property
    def _navigator(self) -> Navigator | None:
        policy = self.monitor.policy if self.monitor else None
        return policy.navigator if isinstance(policy, MobileAssisted) else None

    def _update_map(self, pose: np.ndarray) -> None:
        """Add the latest scan to the obstacle map. A jump of the odometry in a task is a fault."""
        last, self._pose = self._pose, pose
        jumped = False
        if last is not None and (jumped := self._is_jump(last, pose)):
            self.obstacle_map.follow_jump(last, pose)
            self._scanned_at = -math.inf
        if self._scan:
            (scan, taken_at, mount, time), self._scan = self._scan, None
            if taken_at is None or self._is_jump(taken_at, pose):
                taken_at = pose
            self.obstacle_map.add_scan(scan, taken_at, mount, self.time)
            if not self.obstacle_map.scan_buffer.blind:
                self._scanned_at = time
        if jumped and self.task_manager.setpoint:
            raise FaultError("the odometry has jumped")

    def _is_jump(self, before: np.ndarray, after: np.ndarray) -> bool:
        moves = math.dist(before[:2], after[:2]), abs(wrapped(after[2] - before[2]))
        most = _JUMP * self._base.description.timeouts.odom * self._base.speeds + 0.1
        return not (moves <= most).all()

    def _scan_problem(self) -> str:
        """The reason why there is no usable scan, if the base needs one and has none."""
        timeout = self._base.description.timeouts.scan
        if not timeout or self.time - self._scanned_at <= timeout:
            return ""
        if blind := self.obstacle_map.scan_buffer.blind:
            return blind
        never = self._scanned_at == -math.inf
        return "no scan yet" if never else f"scan is stale (older than {timeout:g} s)"

    def _note_obstruction(self, pose: np.ndarray) -> None:
        """Record what obstructs the base, for the status, until the base has moved on."""
        monitor, navigator, here = self.monitor, self._navigator, point_at(pose)
        if monitor is None or monitor.setpoint is None or monitor.phase == "reached":
            self._obstruction = ""
            return
        if monitor.settled:
            return
        cause = self.safety.obstruction
        if not cause and navigator and navigator.at_dead_end:
            way = monitor.setpoint.points[0] - here
            ahead = np.linspace(here, here + way / max(1, math.hypot(*way) / _LOOK_AHEAD))
            barred = self.rolling_window.reward_map.is_forbidden(ahead).any()
            cause = KEEP_OUT if barred else self.obstacle_map.describe(here, pose)
        if cause or math.dist(here, self._obstructed_at) > _CLEARED:
            self._obstruction, self._obstructed_at = cause, here

    def _bind_constraint(self, conditions: tuple[Formula, ...]) -> None:
        constraint = BaseConstraint(self._base, conditions) if conditions else None
        self.safety.constraint = constraint
        self.rolling_window.reward_map.barred = constraint.bars if constraint else None

    def _conflict(self, objective: DriveObjective) -> str:
        constraint, destination = self.safety.constraint, objective.destination
        assert constraint
        if self._pose is None or (destination.activity and destination.goal is None):
            return ""
        if isinstance(objective, DrivePathObjective):
            poses = objective.remaining()
            broken = constraint.violation(features_of(poses), "on the path")
            return broken or constraint.conflict(self._pose, poses[0], None)
        conflicts = (
            constraint.conflict(self._pose, point, destination.heading)
            for point in destination.points[:_TRIED_POINTS]
        )
        return "" if destination.endless else min(conflicts, key=len)

    def _new_monitor(self) -> ProgressMonitor:
        self._obstruction = self.safety.obstruction = ""
        return super()._new_monitor()

    def _velocity(self, policy: Policy, joints: np.ndarray) -> VelocityCommand:
        """The policy's twist, within the task's speed."""
        objective, assisted = self.task_manager.objective, self.settings.mode == "assisted"
        assert objective
        if assisted and isinstance(objective, CruiseObjective):
            return VelocityCommand(objective.twist)
        twist = policy(joints).velocity
        if (target := self._straight_target(joints)) is not None:
            twist = steer(target)
        if assisted and isinstance(objective, NamedObjective):
            twist = objective.paced(joints, self._base.feasible(twist))
        return VelocityCommand(twist / max(1.0, abs(twist[0]) / objective.destination.speed))

    def _straight_target(self, pose: np.ndarray) -> np.ndarray | None:
        """The target as the base sees it, if the constraint rules out the actor's free turns."""
        constraint, navigator, monitor = self.safety.constraint, self._navigator, self.monitor
        if not (constraint and navigator and monitor) or len(navigator.route):
            return None
        far = monitor.lag > 0.9 * self._tolerance[0]
        return seen_from(pose, monitor.target) if far and constraint.steers(pose) else None

    def _explained_variance(self, setpoint: Setpoint) -> float:
        objective = self.task_manager.objective
        held = 1 - objective.twist_share if isinstance(objective, NamedObjective) else 1
        return float(held * super()._explained_variance(setpoint))

    def _score(self, state: np.ndarray, reward: float) -> DriveObjective | None:
        objective = self.task_manager.objective
        if not isinstance(objective, DriveFeedbackObjective):
            return DriveFeedbackObjective(self.inference, self._base.reach, state, reward)
        objective.score(state, reward)
        return None

    def _position_reward(self) -> PositionReward | None:
        objective = self.task_manager.objective
        plain = self._overlay is None and self.obstacle_map.cost_map is None
        if (
            type(objective) is not DriveObjective
            or not plain
            or objective.destination.goal is not None
        ):
            return None
        return PositionReward(objective.destination.rewards, objective.destination.points[0])


def task_encoder(model: Model) -> MobileTaskEncoder:
    """A base's task encoder, which needs only the model's robot."""
    return MobileTaskEncoder(model.base)


pipeline = BasePipeline
