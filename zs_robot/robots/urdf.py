"""Tells whether a driver's URDF is of the same type of arm as ours."""

import math
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np

from zs_robot.robots.arm import Arm

_ALIKE = 0.005  # m


def urdf_mismatch(urdf: str, arm: Arm, names: Sequence[str]) -> str | None:
    """How the URDF differs: empty if it does not, and None if it has no joints by `names`.

    Arms of one maker share joint names, so only the lengths of their links tell them apart.
    """
    ours = np.linalg.norm(np.diff(arm.at_zero().xanchor, axis=0), axis=1)
    try:
        joints = {
            joint.get("name"): joint for joint in ElementTree.fromstring(urdf).findall("joint")
        }
        for name, length in zip(names[1:], ours, strict=True):
            if name not in joints:
                return None
            origin = joints[name].find("origin")
            theirs = (
                0.0 if origin is None else math.hypot(*map(float, origin.get("xyz", "0").split()))
            )
            if abs(theirs - length) > _ALIKE:
                return (
                    f"the model is for another robot: the link before {name} is {length:.3f} m "
                    f"long, and {theirs:.3f} m in robot_description"
                )
    except (ElementTree.ParseError, ValueError):
        return None
    return ""
