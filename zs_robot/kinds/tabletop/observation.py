"""What the networks read of the tool, the object and the task. Training and robot share it."""

from typing import NamedTuple

import numpy as np

from zs_robot.arrays import Array, norm
from zs_robot.kinds.tabletop.backward import Backward, Tasks, nearest_turn
from zs_robot.kinds.tabletop.robot import GRASPABLE, TabletopRobot
from zs_robot.namespaces import namespace_of

ACTIONS = 5
"""The tool's vx, vy, vz and wz and the gripper's opening, each from about -1 to 1."""

# B·z is read at the object, on rings round it, and along lanes beside the straight way to its peak.
_RINGS = (0.025, 0.055, 0.11)  # m
_BEARINGS = 2 * np.pi * np.arange(12) / 12
_PROBES = np.kron(_RINGS, [np.cos(_BEARINGS), np.sin(_BEARINGS)]).astype(np.float32)
_PROBES = np.pad(_PROBES, ((0, 0), (1, 0)))
_LANES = np.array([0, 0.03, 0.07, 0.12, 0.18, 0.26, -0.03, -0.07, -0.12, -0.18, -0.26], "f")  # m
_WAYPOINTS = np.linspace(0.05, 0.95, 9, dtype=np.float32)
_ALONG, _ACROSS = (grid.ravel() for grid in np.meshgrid(_WAYPOINTS, _LANES))
_USUAL_FINGER = np.array([2, 1.2])  # its half sizes, in units of 5 mm
_PENALTIES = _PROBES.shape[1] + len(_LANES)
INPUTS = 48 + _PENALTIES


class ToolState(NamedTuple):
    """n grippers and their objects as measured, in the base frame."""

    tool: Array
    """(n, 4) x, y, z and yaw of the point midway between the fingertips."""
    width: Array
    """(n,) the distance between the fingers, which open along the tool's y axis."""
    object: Array
    """(n, 4) x, y, z and yaw of the object's centre."""
    turn_room: Array
    """(n, 2) how far the wrist can still turn towards negative and positive yaw, in rad."""


class Shapes(NamedTuple):
    """The shapes of n objects and grippers, as a YAML file gives them."""

    object_half_size: Array
    """(n, 3)."""
    cylinder: Array
    """(n,) 1 for a cylinder, and 0 for a box."""
    finger_half_size: Array
    """(n, 2) along the pad, and across it."""

    @classmethod
    def of(cls, robot: TabletopRobot) -> "Shapes":
        """The robot's own."""
        cylinder = np.array([robot.object_shape == "cylinder"], float)
        return cls(robot.object_half_size[None], cylinder, robot.finger_half_size[None, :2])

    def graspable(self, robot: TabletopRobot) -> Array:
        """Whether each object fits well between the robot's fingers, one way or the other."""
        sides = self.object_half_size[:, :2]
        return namespace_of(sides).amin(sides, 1) < GRASPABLE * robot.max_width


class Frames(NamedTuple):
    """The frames in which the networks see n scenes, so that symmetric scenes look the same.

    A frame's axes are the object's. They are swapped and mirrored so that the peak of B·z lies
    between the x axis and the diagonal.
    """

    axes: Array
    """(n, 2, 2) whose rows are the frame's x and y axes."""
    handedness: Array
    """(n, 1) -1 for a mirrored frame, and otherwise 1."""

    def to_local(self, actions: Array) -> Array:
        """Actions (n, 5) of the base frame, in these."""
        return self._turned(actions, self.axes)

    def to_base(self, actions: Array) -> Array:
        """Actions (n, 5) of these frames, in the base frame."""
        return self._turned(actions, self.axes.swapaxes(1, 2))

    def _turned(self, actions: Array, axes: Array) -> Array:
        turn = self.handedness * actions[:, 3:4]
        return namespace_of(turn).columns(
            [_apply(axes, actions), actions[:, 2:3], turn, actions[:, 4:]]
        )


def observe(
    backward: Backward, state: ToolState, shapes: Shapes, last_actions: Array, tasks: Tasks
) -> tuple[Array, Frames]:
    """The networks' inputs (n, `INPUTS`), and the frames of their actions.

    Lengths are scaled to the nominal gripper's. Each that must be judged to a millimetre is also
    given through a steep tanh.
    """
    xp, robot, scale, pose = namespace_of(state.tool), backward.robot, backward.scale, state.object
    frames, swapped = _frames(pose, tasks.peaks, shapes.cylinder)
    sizes = shapes.object_half_size / scale
    sides = xp.where(swapped[:, None], xp.fliplr(sizes[:, :2]), sizes[:, :2])
    yaws = state.tool[:, 3:]
    x, y = _apply(frames.axes, xp.hstack([-xp.sin(yaws), xp.cos(yaws)])).T[..., None]
    twist = xp.hstack([x * x - y * y, 2 * x * y])  # of the axis along which the fingers open
    girth = xp.abs(x) * sides[:, :1] + xp.abs(y) * sides[:, 1:]
    girth += shapes.cylinder[:, None] * (sides[:, :1] - girth)

    offset = _apply(frames.axes, state.tool - pose) / scale
    tips = (state.tool[:, 2:3] - robot.table_height) / scale
    lift = (pose[:, 2:3] - backward.lower[2]) / scale
    depth = lift + 2 * sizes[:, 2:] - tips
    width = state.width[:, None] / scale
    planar = _apply(frames.axes, tasks.peaks - pose) / scale
    way = xp.hstack([planar, (tasks.peaks - pose)[:, 2:3] / scale])
    heading = planar / (norm(planar) + 0.01)
    turn = frames.handedness * nearest_turn(tasks.peaks[:, 3] - pose[:, 3], tasks.orders)[:, None]
    room = xp.where(frames.handedness > 0, state.turn_room, xp.fliplr(state.turn_room))
    inputs = [
        *(12 * offset.clip(-0.25, 0.25), xp.tanh(50 * offset)),
        xp.tanh(40 * (xp.abs(offset) - sides)),
        xp.tanh(50 * (xp.abs(offset[:, :1] * x + offset[:, 1:] * y) + girth - width / 2)),
        xp.tanh(40 * xp.abs(offset[:, :1] * y - offset[:, 1:] * x)),
        *(12 * tips, xp.tanh(50 * depth), 12 * lift, xp.tanh(80 * lift)),
        *(30 * width - 1.3, xp.tanh(50 * (width - 2 * girth))),
        *(twist, 2 * twist[:, :1] * twist[:, 1:], twist[:, :1] ** 2 - twist[:, 1:] ** 2),
        *(5 * way, xp.tanh(60 * way), heading, xp.log(norm(way) + 0.004) / 2 + 1.2),
        20 * (offset * heading).sum(1, keepdims=True).clip(-0.15, 0.15),
        20 * (offset[:, :1] * heading[:, 1:] - offset[:, 1:] * heading[:, :1]).clip(-0.15, 0.15),
        *(turn, xp.tanh(8 * turn), xp.abs(turn), tasks.orders[:, None] > 0),
        *(50 * sides - 1.7, 100 * sizes[:, 2:] - 2.2, shapes.cylinder[:, None]),
        xp.tanh(50 * (robot.max_width / scale - 2 * sides)),
        200 * shapes.finger_half_size / scale - xp.constant(_USUAL_FINGER),
        xp.exp(-room),
        frames.to_local(last_actions),
        _penalties(backward, pose, frames, tasks),
    ]
    return xp.columns(inputs), frames


def _frames(poses: Array, peaks: Array, round_: Array) -> tuple[Frames, Array]:
    """The frames, and whether each has the object's x and y swapped."""
    xp, ways = namespace_of(poses), peaks - poses
    yaws = xp.where(round_ > 0, xp.arctan2(ways[:, 1], ways[:, 0]) - 0.1, poses[:, 3])
    cosines, sines = xp.cos(yaws), xp.sin(yaws)
    axes = xp.stack([cosines, sines, -sines, cosines], 1).reshape(-1, 2, 2)
    ways = _apply(axes, ways)
    signs, swapped = xp.where(ways < 0, -1, 1), xp.abs(ways[:, 1]) > xp.abs(ways[:, 0])
    axes = xp.single(axes * signs[..., None])
    axes = xp.where(swapped[:, None, None], xp.fliplr(axes), axes)
    return Frames(axes, (signs.prod(1) * (1 - 2 * swapped))[:, None]), swapped


def _penalties(backward: Backward, pose: Array, frames: Frames, tasks: Tasks) -> Array:
    """The penalties in B·z on rings round the object, and the worst in each lane to the peak."""
    xp = namespace_of(pose)
    rows, inputs = xp.possible_rows(tasks.rows), xp.zeros((len(pose), _PENALTIES), dtype=xp.float32)
    here, way = (xp.single(part[rows, :2, None]) for part in (pose, tasks.peaks - pose))
    sideways = xp.hstack([-way[:, 1:], way[:, :1]]) / norm(way[..., 0])[..., None]
    sideways *= backward.scale * frames.handedness[rows, None]
    rings = frames.axes[rows].swapaxes(1, 2) @ xp.constant(backward.scale * _PROBES)
    along, across = xp.constant(_ALONG), xp.constant(_ACROSS)
    points = here + xp.concatenate([rings, way * along + sideways * across], 2)
    depths = backward.read(tasks.maps, tasks.rows[rows], points.swapaxes(1, 2))
    lanes = depths[:, _PROBES.shape[1] :].reshape(len(depths), len(_LANES), len(_WAYPOINTS))
    inputs[rows] = xp.hstack([depths[:, : _PROBES.shape[1]], xp.amax(lanes, 2)])
    return inputs


def _apply(axes: Array, vectors: Array) -> Array:
    """Matrices (n, 2, 2) times the x and y of vectors (n, 2 or more)."""
    return axes[:, :, 0] * vectors[:, :1] + axes[:, :, 1] * vectors[:, 1:2]
