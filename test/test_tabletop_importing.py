"""`new-robot --tabletop`, and the checks on a tabletop robot's YAML file."""

import math

import numpy as np
import pytest
import trimesh
import yaml
from tabletop_bench import Bench, grasping, load
from urdfs import LIMIT, joint, link

from zs_robot import InputError
from zs_robot.cli.new_robot import new_robot
from zs_robot.kinds.arm.importing import survey
from zs_robot.resources import find_robot
from zs_robot.robots.robot import load_robot, restore_robot

FINGER = '<box size="0.016 0.01 0.06"/>'
PALM = link("hand", '<box size="0.04 0.1 0.03"/>', "0 0 0.045")
MIMIC = '<mimic joint="grip" multiplier="-1"/>'


def slides(extra=MIMIC, lower=-0.035):
    return [
        PALM,
        *(link(name, FINGER, "0 0 0.03") for name in ("left", "right")),
        joint(
            "grip", "prismatic", "hand", "left", "0 0.005 0.06", "0 1 0", LIMIT.format(0, 0.035, 1)
        ),
        joint(
            "follow",
            "prismatic",
            "hand",
            "right",
            "0 -0.005 0.06",
            "0 1 0",
            LIMIT.format(lower, 0, 1) + extra,
        ),
    ]


HINGED = [
    link("hand", '<mesh filename="hand.stl"/>'),
    link("jaw", '<box size="0.016 0.01 0.09"/>', "0 0 0.045"),
    joint("grip", "revolute", "hand", "jaw", "0 0.015 0.03", "1 0 0", LIMIT.format(-1.5, 0.2, 1)),
]


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """A function that imports an arm of five joints with those parts for a hand."""
    monkeypatch.setattr(survey, "_POSES", 500)
    bars = (
        [(-0.02, -0.03, 0.03), (0.02, 0.0, 0.048)],
        [(-0.008, -0.02, 0.048), (0.008, -0.01, 0.12)],
    )
    trimesh.util.concatenate([trimesh.creation.box(bounds=x) for x in bars]).export(
        tmp_path / "hand.stl"
    )

    def run(hand):
        rod, bend = '<cylinder radius="0.015" length="{}"/>', LIMIT.format(-2.5, 2.5, 2)
        parts = [
            link("foot", rod.format(0.06), "0 0 0.03"),
            link("turret", '<sphere radius="0.015"/>'),
            *(link(name, rod.format(0.18), "0 0 0.15") for name in ("upper", "lower")),
            link("wrist", '<sphere radius="0.015"/>'),
            link("tip"),
            joint("pan", "revolute", "foot", "turret", "0 0 0.15", extra=bend),
            joint("lift", "revolute", "turret", "upper", axis="0 1 0", extra=bend),
            joint("elbow", "revolute", "upper", "lower", "0 0 0.3", "0 1 0", bend),
            joint("flex", "revolute", "lower", "wrist", "0 0 0.3", "0 1 0", bend),
            joint("roll", "revolute", "wrist", "hand", "0 0 0.02", extra=bend),
            joint("tool", "fixed", "hand", "tip", "0 0 0.11"),
        ]
        (tmp_path / "arm.urdf").write_text(f'<robot name="arm">{"".join(parts + hand)}</robot>')
        new_robot(tmp_path / "arm.urdf", "tip", tmp_path / "arm.yaml", tabletop=True)
        return load_robot(tmp_path / "arm.yaml")

    return run


@pytest.mark.parametrize(
    ("hand", "fingers", "travel", "width", "length"),
    [
        (slides(), {"left", "right"}, (0, 0.035), 0.07, 0.06),
        (HINGED, {"hand jaw", "jaw"}, (0.2, -0.4), 0.055, 0.072),
    ],
)
def test_a_gripper_is_found_and_lifts_the_object(imported, hand, fingers, travel, width, length):
    robot = imported(hand)
    gripper = robot.description.gripper
    assert (gripper.joint, {*gripper.fingers}, (gripper.closed, gripper.open)) == (
        "grip",
        fingers,
        travel,
    )
    assert (robot.max_width, gripper.finger_size[2]) == pytest.approx((width, length), abs=0.003)
    assert robot.difference_from(load("ur5e_cube")) is None
    goal = (*robot.description.area.upper, robot.features[2].lower + 0.05)
    bench = Bench(grasping(), robot, "assisted").start(goal)
    assert bench.run(10, "reached").message == "reached"
    assert math.dist(bench.object[:3], goal) < 0.01


@pytest.mark.parametrize(
    ("hand", "cause"),
    [([PALM], "no gripper was found"), (slides("", -0.02), "one commanded joint")],
)
def test_a_hand_that_is_no_gripper_is_refused(imported, hand, cause):
    with pytest.raises(InputError, match=cause):
        imported(hand)


@pytest.mark.parametrize(
    ("section", "changes", "cause"),
    [
        ("gripper", {"joint": "claw"}, r"gripper\.joint must be among"),
        ("gripper", {"fingers": ["left_finger", "palm"]}, r"gripper\.fingers must be among"),
        ("gripper", {"open": 0.0, "closed": 0.0425}, "must part"),
        ("gripper", {"open": 0.085}, "within the range of finger_joint"),
        ("gripper", {"mount": "flange"}, "no site 'flange'"),
        ("object", {"size": [40, 40, 40]}, "metres"),
        ("object", {"shape": "cylinder", "size": [0.04, 0.03, 0.04]}, "diameter twice"),
        ("area", {"upper": [0.1, 0.25]}, "above the same of lower"),
        ("area", {"upper": [1.5, 0.25]}, "area is unreachable"),
        (None, {"home": [0, -1.5, 1.5, 0, -1.5, 0]}, "home must point the tool down"),
    ],
)
def test_a_mistake_in_the_yaml_file_is_named(tmp_path, section, changes, cause):
    shipped = find_robot("ur5e_cube")
    values = yaml.safe_load(shipped.read_text().replace("../..", str(shipped.parents[2])))
    (values[section] if section else values).update(changes)
    (tmp_path / "robot.yaml").write_text(yaml.safe_dump(values))
    with pytest.raises(InputError, match=cause):
        load_robot(tmp_path / "robot.yaml")


def test_a_stored_robot_needs_no_other_file_and_a_model_fits_only_objects_in_proportion():
    robot = load("so101_cube")
    stored = restore_robot(robot.description, robot.mjcf)
    assert np.allclose(stored.gripper.point(0.02), robot.gripper.point(0.02))
    assert stored.description.gripper.mjcf is None
    assert "0.093 m wide" in robot.with_object(size=(0.2, 0.2, 0.02)).difference_from(robot)
