"""An arm in the console: posed from `joint_states`, with heat maps over its workspace."""

import time
from functools import cached_property

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.console.context import Context
from zs_robot.console.page import View
from zs_robot.console.spatial.heatmaps import Domain, HeatmapRenderer, Square
from zs_robot.console.spatial.robot import STATE_TIMEOUT, Layout, SpatialRobot
from zs_robot.console.spatial.view import SpatialView
from zs_robot.console.subscribers import Subscribers
from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.kinds.arm.evaluation.value_map import value_map
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.model.networks import Latent
from zs_robot.reaching.tasks.reward_field import overlay_field, task_field
from zs_robot.reaching.tasks.search import Reward
from zs_robot.reaching.workspace import Workspace
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.messages.states import JointTracker
from zs_robot.tasks.types import Overlay, RewardSamples


def make_view(context: Context) -> View:
    """Add an arm, its tools and its heat maps to the page."""
    return SpatialView(
        context, PosedArm(context, context.model.arm), ArmHeatmaps(context.runtime.load_model)
    )


class PosedArm(SpatialRobot):
    """An arm that follows `joint_states`. Tasks refer to its tool."""

    def __init__(self, context: Context, arm: Arm) -> None:
        super().__init__(self._compile(arm), Frames(arm, context.lookup, context.runtime.prefix))
        self._workspace, self.ground = arm.description.workspace, arm.description.table_height
        self.axes, self.centre = "xyz", np.array(self._workspace.centre)
        self.reach = self.extent = arm.reach
        self.layout = Layout((2.0, -1.0, 1.35), 0.1 if arm.reach > 0.5 else 0.05, 1.05, 0.3)
        self._tracker = JointTracker(self._joints(context, arm), STATE_TIMEOUT)
        self._tool = self.data.site(arm.description.tool_frame)
        self.data.qpos[: len(arm.description.home)] = arm.description.home
        mujoco.mj_kinematics(self.model, self.data)

    @property
    def point(self) -> np.ndarray:
        """The tool's position."""
        return np.array(self._tool.xpos)

    @property
    def orientation(self) -> np.ndarray:
        """The tool's quaternion."""
        return Rotation.from_matrix(self._tool.xmat.reshape(3, 3)).as_quat()

    def pull_in(self, points: np.ndarray) -> np.ndarray:
        """The nearest points of the workspace."""
        return self._workspace.pull_in(points)

    def sample(self, count: int) -> np.ndarray:
        """Points spread over the workspace."""
        return self._workspace.sample(count, np.random.default_rng(0))

    def examples(self) -> tuple[dict[str, str], dict[str, str]]:
        """Rewards and constraints over the tool's position and orientation."""
        place = self.pull_in(self.centre + self.reach * np.array([0.5, 0.35, 0.1]))
        x, y, z, width, low = (
            f"{value:.2g}" for value in (*place, 0.3 * self.reach, self.ground + 0.15 * self.reach)
        )
        distance = f"distance({x}, {y}, {z})"
        rewards = {
            "Go to a point": f"-{distance}",
            "Keep a distance from it": f"near({distance}, {width}, {width})",
            "Either side": f"near(x, {x}, {width}) * near(abs(y), {y}, {width})",
            "High, on the left": "z + y",
            "Tool down at a point": f"-{distance} - 0.2 * tilt",
            "Aim a camera": f"-look_at({x}, {y}, {self.ground:g}) - abs(z - {z})",
        }
        return rewards, {"Stay above the table": f"z > {low}", "Keep the tool down": "tilt < 0.1"}

    def _compile(self, arm: Arm) -> mujoco.MjModel:
        return arm.compile()

    def _joints(self, context: Context, arm: Arm) -> list[str]:
        return context.runtime.driver_joints(arm.description)

    def _read_qpos(self, subscribers: Subscribers) -> np.ndarray | None:
        now = time.monotonic()
        while subscribers.joint_states:
            self._tracker.update(subscribers.joint_states.popleft(), now)
        return self._tracker.positions(now)


class ArmHeatmaps(HeatmapRenderer):
    """Heat maps of a slice through the workspace."""

    def _samples_reward(self, samples: RewardSamples) -> Reward | None:
        return task_field(samples, self._workspace)

    def _overlay_reward(self, overlay: Overlay) -> Reward | None:
        return overlay_field(overlay, self._workspace)

    def _values(self, latent: Latent, points: np.ndarray) -> np.ndarray:
        return value_map(self._controller, latent, points)

    def _reward_domain(self, square: Square) -> Domain:
        return Domain(square, self._workspace.contains, self._workspace.pull_in)

    @property
    def _workspace(self) -> Workspace:
        return self._model.arm.description.workspace

    @cached_property
    def _controller(self) -> Controller:
        return Controller(self._model, Settings())
