"""Random sampling of an arm's poses, to find its allowed collisions and its workspace."""

import itertools
from collections.abc import Callable, Collection

import mujoco
import numpy as np
import scipy.optimize

from zs_robot.errors import InputError
from zs_robot.reaching.workspace import Workspace

Pair = tuple[str, str]

_POSES = 12_000
_AT_LIMITS = 0.04  # of a range, on each side: poses drawn there are put at the limit
_ALWAYS, _OFTEN = 0.95, 0.005  # shares of the poses
_NEIGHBOURS = 2  # joints between two links, so few that the poses try all of their placements
_APART = 1e-3  # m
_LEAST_FREE = 0.02  # of the poses
_RIM, _CORE = 0.01, 0.002  # shares of the tool's positions that a bound may cut off
_HOLE = 0.55  # with no hole, a tenth as many are within 0.46 times the radius
_CRAMPED = 0.15  # of the collision-free poses, that may be nearer than the standoff


class Survey:
    """Random poses, each with the tool's position and all gaps narrower than `standoff` (m)."""

    def __init__(self, mjcf: str, tool_frame: str, standoff: float) -> None:
        model = self._model = mujoco.MjModel.from_xml_string(mjcf)
        model.opt.enableflags |= mujoco.mjtEnableBit.mjENBL_OVERRIDE
        model.opt.o_margin = self._standoff = standoff
        data, tool = mujoco.MjData(model), model.site(tool_frame).id
        shares = np.random.default_rng(0).uniform(-_AT_LIMITS, 1 + _AT_LIMITS, (_POSES, model.nq))
        self._inner = ((shares > 0) & (shares < 1)).all(1)
        self._joints = model.jnt_range[:, 0] + shares.clip(0, 1) * np.ptp(model.jnt_range, axis=1)
        self._tools = np.empty((_POSES, 3))
        self._gaps: dict[Pair, np.ndarray] = {}
        names = [model.body(body).name for body in model.geom_bodyid]
        for row, joints in enumerate(self._joints):
            data.qpos = joints
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            self._tools[row], contact = data.site_xpos[tool], data.contact
            for geoms, gap in zip(contact.geom.tolist(), contact.dist.tolist(), strict=True):
                pair = names[min(geoms)], names[max(geoms)]
                if pair not in self._gaps:
                    self._gaps[pair] = np.full(_POSES, standoff)
                self._gaps[pair][row] = min(self._gaps[pair][row], gap)

    def touching(self, mount: Pair, note: Callable[[str], None]) -> list[Pair]:
        """The pairs that could never be kept apart, and neighbours that are close but never meet.

        `mount` is the pair at the first joint. MuJoCo ignores the pairs at other joints.
        """
        pairs = []
        for pair, gaps in sorted(self._gaps.items(), key=lambda item: self._order(item[0])):
            close, overlap = np.mean(gaps < self._standoff), np.mean(gaps < 0)
            harmless = self._joints_between(pair) <= _NEIGHBOURS and gaps.min() > _APART
            if pair == mount or close > _ALWAYS or (harmless and close > _OFTEN):
                pairs.append(pair)
                if pair != mount and 0 < overlap < _ALWAYS:
                    note(
                        f"{pair[0]} and {pair[1]} are always too close to be kept apart, and their "
                        f"shapes overlap in {overlap:.0%} of poses: check that they cannot jam"
                    )
        return pairs

    def share_below(self, height: float) -> float:
        """The share of the poses in which the tool is below `height`."""
        return float(np.mean(self._tools[:, 2] < height))

    def workspace(self, touching: Collection[Pair], lowest: float) -> tuple[Workspace, float]:
        """A shell around the tool's collision-free positions, and the share of them in it."""
        tools = self._tools[self._free(touching)]
        if np.ptp(tools, axis=0).max() < 10 * self._standoff:
            raise InputError("the tool hardly moves: give the link at the arm's end as --tip")
        centre = _centre(self._tools).round(3)
        radii = np.linalg.norm(tools - centre, axis=1)
        across = np.linalg.norm((tools - centre)[:, :2], axis=1)
        low, high = tools[:, 2].min() - self._standoff / 2, tools[:, 2].max() + self._standoff / 2
        outer = float(np.quantile(radii, 1 - _RIM))
        inner = min(_hole(radii), 0.9 * outer)
        workspace = Workspace(
            centre=tuple(centre + 0.0),
            min_radius=round(inner, 3),
            max_radius=round(outer + _APART, 3),
            min_height=round(min(max(low, lowest), np.median(tools[:, 2]) - self._standoff), 3),
            max_height=round(high, 3) if high < centre[2] + 0.9 * outer else None,
            min_axis_distance=round(min(_hole(across), across.min(), inner), 3),
        )
        return workspace, float(workspace.contains(tools, margin=0.0).mean())

    def standoff(self, touching: Collection[Pair]) -> float:
        """The widest gap that most collision-free poses keep: some wrists are built tightly."""
        return float(np.quantile(self._clearances(touching)[self._free(touching)], _CRAMPED))

    def clearest(self, touching: Collection[Pair]) -> np.ndarray:
        """A pose in which the shapes are as far apart as in any."""
        return self._joints[self._clearances(touching).argmax()]

    def _clearances(self, touching: Collection[Pair]) -> np.ndarray:
        kept = [gaps for pair, gaps in self._gaps.items() if pair not in touching]
        return np.min([*kept, np.full(_POSES, self._standoff)], axis=0)

    def _free(self, touching: Collection[Pair]) -> np.ndarray:
        """A mask of the collision-free poses, without those that were put at a joint limit."""
        free = self._inner & (self._clearances(touching) > 0)
        if free.sum() < _LEAST_FREE * self._inner.sum():
            kept = itertools.filterfalse(touching.__contains__, self._gaps)
            first, second = max(kept, key=lambda pair: np.mean(self._gaps[pair] < 0))
            raise InputError(
                f"the arm collides in nearly every pose, most often {first} with {second}: "
                "check the size and origin of their shapes, and --table"
            )
        return free

    def _order(self, pair: Pair) -> tuple[int, ...]:
        return tuple(self._model.body(name).id for name in pair)

    def _joints_between(self, pair: Pair) -> int:
        first, second = (self._model.body(name).weldid[0] for name in pair)
        welds = [0, *self._model.jnt_bodyid]
        return abs(welds.index(first) - welds.index(second))


def _hole(distances: np.ndarray) -> float:
    """The radius of the empty core of a set of distances, or 0 if it is merely sparse."""
    inner, outer = np.quantile(distances, [_CORE, 10 * _CORE])
    return float(inner) if inner > _HOLE * outer else 0.0


def _centre(points: np.ndarray) -> np.ndarray:
    """The approximate centre of the points' bounding sphere: for most arms, the shoulder."""

    def size(centre: np.ndarray) -> float:
        return float(np.linalg.norm(np.linalg.norm(points - centre, axis=1), ord=64))

    return np.array(scipy.optimize.minimize(size, points.mean(0)).x)
