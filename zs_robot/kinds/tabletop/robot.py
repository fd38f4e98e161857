"""A tabletop robot: an arm, a gripper and an object, checked against the MJCF."""

import itertools
import math
from functools import cached_property
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.mjcf import calibrate
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.tabletop.config import Description, ObjectConfig
from zs_robot.kinds.tabletop.gripper import Gripper
from zs_robot.kinds.tabletop.mjcf import frozen, mounted
from zs_robot.robots.features import Feature
from zs_robot.robots.robot import Robot
from zs_robot.schema import validate

FEATURES = ("object_x", "object_y", "object_z", "object_yaw")
NEARLY_DOWN = 0.1
"""The tilt in radians up to which the tool counts as pointing down."""
GRASPABLE = 0.4
"""The greatest half size of an object that is grasped, as a share of the gripper's opening."""
_FULL_WIDTH = 0.085  # m
_OBJECT_WIDTHS, _OBJECT_HEIGHTS = (0.25, 1.8), (0.25, 0.9)  # shares of the greatest opening


class TabletopRobot(Robot):
    """An arm with a two-finger gripper, and one rigid object on a table."""

    description: Description
    config_schema, noun = Description, "tabletop robot"
    portable = True

    def checked(self, folder: Path) -> "TabletopRobot":
        """The robot with its gripper's MJCF and any calibration built in, after the checks."""
        mjcf, config = self.mjcf, self.description.gripper
        if config.mjcf and config.mount:
            mjcf = mounted(mjcf, (folder / config.mjcf).read_text("utf-8-sig"), config.mount)
        built_in = config.model_copy(update={"mjcf": None, "mount": None})
        robot = self._with(mjcf, gripper=built_in)
        robot._check_names()
        robot.arm.checked(folder)
        robot._check_layout()
        if calibration := self.description.calibration:
            mjcf = calibrate(mjcf, folder / Path(calibration).expanduser())
        return robot._with(mjcf, calibration=None)

    def difference_from(self, trained: "TabletopRobot") -> str | None:
        """A model suits any arm, area and gripper, with an object in proportion to the gripper."""
        shares = np.array(self.description.object.size) / self.max_width
        for what, sizes, (least, most) in (
            ("wide", shares[:2], _OBJECT_WIDTHS),
            ("high", shares[2:], _OBJECT_HEIGHTS),
        ):
            if sizes.min() < least or sizes.max() > most:
                least, most = least * self.max_width, most * self.max_width
                return f"an object that is not {least:.3f} to {most:.3f} m {what}"
        return None

    def with_object(self, **changes: Any) -> "TabletopRobot":
        """The same robot with other values for the keys of `object`, such as `size`."""
        values = self.description.object.model_dump() | changes
        return self._with(self.mjcf, object=validate(ObjectConfig, values, "object"))

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """The position of the object's centre in the base frame, within its area, and its yaw."""
        area, resting = self.description.area, self.table_height + float(self.object_half_size[2])
        lower, upper = (*area.lower, resting, -math.pi), (*area.upper, resting + area.lift, math.pi)
        return tuple(map(Feature, FEATURES, ("m", "m", "m", "rad"), lower, upper))

    @cached_property
    def arm(self) -> Arm:
        """The arm alone, with shapes that cover the fingers' whole travel."""
        mjcf = frozen(self.mjcf, self._model, self.gripper, self.description.tool_frame)
        return Arm(self.description.of_arm(), mjcf)

    @cached_property
    def gripper(self) -> Gripper:
        """The gripper's kinematics."""
        return Gripper(self._model, self.description)

    @cached_property
    def finger_shapes(self) -> tuple[str, ...]:
        """The names of the shapes that may touch the object."""
        model = self._model
        return tuple(model.geom(geom).name or f"shape {geom}" for geom in self.finger_geoms(model))

    def finger_geoms(self, model: mujoco.MjModel) -> list[int]:
        """The indices of those shapes, in a model that was made from this robot's MJCF."""
        fingers = [model.body(name).id for name in self.description.gripper.fingers]
        return list(np.flatnonzero(np.isin(model.geom_bodyid, fingers)))

    @property
    def joints(self) -> tuple[str, ...]:
        """The joints of a state: the arm's in order, and then the gripper's."""
        return (*self.description.joints, self.description.gripper.joint)

    @cached_property
    def table_height(self) -> float:
        """The height of the table's top in the base frame, in metres."""
        planes = np.flatnonzero(self._model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE)
        if len(planes) != 1:
            raise InputError("the MJCF must have one plane, which is the table")
        return float(self._model.geom_pos[planes[0], 2]) + self.description.table_height

    @property
    def object_shape(self) -> str:
        """The shape of the object: a box or a cylinder."""
        return self.description.object.shape

    @cached_property
    def object_half_size(self) -> np.ndarray:
        """Half the object's extent (3,) along its own axes, in metres."""
        return np.array(self.description.object.size) / 2

    @property
    def symmetry(self) -> int:
        """The number of yaws at which the object looks the same. For a cylinder it is 0."""
        length, width, _ = self.description.object.size
        return 0 if self.object_shape == "cylinder" else 4 if length == width else 2

    @cached_property
    def graspable(self) -> bool:
        """Whether the object fits well between the fingers, one way or the other."""
        return bool(self.object_half_size[:2].min() < GRASPABLE * self.max_width)

    @property
    def max_width(self) -> float:
        """The gripper's greatest opening, in metres."""
        return self.gripper.max_width

    @property
    def scale(self) -> float:
        """The factor for lengths that were chosen for a gripper that opens 85 mm."""
        return self.max_width / _FULL_WIDTH

    @cached_property
    def finger_half_size(self) -> np.ndarray:
        """Half (3,) of a fingertip's width and thickness, and of the finger's free length, in m."""
        return np.array(self.description.gripper.finger_size) / 2

    @property
    def tool_speed(self) -> float:
        """The limit on the tool's speed while it works on the object, in m/s."""
        return self.description.handling.tool_speed

    @property
    def turn_speed(self) -> float:
        """The limit on the rate of the tool's yaw, in rad/s."""
        return self.description.handling.turn_speed

    @property
    def grip_speed(self) -> float:
        """The limit on the opening's rate of change, in m/s."""
        return self.description.gripper.speed

    @property
    def grip_force(self) -> float:
        """The greatest force of each finger, in newtons."""
        return self.description.gripper.force

    @cached_property
    def _model(self) -> mujoco.MjModel:
        return mujoco.MjModel.from_xml_string(self.mjcf)

    def _with(self, mjcf: str, **changes: Any) -> "TabletopRobot":
        return TabletopRobot(self.description.model_copy(update=changes), mjcf)

    def _check_names(self) -> None:
        model, description = self._model, self.description
        for key, wanted, find, count in (
            ("gripper.joint", [description.gripper.joint], model.joint, model.njnt),
            ("gripper.fingers", description.gripper.fingers, model.body, model.nbody),
            ("tool_frame", [description.tool_frame], model.site, model.nsite),
        ):
            names = [name for index in range(count) if (name := find(index).name)]
            if not set(wanted) <= set(names):
                raise InputError(f"{key} must be among the MJCF's: {', '.join(names)}")

    def _check_layout(self) -> None:
        description, gripper = self.description, self.description.gripper
        lower, upper = self._model.joint(gripper.joint).range
        if not all(lower - 1e-4 <= end <= upper + 1e-4 for end in (gripper.closed, gripper.open)):
            raise InputError(
                f"gripper: closed and open must be within the range of {gripper.joint}, "
                f"{lower:g} to {upper:g}"
            )
        x, y, z, _ = self.features
        height = max(z.lower, description.workspace.min_height)
        corners = np.array([*itertools.product(x[2:4], y[2:4], [height])])
        description.workspace.require(corners, "a corner of the area")
        axes = Geometry(self.arm, 0.0).place(np.array(description.home)).orientation()
        if axes[2, 2] > -math.cos(NEARLY_DOWN):
            raise InputError("home must point the tool down, over the area")


ROBOT = TabletopRobot
