"""An arm: its description, checked against its MJCF."""

import keyword
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.kinds.arm.config import Description
from zs_robot.kinds.arm.mjcf import add_box, add_equipment, calibrate
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.robots.features import AXIS, POSITION, Feature
from zs_robot.robots.obstacles import Obstacle
from zs_robot.values import as_numbers

_CALIBRATION_TOLERANCE = 0.02  # m, or rad
_MAX_RANGE = 20  # m, or rad; a larger one is in degrees or millimetres
TOOL_FEATURES = (*POSITION, *AXIS, "tilt", "speed")
"""The names of an arm's features, but for its joints."""


class Arm(ReachingRobot):
    """A chain of position-controlled joints that are revolute or prismatic, fixed to a table."""

    description: Description
    config_schema, noun = Description, "arm"

    def checked(self, folder: Path) -> "Arm":
        """The arm with any calibration built in, after checking the YAML against the MJCF."""
        self._check()
        calibration = self.description.calibration
        return self._calibrated(folder / Path(calibration).expanduser()) if calibration else self

    def difference_from(self, trained: "Arm") -> str | None:
        """A model suits other limits, tools and calibrations, but not other kinematics."""
        shells = [arm.description.workspace.model_dump(exclude={"box"}) for arm in (self, trained)]
        alike = self.moves_like(trained) and shells[0] == shells[1]
        return None if alike else "other joints, kinematics or workspace"

    @property
    def features(self) -> tuple[Feature, ...]:
        """The tool's position and z axis in the base frame, its tilt and speed, and the joints."""
        workspace = self.description.workspace
        lower, upper = workspace.bounds()
        lower[2] = max(lower[2], workspace.min_height)
        units = ["m" if prismatic else "rad" for prismatic in self.prismatic]
        return (
            *map(Feature, POSITION, "mmm", lower.tolist(), upper.tolist()),
            *(Feature(name, "1", -1.0, 1.0) for name in AXIS),
            Feature("tilt", "rad", 0.0, np.pi),
            Feature("speed", "m/s", 0.0, self.description.limits.tool_speed),
            *map(Feature, self.joint_features, units, self.lower.tolist(), self.upper.tolist()),
        )

    @cached_property
    def joint_features(self) -> tuple[str, ...]:
        """Each joint's name in formulas: `arm/lift` is `arm_lift`, and `1` is `joint_1`."""
        names: list[str] = []
        for joint in self.description.joints:
            name = re.sub(r"\W", "_", joint, flags=re.ASCII)
            taken = (*TOOL_FEATURES, "pi", "reward", *names)
            while name in taken or keyword.iskeyword(name) or not name.isidentifier():
                name = f"joint_{name}"
            names.append(name)
        return tuple(names)

    def compile(self, margin: float = 0.0, obstacles: Sequence[Obstacle] = ()) -> mujoco.MjModel:
        """A new MuJoCo model, for simulation or, with a `margin`, for distance queries.

        With a margin, shapes within that many metres count as contacts, and the box has walls.
        """
        spec = mujoco.MjSpec.from_string(self.mjcf)
        add_equipment(spec, self.description)
        if margin:
            add_box(spec, self.description)
        for number, obstacle in enumerate(obstacles, 1):
            obstacle.add_to(spec.worldbody, f"obstacle {number} {obstacle.name}".strip())
        model = spec.compile()
        if margin:
            model.opt.enableflags |= mujoco.mjtEnableBit.mjENBL_OVERRIDE
            model.opt.o_margin = margin
            model.opt.o_solref = model.geom_solref[0]
        return model

    def at_zero(self) -> mujoco.MjData:
        """The poses of all bodies when every joint is at zero."""
        data = mujoco.MjData(self._model)
        data.qpos = 0
        mujoco.mj_kinematics(self._model, data)
        return data

    def in_order(self, positions: ArrayLike | Mapping[str, float]) -> np.ndarray:
        """Joint positions (j,), from a sequence in the arm's order or a mapping by name."""
        names = self.description.joints
        if isinstance(positions, Mapping):
            missing = [name for name in names if name not in positions]
            if missing:
                raise InputError(f"the state lacks the joints {', '.join(missing)}")
            positions = [positions[name] for name in names]
        joints = as_numbers(positions, "a state")
        if joints.shape != (len(names),):
            raise InputError(f"a state needs {len(names)} positions, not the shape {joints.shape}")
        return joints

    def moves_like(self, other: "Arm") -> bool:
        """Whether both arms have the same joints and kinematics, to within a calibration."""
        if self.description.joints != other.description.joints:
            return False
        ours, theirs = self.at_zero(), other.at_zero()
        places = [(ours.xaxis, theirs.xaxis), (ours.xanchor, theirs.xanchor)]
        return all(
            np.abs(first - second).max() <= _CALIBRATION_TOLERANCE for first, second in places
        )

    @property
    def reach(self) -> float:
        """The workspace's outer radius, in metres."""
        return self.description.workspace.max_radius

    @property
    def speeds(self) -> np.ndarray:
        """The joint velocities that an action of ones stands for."""
        return self.description.limits.joint_speed * self.scales

    @cached_property
    def scales(self) -> np.ndarray:
        """Each joint's share of the joint limits. Margins in radians are scaled by this too."""
        return np.array(self.description.limits.joint_scales or np.ones(len(self.lower)))

    @cached_property
    def prismatic(self) -> np.ndarray:
        """Whether each joint is prismatic, and so in metres."""
        return np.array(self._model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE)

    @cached_property
    def continuous(self) -> np.ndarray:
        """Whether each joint is continuous, with no end stops."""
        return np.isin(self.description.joints, self.description.continuous)

    @cached_property
    def lower(self) -> np.ndarray:
        """The lowest position of each joint."""
        return np.array(self._model.jnt_range[:, 0])

    @cached_property
    def upper(self) -> np.ndarray:
        """The highest position of each joint."""
        return np.array(self._model.jnt_range[:, 1])

    @cached_property
    def fixed_frames(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The rotation and origin, in the base frame, of each named body that cannot move."""
        data, first = self.at_zero(), 0 if self.description.base_frame == "world" else 1
        bodies = map(self._model.body, range(first, self._model.nbody))
        return {
            body.name: (data.xmat[body.id].reshape(3, 3).copy(), data.xpos[body.id].copy())
            for body in bodies
            if body.name and body.weldid == 0
        }

    @cached_property
    def _model(self) -> mujoco.MjModel:
        return self.compile()

    def _calibrated(self, path: Path) -> "Arm":
        description = self.description.model_copy(update={"calibration": None})
        arm = Arm(description, calibrate(self.mjcf, path))
        if not arm.moves_like(self):
            raise InputError(f"{path} is for another type of robot: its links are centimetres off")
        return arm

    def _check(self) -> None:
        model, description = mujoco.MjModel.from_xml_string(self.mjcf), self.description
        joints = tuple(model.joint(index).name for index in range(model.njnt))
        if joints != description.joints:
            raise InputError(f"joints must be those of the MJCF, in order: {', '.join(joints)}")
        if model.nq != model.njnt or not model.jnt_limited.all():
            raise InputError("every joint of the MJCF must be a hinge or a slide, with a range")
        if model.actuator_trnid[:, 0].tolist() != list(
            range(0 if description.servos else model.nq)
        ):
            raise InputError("either servos or the MJCF must give each joint a servo, in order")
        bodies = [model.body(index).name for index in range(1, model.nbody)]
        if not {body for pair in description.touching for body in pair} <= set(bodies):
            raise InputError(f"touching must name bodies of the MJCF: {', '.join(bodies)}")
        sites = [model.site(index).name for index in range(model.nsite)]
        if description.tool_frame not in sites:
            raise InputError(f"tool_frame must be a site of the MJCF: {', '.join(sites)}")
        tool_link = model.body_weldid[model.site(description.tool_frame).bodyid[0]]
        if (
            tool_link != model.jnt_bodyid[-1]
            or (model.dof_parentid != np.arange(model.nv) - 1).any()
        ):
            raise InputError("the joints must form one chain that ends at tool_frame")
        base = self.fixed_frames.get(description.base_frame)
        if base is None or not np.allclose(np.column_stack(base), np.eye(3, 4)):
            raise InputError("base_frame must be a fixed body at the origin of the MJCF")
        endless = ~self.prismatic & (self.lower < -np.pi) & (self.upper > np.pi)
        if (self.continuous & ~endless).any():
            raise InputError(
                "a continuous joint must be a hinge whose range goes beyond -pi and pi"
            )
        if (np.maximum(-self.lower, self.upper) >= _MAX_RANGE).any():
            raise InputError(
                f"a joint's range in the MJCF reaches {_MAX_RANGE} or more: give radians or metres"
            )
        if ((description.home < self.lower) | (description.home > self.upper)).any():
            raise InputError("home is outside the joint ranges")


ROBOT = Arm
