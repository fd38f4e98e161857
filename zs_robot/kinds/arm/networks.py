"""The inputs of an arm's networks, and its dynamics model."""

from collections.abc import Mapping

from zs_robot.arrays import CROSS, Array, Backend, norm
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.model.networks import Architecture as Architecture
from zs_robot.reaching.model.networks import Latent, Networks, TaskState
from zs_robot.reaching.robot import Observation, ReachingRobot

_NEAR = 0.15  # of the arm's reach: the length scale of the direction to the peak
_LEVER = 0.25  # of the reach: the distance that counts as much as a radian


class ArmNetworks(Networks):
    """An arm's networks. An action is a velocity for each joint."""

    def __init__(
        self, arm: Arm, architecture: Architecture, weights: Mapping[str, Array], backend: Backend
    ) -> None:
        super().__init__(arm, architecture, weights, backend)
        self._lower, self._upper = backend.asarray(arm.lower), backend.asarray(arm.upper)
        self._max_move = backend.asarray(arm.speeds * architecture.period)
        # From a rotation's nine entries to its axis, times the sine of its angle, times the lever.
        self._twist = backend.asarray(-_LEVER / 2 * CROSS)

    @staticmethod
    def observer(robot: Arm, backend: Backend) -> Observer:
        """The function from a batch of states to observations."""
        return Observer(robot, backend)

    @staticmethod
    def _input_sizes(robot: ReachingRobot, architecture: Architecture) -> tuple[int, int]:
        joints = len(robot.description.joints)
        return 4 * joints + 3, 12 * joints + 22 + architecture.dimension

    def view(self, state: Observation, latent: Latent) -> TaskState:
        """The networks' inputs. They give the task in the links' frames, for symmetry."""
        xp = self._backend.xp
        count, rotations = state.tool.shape[0], state.rotations
        features, goal_axes, oriented = self._features(state, latent)
        offset = (latent.peak - state.tool) / self._reach
        turn = goal_axes @ state.orientation.swapaxes(1, 2)
        twist = turn.reshape(count, 9) @ self._twist
        chord = (
            norm((goal_axes - oriented[..., None] * state.orientation).reshape(count, 9)) / 2**0.5
        )
        distance = norm(offset)
        gap = (distance**2 + (_LEVER * chord) ** 2) ** 0.5
        softened = (gap**2 + _NEAR**2) ** 0.5
        directions = xp.stack([2 * offset / softened, 3 * twist / softened, goal_axes[..., 2]], 1)
        ends = xp.stack([state.tool, latent.peak], 1) @ rotations[:, 0] * (2 / self._reach)
        reward_gap = ((latent.peak_features - features) * latent.task_vector).sum(-1)[:, None]
        inputs = [
            state.posture,
            (directions @ rotations.swapaxes(1, 2).reshape(count, 3, -1)).reshape(count, -1),
            ends.reshape(count, -1),
            (goal_axes.swapaxes(1, 2) @ rotations[:, 0]).reshape(count, -1),
            latent.peak / self._reach,
            distance,
            chord,
            oriented,
            reward_gap / 4,
            latent.task_vector[:, :-ORIENTATION_FEATURES],
        ]
        return TaskState(state, latent, features, xp.concatenate(inputs, -1), gap / softened)

    def step(self, state: Observation, action: Array) -> Array:
        """The joints one period later. The network predicts the share of each move that is made."""
        xp = self._backend.xp
        inputs = xp.concatenate([state.posture, state.tool / self._reach, action], -1)
        share = 0.5 + 0.5 * xp.tanh(self._dynamics(inputs))
        moved = state.joints + self._max_move * share * action
        return self._backend.clamp(moved, self._lower, self._upper)


make_networks = ArmNetworks
