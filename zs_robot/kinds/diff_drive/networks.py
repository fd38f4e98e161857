"""The inputs of a mobile base's networks, and its dynamics model on an open floor."""

import math
from collections.abc import Mapping

import numpy as np

from zs_robot.arrays import Array, Backend, norm
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.reaching.model.networks import Architecture as Architecture
from zs_robot.reaching.model.networks import Networks, TaskState, TaskTerms
from zs_robot.reaching.robot import Observation, ReachingRobot
from zs_robot.robots.poses import axes_at

_NEAR = 0.08  # of the window: the length scale of the direction to the peak
_LEVER = 0.1  # of the window: the distance that counts as much as a radian
_FINE = 0.02  # of the window: the length scale of the errors that are left on arriving
_PROBES = np.array(
    [
        (radius * math.cos(angle), radius * math.sin(angle), 0)
        for radius, count in ((0.1, 6), (0.24, 12), (0.44, 14))
        for angle in np.linspace(0, 2 * math.pi, count, endpoint=False)
    ]
)
"""Points round the base, in units of the window, at which the networks read the reward B·z."""
_CELL, _LINES = 0.1, np.arange(-11, 12)  # windows between a grid's lines, and their numbers


class PoseObserver:
    """The function from poses to observations. The base is its own tool."""

    def __init__(self, reach: float, backend: Backend) -> None:
        self._xp, self._reach = backend.xp, reach
        self._flat = backend.asarray(np.array([1, 1, 0]))
        upright = np.diag([0, 0, 1])
        self._upright = backend.asarray(upright)
        self._cosine = backend.asarray(axes_at(0) - upright)
        self._sine = backend.asarray(axes_at(math.pi / 2).round() - upright)

    def __call__(self, poses: Array) -> Observation:
        """Observe a batch of poses (n, 3)."""
        xp = self._xp
        sine, cosine = xp.sin(poses[:, 2:]), xp.cos(poses[:, 2:])
        axes = self._upright + self._cosine * cosine[..., None] + self._sine * sine[..., None]
        return Observation(
            joints=poses,
            posture=xp.concatenate([sine, cosine, poses[:, :2] / self._reach], -1),
            tool=poses * self._flat,
            orientation=axes,
        )


class MobileNetworks(Networks):
    """A base's networks. An action is a twist, and a state is a pose in the window."""

    _TURN_WEIGHT = 0.03  # a base must turn away to shift sideways, so that must not cost too much

    def __init__(
        self,
        base: MobileBase,
        architecture: Architecture,
        weights: Mapping[str, Array],
        backend: Backend,
    ) -> None:
        super().__init__(base, architecture, weights, backend)
        limits = base.description.limits
        reverse = limits.reverse_speed / limits.speed
        self._middle = backend.asarray(np.array([(1 - reverse) / 2, 0]))
        self._half_range = backend.asarray(np.array([(1 + reverse) / 2, 1]))
        self._wheel_load = backend.asarray(
            base.wheel_speeds(np.diag(base.speeds))[:, 1:] / limits.speed
        )
        self._max_move = backend.asarray(base.speeds * architecture.period)
        self._probes = backend.asarray(_PROBES * base.reach)
        grid = np.stack(np.meshgrid(_LINES, _LINES, [0], indexing="ij"), -1).reshape(-1, 3)
        self._grid_basis = self.backward.dictionary(backend.asarray(_CELL * base.reach * grid)).T
        self._grid_lines = backend.asarray(_LINES)
        self._bound = backend.asarray(np.array([base.reach, base.reach, 1e6]))

    @staticmethod
    def observer(robot: MobileBase, backend: Backend) -> PoseObserver:
        """The function from a batch of states to observations."""
        return PoseObserver(robot.reach, backend)

    @staticmethod
    def _input_sizes(robot: ReachingRobot, architecture: Architecture) -> tuple[int, int]:
        return 2, 24 + len(_PROBES)

    def _reward_map(self, heights: Array) -> Array:
        """B·z on a grid. Reading that costs a sixth of what B at every probe would."""
        rewards = self._backend.product(heights, self._grid_basis)
        return rewards.reshape(-1, len(_LINES), len(_LINES))

    def _inputs(
        self, state: Observation, task: TaskTerms, rbfs: Array, reward_gap: Array
    ) -> tuple[list[Array], Array, None]:
        """All that decides an action is in the base's own frame, or in the peak's."""
        xp, axes, oriented = self._backend.xp, state.orientation, task.asked[..., 0]
        way = (task.latent.peak - state.tool)[:, None] / self._reach
        offset, along_and_across = (way @ axes)[:, 0, :2], (way @ task.axes)[:, 0, :2]
        turn = (task.axes[:, None, :, 0] @ axes)[:, 0, :2]  # its cosine and sine
        chord = norm(xp.concatenate([turn[:, :1] - oriented, turn[:, 1:]], -1))
        distance = norm(offset)
        gap = (distance**2 + (_LEVER * chord) ** 2) ** 0.5
        softened = (gap**2 + _NEAR**2) ** 0.5
        columns = [
            2 * offset,
            2 * offset / softened,
            offset / (distance + _NEAR / 5),
            turn,
            3 * _LEVER * turn[:, 1:] / softened,
            2 * distance,
            oriented,
            reward_gap / 4,
            self._probed_rewards(state, task.reward_map),
            state.posture / 2,
            task.latent.peak[:, :2] / (2 * self._reach),
            2 * along_and_across / softened,
            xp.tanh(along_and_across / _FINE),
            xp.tanh(along_and_across[:, 1:] / (_FINE / 4)),
            xp.tanh(5 * turn[:, 1:]),
        ]
        return columns, gap / softened, None

    def act(self, view: TaskState, pre_tanh: Array | None = None) -> Array:
        """The actor's estimate of argmax F·z, (n, 2), among the twists that the wheels can make."""
        pre_tanh = self.pre_tanh(view) if pre_tanh is None else pre_tanh
        action = self._middle + self._half_range * self._backend.xp.tanh(pre_tanh)
        return action / (abs(action) @ self._wheel_load).clip(min=1) * view.peak_gap

    def step(self, state: Observation, action: Array) -> Array:
        """The pose one period later, along an arc."""
        xp = self._backend.xp
        move = self._max_move * action * 0.75 * (1 + xp.tanh(self._dynamics(action)))
        length, turn = move[:, :1], move[:, 1:]
        mean_heading = state.joints[:, 2:] + turn / 2
        shift = xp.concatenate(
            [length * xp.cos(mean_heading), length * xp.sin(mean_heading), turn], -1
        )
        return self._backend.clamp(state.joints + shift, -self._bound, self._bound)

    def _probed_rewards(self, state: Observation, grid: Array) -> Array:
        """How much higher B·z is at each probe than at the nearest ones, (n, probes)."""
        places = state.tool[:, None] + self._probes @ state.orientation.swapaxes(1, 2)
        cells = places[..., :2, None] / (_CELL * self._reach)
        shares = (1 - abs(cells - self._grid_lines)).clip(min=0)
        rows = shares[:, :, 0] @ grid
        rewards = (rows * shares[:, :, 1]).sum(-1)
        return rewards - rewards[:, :6].mean(-1)[:, None]


make_networks = MobileNetworks
