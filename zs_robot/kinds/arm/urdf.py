"""A check that a driver's URDF describes the model's type of arm."""

from collections.abc import Sequence

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.urdf import linked, origin_of, parse_xml

_LENGTH_TOLERANCE = 0.005  # m


def urdf_mismatch(urdf: str, arm: Arm, names: Sequence[str]) -> str | None:
    """How the URDF differs: empty if it does not, and None if it has no joints by `names`.

    Arms of one maker share joint names, so only the lengths of their links tell them apart.
    """
    ours = np.linalg.norm(np.diff(arm.at_zero().xanchor, axis=0), axis=1)
    try:
        joints = {joint.get("name"): joint for joint in parse_xml(urdf).findall("joint")}
        fixed = {linked(j, "child"): j for j in joints.values() if j.get("type") == "fixed"}
        for name, length in zip(names[1:], ours, strict=True):
            if name not in joints:
                return None
            joint, origin = joints[name], origin_of(joints[name])
            while (joint := fixed.pop(linked(joint, "parent"), joints[name])) is not joints[name]:
                origin = origin_of(joint) @ origin
            theirs = np.linalg.norm(origin[:3, 3])
            if abs(theirs - length) > _LENGTH_TOLERANCE:
                return (
                    f"the model is for another robot: the link before {name} is {length:.3f} m "
                    f"long, and {theirs:.3f} m in robot_description"
                )
    except InputError:
        return None
    return ""
