"""Builds a Universal Robots calibration file into an MJCF."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.schema import Schema, read_yaml

_OTHER_TURNS = ("euler", "axisangle", "xyaxes", "zaxis")


class _Origin(Schema):
    x: float
    y: float
    z: float
    roll: float
    pitch: float
    yaw: float


class _Kinematics(Schema):
    shoulder: _Origin
    upper_arm: _Origin
    forearm: _Origin
    wrist_1: _Origin
    wrist_2: _Origin
    wrist_3: _Origin
    hash: str | int = ""


class _File(Schema):
    kinematics: _Kinematics


def calibrate(mjcf: str, path: Path) -> str:
    """The MJCF with each link where the file puts it. Links are named as in `ur_description`."""
    root = ElementTree.fromstring(mjcf)
    for link, origin in read_yaml(_File, path).kinematics:
        if isinstance(origin, _Origin):
            body = root.find(f".//body[@name='{link}_link']")
            if body is None:
                raise InputError(f"{path} places {link}_link, which the MJCF does not have")
            turn = Rotation.from_euler("xyz", [origin.roll, origin.pitch, origin.yaw]).as_quat()
            body.attrib = {k: v for k, v in body.attrib.items() if k not in _OTHER_TURNS} | {
                "pos": f"{origin.x} {origin.y} {origin.z}",
                "quat": " ".join(map(str, np.roll(turn, 1))),
            }
    return ElementTree.tostring(root, "unicode")
