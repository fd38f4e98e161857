"""Tries variations of the policy a second ahead, against the true reward and the obstacles."""

from collections.abc import Iterator

import numpy as np

from zs_robot.kinds.arm.planning.rollout_model import RolloutModel
from zs_robot.kinds.arm.scene import Scene
from zs_robot.reaching.tasks.inference import orientation_reward
from zs_robot.reaching.tasks.objective import Setpoint

PIECES = 3
"""Of the work for each period of the future."""
_HORIZON = 5
_SPREADS = (0.15, 1.5)  # of the least and the most varied candidate
_FADING = 0.75  # of a variation, for each period
_EFFORT = 0.01  # reward lost for a variation of unit length, so that noise is not worth following
_OBSTRUCTION = 2.0  # reward lost for each period that an obstacle stops the arm


class SamplingMPC:
    """Chooses a variation b of the policy π.

    It maximises

        Σₜ γᵗ r(sₜ₊₁) + γᴴ⁻¹ F·z at the last state,    with aₜ = π(sₜ) + b·fadingᵗ.

    The work is spread over ticks, a few pieces in each, so that none takes long.
    """

    def __init__(self, rollout_model: RolloutModel, scene: Scene, candidates: int) -> None:
        self.variation = np.zeros(len(scene.arm.lower))
        """The best so far, to be added to the policy's action."""
        self._rollout_model, self._scene = rollout_model, scene
        self._observe, self._spreads = scene.observe, np.geomspace(*_SPREADS, candidates)[:, None]
        limits = scene.arm.description.limits
        self._tool_stride = limits.tool_speed * rollout_model.period
        self._rng = np.random.default_rng(0)
        self._work: Iterator[None] = iter(())

    def think(self, joints: np.ndarray, setpoint: Setpoint) -> None:
        """Do one piece. When a round is over, the next starts from `joints`."""
        if next(self._work, "over"):
            self._work = self._round(joints, setpoint)
            next(self._work)

    def _round(self, start: np.ndarray, setpoint: Setpoint) -> Iterator[None]:
        rollout_model, count = self._rollout_model, len(self._spreads)
        variations = self.variation + self._spreads * self._rng.normal(size=(count, len(start)))
        variations[:3] = [0 * self.variation, self.variation, self.variation / 2]
        joints = start[None].repeat(count, 0)
        tool = self._scene.bare.place(start).tool()
        scores = -_EFFORT * np.linalg.norm(variations, axis=1)
        for time in range(_HORIZON):
            actions = (rollout_model.act(joints) + variations * _FADING**time).clip(-1, 1)
            yield
            moves = rollout_model.step(joints, actions) - joints
            strides = np.linalg.norm(self._observe(joints + moves).tool - tool, axis=1)
            moves /= (strides / self._tool_stride).clip(min=1)[:, None]
            yield
            obstructed = self._obstructed(joints, moves)
            joints = joints + moves * ~obstructed[:, None]
            state = self._observe(joints)
            rewards, tool = setpoint.reward(state.tool), state.tool
            if setpoint.orientation is not None:
                rewards = rewards + orientation_reward(state.orientation, setpoint.orientation)
            yield
            if time == _HORIZON - 1:
                rewards = rollout_model.value(joints)
            scores += rollout_model.discount**time * (rewards - _OBSTRUCTION * obstructed)
        self.variation = variations[scores.argmax()].clip(-2, 2)
        yield from [None] * PIECES  # a rest as long as one period's work, before the next round

    def _obstructed(self, joints: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Whether each move runs into an obstacle. The step model knows only the table and arm."""
        if not self._scene.obstacles:
            return np.zeros(len(joints), bool)
        place, poses = self._scene.close.place, zip(joints + moves, joints + moves / 2, strict=True)
        return np.array(
            [place(end).hits_obstacle() or place(mid).hits_obstacle() for end, mid in poses]
        )
