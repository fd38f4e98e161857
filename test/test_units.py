import re

import pytest
import yaml

from zs_robot import Controller, InputError
from zs_robot.fb.model_folder import Model
from zs_robot.resources import find_robot
from zs_robot.robots.robot import load_robot, restore_robot


def edited(tmp_path, robot, old, new):
    path = find_robot(robot)
    text = path.read_text().replace("mjcf: ", f"mjcf: {path.parent}/")
    assert old in text
    (tmp_path / "r.yaml").write_text(text.replace(old, new))
    return tmp_path / "r.yaml"


@pytest.mark.parametrize(
    ("robot", "old", "value"),
    [
        ("ur5e", "joint_speed: 1.5", "45"),
        ("ur5e", "joint_acceleration: 8.0", "80"),
        ("ur5e", "joint_acceleration: 8.0", "1e-9"),
        ("ur5e", "joint_jerk: 400.0", "1e-9"),
        ("ur5e", "tool_speed: 1.0", "250"),
        ("ur5e", "clearance: 0.01", "yes"),
        ("ur5e", "clearance: 0.01", "5"),
        ("ur5e", "max_lead: 0.25", "15"),
        ("ur5e", "joint_states: 0.1", "100"),
        ("ur5e", "transforms: 1.0", "1000"),
        ("ur5e", "estop: null", ""),
        ("ur5e", "table_height: 0.0", "-20"),
        ("ur5e", "offset: [0.0, 0.0, 0.0]", "[0, 0, 15]"),
        ("ur5e", "offset: [0.0, 0.0, 0.0]", "[0, 0, on]"),
        ("ur5e", "box: null", "{lower: [-400, -400, 0], upper: [400, 400, 600]}"),
        ("ur5e", "max_radius: 0.85", "850"),
        ("turtlebot3", "scan: 0.6", ""),
        ("turtlebot3", "scan: 0.6", "off"),
        ("turtlebot3", "scan: 0.6", "600"),
        ("turtlebot3", "speed: 0.22", "22"),
        ("turtlebot3", "turn_speed: 2.0", "90"),
        ("turtlebot3", "acceleration: 0.6", "1e-9"),
        ("turtlebot3", "reaction_time: 0.3", "300"),
        ("turtlebot3", "radius: 0.105", "105"),
    ],
)
def test_a_value_in_another_unit_or_none_is_refused_by_its_key(tmp_path, robot, old, value):
    key = old.partition(":")[0]
    with pytest.raises(InputError, match=rf"r\.yaml: .*{key}"):
        load_robot(edited(tmp_path, robot, old, f"{key}: {value}"))


def test_a_huge_calibration_is_refused(tmp_path):
    origin = dict.fromkeys(("x", "y", "z", "roll", "pitch", "yaw"), 1e300)
    links = ("shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3")
    (tmp_path / "c.yaml").write_text(yaml.dump({"kinematics": dict.fromkeys(links, origin)}))
    with pytest.raises(InputError, match=r"c\.yaml"):
        load_robot(edited(tmp_path, "ur5e", "calibration: null", "calibration: c.yaml"))


def test_a_stored_model_with_such_a_limit_opens_but_does_not_drive(tmp_path):
    model = Model.load("so101")
    description = model.robot.description
    limits = description.limits.model_copy(update={"tool_speed": 250.0})
    robot = restore_robot(description.model_copy(update={"limits": limits}), model.robot.mjcf)
    Model(robot, model.architecture, model.weights).save(tmp_path, {}, {})
    assert Model.load(tmp_path).robot == robot
    with pytest.raises(InputError, match="tool_speed"):
        Controller.load(tmp_path)
    Controller.load(tmp_path, robot="so101")


def test_a_joint_range_in_degrees_is_refused(tmp_path):
    mjcf = re.sub(r'(<joint [^>]*range=)"[^"]*"', r'\1"-90 90"', load_robot("so101").mjcf, count=1)
    (tmp_path / "r.xml").write_text(mjcf)
    (tmp_path / "r.yaml").write_text(
        re.sub("mjcf: .*", "mjcf: r.xml", find_robot("so101").read_text())
    )
    with pytest.raises(InputError, match="radians"):
        load_robot(tmp_path / "r.yaml")
