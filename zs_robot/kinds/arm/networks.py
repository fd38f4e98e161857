"""The inputs of an arm's networks, and its dynamics model."""

from collections.abc import Mapping

import numpy as np

from zs_robot.arrays import CROSS, Array, Backend
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.model.networks import Architecture as Architecture
from zs_robot.reaching.model.networks import Networks, TaskTerms
from zs_robot.reaching.robot import Observation, ReachingRobot

_NEAR = 0.15  # of the arm's reach: the length scale of the direction to the peak
_LEVER = 0.25  # of the reach: the distance that counts as much as a radian
_DIP = 2.0  # standard deviations of B·z below its mean, from which a place counts as penalised
_STIFFNESS = 0.005  # of the reach squared: a joint that hardly moves the tool has no way to go
_OVERSHOOT = 1.6  # so that an overrun lasts while the other joints make up for a part of it
_SCALES = 3  # at which the penalties are read: round the tool, along the way, and everywhere


class ArmNetworks(Networks):
    """An arm's networks. An action is a velocity for each joint."""

    observe: Observer

    def __init__(
        self, arm: Arm, architecture: Architecture, weights: Mapping[str, Array], backend: Backend
    ) -> None:
        super().__init__(arm, architecture, weights, backend)
        self._lower, self._upper = backend.asarray(arm.lower), backend.asarray(arm.upper)
        self._max_move = backend.asarray(arm.speeds * architecture.period)
        # From a rotation's nine entries to its axis, times the sine of its angle, times the lever.
        self._twist = backend.asarray(-_LEVER / 2 * CROSS)
        self._skew = backend.asarray(CROSS.reshape(3, 9))  # from o to the matrix K with a K = o × a
        self._trace = backend.asarray(np.eye(3).reshape(9, 1))
        # From squared errors of position and rotation to the squares of four lengths: the distance,
        # the rotation's chord, the gap that they make up, and that gap softened.
        shares = np.array([[1, 0, 1, 1], [0, 1 / 2, _LEVER**2 / 2, _LEVER**2 / 2]])
        self._metrics = backend.asarray(shares.repeat([3, 9], 0))
        self._softening = backend.asarray(np.array([1e-12, 1e-12, 1e-12, _NEAR**2]))
        self._ones, centres = backend.xp.ones_like(self._upper), self.backward.centres
        self._centre_rbfs = self.backward.dictionary(centres)
        self._moments = backend.xp.concatenate([centres, backend.xp.ones_like(centres[:, :1])], -1)

    @staticmethod
    def observer(robot: Arm, backend: Backend) -> Observer:
        """The function from a batch of states to observations."""
        return Observer(robot, backend)

    @staticmethod
    def _input_sizes(robot: ReachingRobot, architecture: Architecture) -> tuple[int, int]:
        joints = len(robot.description.joints)
        return 4 * joints + 3, 15 * joints + 23 + architecture.dimension + _SCALES * (
            2 * joints + 5
        )

    def _reward_map(self, heights: Array) -> Array:
        """The depth (n, k) of B·z's penalties at the centres of the RBFs."""
        return (-self._backend.product(heights, self._centre_rbfs) - _DIP).clip(min=0)

    def _inputs(
        self, state: Observation, task: TaskTerms, rbfs: Array, reward_gap: Array
    ) -> tuple[list[Array], Array, Array]:
        """The task in the links' frames, for symmetry, and as each joint's effect on it."""
        xp, peak, axes = self._backend.xp, task.latent.peak, task.axes
        count, rotations = state.tool.shape[0], state.frames[..., :3, :3]
        offset = (peak - state.tool) / self._reach
        rotation = axes @ state.orientation.swapaxes(1, 2)
        twist = rotation.reshape(count, 9) @ self._twist
        mismatch = (axes - task.asked * state.orientation).reshape(count, 9)
        errors = xp.concatenate([offset, mismatch], -1)
        lengths = ((errors * errors) @ self._metrics + self._softening) ** 0.5
        softened = lengths[:, 3:]
        heading = offset / softened
        pull, turn = 2 * heading, 3 * twist / softened
        directions = xp.stack([pull, turn, axes[..., 2]], 1)
        ends = xp.stack([state.tool, peak], 1) @ rotations[:, 0] * (2 / self._reach)
        penalties, pushes = self._penalties(state, task, rbfs, heading)
        swings, spins = self.observe.jacobian(state)
        pushes = xp.concatenate([pull[:, None], pushes], 1) / (self._reach / 2)
        overruns = self._overruns(state.joints, swings / self._reach, spins, offset, rotation)
        columns = [
            state.posture,
            (directions @ rotations.swapaxes(1, 2).reshape(count, 3, -1)).reshape(count, -1),
            ends.reshape(count, -1),
            (axes.swapaxes(1, 2) @ rotations[:, 0]).reshape(count, -1),
            peak / self._reach,
            lengths[:, :2],
            task.asked[..., 2],
            reward_gap / 4,
            task.latent.task_vector[:, :-ORIENTATION_FEATURES],
            task.asked[..., 2] - task.asked[..., 0],
            (spins @ turn[..., None])[..., 0],
            (swings @ pushes.swapaxes(1, 2)).reshape(count, -1),
            penalties,
            overruns,
        ]
        return columns, lengths[:, 2:3] / softened, overruns

    def _overruns(
        self, joints: Array, swings: Array, spins: Array, offset: Array, rotation: Array
    ) -> Array:
        """`TaskState.overruns`. With one joint turning alone, the gap squared is a sinusoid."""
        flat, weight = rotation.reshape(-1, 9), _LEVER**2 / 2
        sine = swings @ offset[..., None] + spins @ (_LEVER * (flat @ self._twist))[..., None]
        across = spins @ (offset @ self._skew).reshape(-1, 3, 3)
        cosine = swings * (swings - across) - spins * (spins @ (weight * rotation))
        cosine = cosine.sum(-1) + (weight * (flat @ self._trace) + _STIFFNESS)
        turns = self._backend.xp.arctan2(sine[..., 0], cosine)
        ends = joints + _OVERSHOOT * turns
        return (ends > self._upper) * self._ones - (ends < self._lower) * self._ones

    def _penalties(
        self, state: Observation, task: TaskTerms, rbfs: Array, heading: Array
    ) -> tuple[Array, Array]:
        """The penalties of B·z round the tool, along the way to the peak, and everywhere.

        Returns:
            For each, its strength and its centroid's place (n, 15), and then the vectors
            (n, 6, 3) from the tool to the centroids, and their parts across `heading`.
        """
        xp, product, depths = self._backend.xp, self._backend.product, task.reward_map
        midway = self.backward.dictionary((state.tool + task.latent.peak) / 2)
        parts = [product(part, self._moments) for part in (depths * rbfs, depths * midway, depths)]
        moments = xp.stack([*parts[:2], parts[2] / 4], 1)
        totals = moments[..., 3:]
        offsets = (moments[..., :3] - totals * state.tool[:, None]) / (
            (totals + 1) * (self._reach / 3)
        )
        ahead = offsets @ heading[..., None]
        across = offsets - ahead * heading[:, None]
        across = across / ((across * across).sum(-1, keepdims=True) + 0.1) ** 0.5
        parts = [totals / (totals + 8) * 2, ahead, offsets @ state.frames[:, 0, :3, :3]]
        count = state.tool.shape[0]
        return xp.concatenate(parts, -1).reshape(count, -1), xp.concatenate([offsets, across], 1)

    def step(self, state: Observation, action: Array) -> Array:
        """The joints one period later. The network predicts the share of each move that is made."""
        xp = self._backend.xp
        inputs = xp.concatenate([state.posture, state.tool / self._reach, action], -1)
        share = 0.5 + 0.5 * xp.tanh(self._dynamics(inputs))
        moved = state.joints + self._max_move * share * action
        return self._backend.clamp(moved, self._lower, self._upper)


make_networks = ArmNetworks
