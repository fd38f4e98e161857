"""A gripper's kinematics, measured on its MJCF: the opening and the tool point for each position.

The *hand frame* is fixed to the arm's last link. Its origin is the arm's `tool_frame`, and the
fingers open along its y axis. Its z axis points back up the arm, so that a tool which points down
has the base's axes, turned by the tool's yaw.
"""

import mujoco
import numpy as np
from numpy.polynomial.polynomial import polyval

from zs_robot.errors import InputError
from zs_robot.kinds.tabletop.config import Description
from zs_robot.robots.importing.solids import CORNERS

_POSITIONS = 17  # from closed to open
_FINGERTIP = 0.015  # m from a finger's end
_POINTING = 0.5  # the least cosine between the tool frame's z axis and the way to the fingertips


class Gripper:
    """The maps between the gripper's joint, its opening and the tool point."""

    def __init__(self, model: mujoco.MjModel, description: Description) -> None:
        config = description.gripper
        self._model, self._site = model, model.site(description.tool_frame).id
        self.joint = config.joint
        self._mimics = _mimics(model, description)
        self.joints = (config.joint, *self._mimics)
        """The commanded joint, and then those that mimic it."""
        self._positions = np.linspace(config.closed, config.open, _POSITIONS)
        self._poses = [self._posed(position) for position in self._positions]
        fingers = [model.body(name).id for name in config.fingers]
        self.axes = self._find_axes(fingers)
        """(3, 3) the hand frame's axes in the tool frame, as columns."""
        first, second = map(self._pad, fingers, (1, -1))
        self._widths, self._points = first[:, 1] - second[:, 1], (first + second) / 2
        if (np.diff(self._widths) <= 0).any() or self._widths[-1] <= 0:
            raise InputError("gripper: the fingers must part all the way from closed to open")
        self._rows = np.arange(_POSITIONS, dtype=float)
        self._slopes = np.diff(self._points, axis=0, append=0)
        self.min_width, self.max_width = max(float(self._widths[0]), 0.0), float(self._widths[-1])
        """The least and the greatest distance between the fingertips, in metres."""

    def width(self, position: float) -> float:
        """The distance between the fingertips, in metres, at a position of the joint."""
        order = 1 if self._positions[0] < self._positions[-1] else -1
        return float(np.interp(position, self._positions[::order], self._widths[::order]))

    def position(self, width: float) -> float:
        """The joint's position for an opening in metres, within its travel."""
        return float(np.interp(width, self._widths, self._positions))

    def point(self, width: float) -> np.ndarray:
        """The tool point (3,) in the hand frame: midway between the fingertips' ends."""
        row, share = divmod(float(np.interp(width, self._widths, self._rows)), 1)
        return np.asarray(self._points[int(row)] + share * self._slopes[int(row)])

    def with_mimics(self, position: float) -> dict[str, float]:
        """The position of each of `joints`, for one of the commanded joint."""
        mimics = {name: float(polyval(position, terms)) for name, terms in self._mimics.items()}
        return {self.joint: position} | mimics

    def swept(self, geom: int) -> np.ndarray:
        """Points (n, 3) in the tool frame, around a shape over all of the gripper's travel."""
        return np.vstack([self._vertices(data, geom) for data in self._poses])

    def fingertip(self, finger: str) -> np.ndarray:
        """The corners (n, 3) near the end of a closed finger, in the hand frame."""
        return self._fingertip(self._model.body(finger).id) @ self.axes

    def _posed(self, position: float) -> mujoco.MjData:
        data = mujoco.MjData(self._model)
        for name, value in self.with_mimics(position).items():
            data.joint(name).qpos = value
        mujoco.mj_kinematics(self._model, data)
        return data

    def _in_tool_frame(self, data: mujoco.MjData, points: np.ndarray) -> np.ndarray:
        return (points - data.site_xpos[self._site]) @ data.site_xmat[self._site].reshape(3, 3)

    def _vertices(self, data: mujoco.MjData, geom: int) -> np.ndarray:
        """The corners (n, 3) of a shape's hull, or of its bounding box, in the tool frame."""
        model = self._model
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        else:
            points = model.geom_aabb[geom, :3] + CORNERS * model.geom_aabb[geom, 3:]
        turn = data.geom_xmat[geom].reshape(3, 3)
        return self._in_tool_frame(data, points @ turn.T + data.geom_xpos[geom])

    def _fingertip(self, finger: int) -> np.ndarray:
        """The corners (n, 3) near a closed finger's end, in the tool frame."""
        geoms = np.flatnonzero(self._model.geom_bodyid == finger)
        if not len(geoms):
            raise InputError(f"gripper: the finger {self._model.body(finger).name} has no shape")
        points = np.vstack([self._vertices(self._poses[0], geom) for geom in geoms.tolist()])
        return points[points[:, 2] >= points[:, 2].max() - _FINGERTIP]

    def _find_axes(self, fingers: list[int]) -> np.ndarray:
        closed = self._poses[0]
        tips = [self._fingertip(finger).mean(0) for finger in fingers]
        wrist = self._in_tool_frame(closed, closed.xanchor[self._arm_joints()[-1]])
        way = np.mean(tips, 0) - wrist
        if way[2] < _POINTING * np.linalg.norm(way):
            raise InputError("the z axis of tool_frame must point the way that the fingers do")
        moved = [self._carried(tip, one)[-1] - tip for tip, one in zip(tips, fingers, strict=True)]
        across = (moved[0] - moved[1]) * [1, 1, 0]
        if not across.any():
            raise InputError(f"gripper: {self.joint} does not part the fingers")
        across /= np.linalg.norm(across)
        return np.column_stack([np.cross(across, [0, 0, -1]), across, [0, 0, -1]])

    def _arm_joints(self) -> list[int]:
        return [n for n in range(self._model.njnt) if self._model.joint(n).name not in self.joints]

    def _carried(self, point: np.ndarray, finger: int) -> np.ndarray:
        """The tool-frame places (n, 3), from closed to open, of a point of the closed finger."""
        closed = self._poses[0]
        world = closed.site_xpos[self._site] + closed.site_xmat[self._site].reshape(3, 3) @ point
        local = (world - closed.xpos[finger]) @ closed.xmat[finger].reshape(3, 3)
        return np.array(
            [
                self._in_tool_frame(
                    data, data.xpos[finger] + data.xmat[finger].reshape(3, 3) @ local
                )
                for data in self._poses
            ]
        )

    def _pad(self, finger: int, side: int) -> np.ndarray:
        """The places (n, 3) of the inner edge of a finger's end, in the hand frame."""
        tip = self._fingertip(finger) @ self.axes
        end = tip[tip[:, 2] <= tip[:, 2].min() + _FINGERTIP / 3]
        edge = [
            (end[:, 0].min() + end[:, 0].max()) / 2,
            side * (side * end[:, 1]).min(),
            end[:, 2].min(),
        ]
        return self._carried(self.axes @ edge, finger) @ self.axes


def _mimics(model: mujoco.MjModel, description: Description) -> dict[str, np.ndarray]:
    """The polynomial by which each joint that is not commanded follows the gripper's."""
    leader = model.joint(description.gripper.joint).id
    mimics = {
        model.joint(model.eq_obj1id[row]).name: model.eq_data[row, :5]
        for row in range(model.neq)
        if model.eq_type[row] == mujoco.mjtEq.mjEQ_JOINT and model.eq_obj2id[row] == leader
    }
    known = {*description.joints, description.gripper.joint, *mimics}
    if loose := [name for n in range(model.njnt) if (name := model.joint(n).name) not in known]:
        raise InputError(
            f"the MJCF's joints {', '.join(loose)} are not in joints, and no joint equality "
            f"makes them mimic {description.gripper.joint}"
        )
    return mimics
