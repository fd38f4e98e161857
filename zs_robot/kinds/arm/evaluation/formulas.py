"""Families of random formulas over an arm's features, and a search for the best that each allows.

The search shares no code with the controller's: it is an evolution strategy over the joints.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from zs_robot.evaluation.suite import NoTaskError
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.features import ArmFeatures
from zs_robot.kinds.arm.planning.ik import joint_bounds
from zs_robot.reaching.robot import Observation
from zs_robot.robots.poses import angles_between
from zs_robot.tasks.formula import Formula

FORMULA_FAMILIES = {
    "upright": "-distance({place}) - {weight} * tilt",
    "camera": "-look_at({place}) - 4 * abs(distance({place}) - {width})",
    "viewpoint": "-distance({place}) - {weight} * look_at({other})",
    "axis": "near(z, {z}, {width}) + {alignment}",
    "tilted": "near(tilt, {tilt}, 0.4) * near(distance({place}), 0, 1.5 * {width})",
    "joint": "-distance({place}) - {weight} * abs({outer} - {outer_value})",
    "posture": "-({inner} - {inner_value})**2 - ({outer} - {outer_value})**2"
    " - abs(z - {z}) / {width}",
    "slow": "-distance({place}) - 2 * (speed > {speed})",
    "gentle": "near(x, {x}, {width}) + near(y, {y}, {width}) - {weight} * (speed**2 + tilt)",
    "slope": "{slope} - {weight} * tilt**2",
    "region": "distance({place}) < {width} / 2 and {alignment} > 0.9",
    "either": "max(near(distance({place}), 0, {width}) * near(tilt, {tilt}, 0.6),"
    " 0.7 * near(distance({other}), 0, {width}))",
    "waves": "cos((x - {x}) / {width}) + cos(2 * ({inner} - {inner_value})) + axis_z * {sign}",
    "branch": "-distance({place}) + (abs({inner} - {inner_value}) < 0.5) * {width}",
    "weakest": "min(near(y, {y}, {width}), near(z, {z}, {width}), near(axis_x, {axis_x}, 0.4))",
}  # fmt: skip
"""Templates. The values in each are those of one random posture, or else are drawn."""

_SAMPLES, _STARTS, _CHILDREN, _ROUNDS = 4000, 24, 24, 90
_SURVIVORS = {20: 12, 40: 6}  # after these rounds, only so many of the best go on
_ROUTE_BUDGET = 10_000  # collision checks
_LEAST_GAIN = 0.02  # of the best reward over the mean: a start with less to gain is drawn again
_NEAR, _ALIGNED, _AS_GOOD = 0.01, math.radians(3), 0.9995  # m, rad, share of the best gain


class FormulaTask:
    """A formula of the family whose turn it is, and a start from which its best can be reached.

    That is not so for every start: a table keeps a shoulder from using all of its range.
    """

    def __init__(self, draw: Generator, number: int) -> None:
        self._draw, self._features = draw, ArmFeatures(draw.arm)
        template, anchor = [*FORMULA_FAMILIES.values()][number % len(FORMULA_FAMILIES)], self._any()
        self.formula = Formula(template.format(**self._values(anchor)))
        self._reward = self.formula.bind(self._features.names)
        samples = draw.rng.uniform(*joint_bounds(draw.arm), (_SAMPLES, len(anchor)))
        state = draw.scene.observe(samples)
        rewards = self.reward(state)
        order = np.argsort(-np.where(self._in_workspace(state), rewards, -np.inf))
        free = (row for row in samples[order] if draw.is_free(row[None]))
        starts = [anchor, *(row for row, _ in zip(free, range(_STARTS), strict=False))]
        self.postures, heights = self._climb(np.array(starts), 0.3, self._in_workspace)
        """The best postures (k, j) that were found, the best first."""
        self._best = heights[0]
        for _ in draw.attempts():
            self.start = draw.start()
            self._first = self.reward(draw.scene.observe(self.start[None]))[0]
            if self._best - self._first > _LEAST_GAIN * (self._best - rewards.mean()):
                self.ends = self._as_good(self.postures)
                """Best postures (k, j), the nearest to the start first."""
                if draw.has_route(self.start, self.ends, _ROUTE_BUDGET):
                    return
        raise NoTaskError("formula")

    def reward(self, state: Observation) -> np.ndarray:
        """The rewards (n,) of standing still in these states."""
        return self._reward(self._features.of(state))

    def gains(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """The rewards (n,) for these values, from that at the start (0) to the best (1)."""
        return (self._reward(features) - self._first) / (self._best - self._first)

    def is_near_best(self, joints: np.ndarray) -> bool:
        """Whether a pose within 1 cm and 3° of that at `joints` is as good as the best."""
        pose = self._draw.pose(joints)

        def is_near(state: Observation) -> np.ndarray:
            close = np.linalg.norm(state.tool - pose.position, axis=1) <= _NEAR
            close &= self._in_workspace(state)
            return close & (angles_between(state.orientation, pose.orientation) <= _ALIGNED)

        height = self._climb(np.tile(joints, (4, 1)), 0.01, is_near)[1][0]
        return bool(height - self._first >= _AS_GOOD * (self._best - self._first))

    def _as_good(self, postures: np.ndarray) -> np.ndarray:
        """The best of these postures and of others with the first one's pose, nearest first."""
        draw = self._draw
        ends = np.vstack([postures, draw.postures(self.start, *draw.pose(postures[0]))])
        ends = ends[self.gains(self._features(ends)) > 0.99]
        return ends[np.abs(ends - self.start).max(1).argsort()]

    def _any(self) -> np.ndarray:
        """A random posture that the controller may take."""
        for _ in self._draw.attempts():
            if self._draw.is_free((joints := self._draw.posture())[None]):
                return joints
        raise NoTaskError("formula")

    def _values(self, anchor: np.ndarray) -> dict[str, object]:
        """The fields of the templates."""
        draw, rng, joints = self._draw, self._draw.rng, self._draw.arm.joint_features
        at = {name: round(float(v[0]), 3) for name, v in self._features(anchor[None]).items()}
        inner, outer = (rng.choice(half) for half in np.array_split(np.array(joints), 2))
        return {
            **at,
            "place": "{x}, {y}, {z}".format(**at),
            "other": "{:.3f}, {:.3f}, {:.3f}".format(*draw.goal()),
            "alignment": "({axis_x} * axis_x + {axis_y} * axis_y + {axis_z} * axis_z)".format(**at),
            "slope": "{:.2f} * x + {:.2f} * y + {:.2f} * z".format(*draw.direction() / draw.scale),
            "inner": inner,
            "inner_value": at[inner],
            "outer": outer,
            "outer_value": at[outer],
            "weight": round(draw.length(0.1, 0.5), 3),
            "width": round(draw.length(0.15, 0.35), 3),
            "speed": round(rng.uniform(0.25, 0.5) * draw.arm.description.limits.tool_speed, 3),
            "sign": rng.choice([-1, 1]),
        }

    def _in_workspace(self, state: Observation) -> np.ndarray:
        return self._draw.workspace.contains(state.tool, margin=0.0)

    def _climb(
        self, postures: np.ndarray, spread: float, allowed: Callable[[Observation], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The postures (k, j) and rewards (k,) at which a search from each ends, the best first.

        A child is a random step plus a share of its parent's recent way, which follows ridges.
        """
        draw, rng = self._draw, self._draw.rng
        heights, bounds = self.reward(draw.scene.observe(postures)), joint_bounds(draw.arm)
        spreads, ways = np.full(len(postures), spread), np.zeros_like(postures)
        for number in range(_ROUNDS):
            shape = (len(postures), _CHILDREN, postures.shape[1])
            sizes = spreads[:, None, None] * np.geomspace(0.1, 3, _CHILDREN)[:, None]
            steps = sizes * draw.arm.scales * rng.normal(size=shape)
            steps += ways[:, None] * rng.choice([0, 0.3, 1], (*shape[:2], 1))
            children = (postures[:, None] + steps).clip(*bounds)
            state = draw.scene.observe(children.reshape(-1, shape[2]))
            rewards = np.where(allowed(state), self.reward(state), -np.inf).reshape(shape[:2])
            for row, best in enumerate(rewards.argmax(1)):
                better = rewards[row, best] > heights[row] and draw.is_free(children[row, [best]])
                ways[row] *= 0.7
                spreads[row] *= 1.1 if better else 0.7
                if better:
                    ways[row] += children[row, best] - postures[row]
                    postures[row], heights[row] = children[row, best], rewards[row, best]
            kept = np.argsort(-heights, kind="stable")[: _SURVIVORS.get(number)]
            postures, heights, spreads, ways = (a[kept] for a in (postures, heights, spreads, ways))
        return postures, heights
