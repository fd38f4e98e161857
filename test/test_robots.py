import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from zs_robot import InputError, Simulation
from zs_robot.arrays import NUMPY
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.urdf import urdf_mismatch
from zs_robot.resources import find_robot

D = [0.1625, 0, 0, 0.1333, 0.0997, 0.0996]
A = [0, -0.425, -0.3922, 0, 0, 0]
ALPHA = [np.pi / 2, 0, 0, np.pi / 2, -np.pi / 2, 0]
ORIGINS = {
    "shoulder": [0, 0, 0.1625, 0, 0, 0],
    "upper_arm": [0, 0, 0, np.pi / 2, 0, 0],
    "forearm": [-0.425, 0, 0, 0, 0, 0],
    "wrist_1": [-0.3922, 0, 0.1333, 0, 0, 0],
    "wrist_2": [0, -0.0997, 0, np.pi / 2, 0, 0],
    "wrist_3": [0, 0.0996, 0, np.pi / 2, np.pi, np.pi],
}
configurations = st.lists(st.floats(-3.1, 3.1), min_size=6, max_size=6).map(np.array)


def frame(shift=(0, 0, 0), angles=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_euler("xyz", angles).as_matrix(), shift])
    return matrix


def denavit_hartenberg(joints):
    pose = frame(angles=(0, 0, np.pi))
    for angle, d, a, alpha in zip(joints, D, A, ALPHA, strict=True):
        pose = pose @ frame(angles=(0, 0, angle)) @ frame((a, 0, d), (alpha, 0, 0))
    return pose


def calibration_file(folder, origins):
    keys = ("x", "y", "z", "roll", "pitch", "yaw")
    links = {link: dict(zip(keys, map(float, row), strict=True)) for link, row in origins.items()}
    (folder / "arm.yaml").write_text(yaml.dump({"kinematics": links | {"hash": "calib_1"}}))
    return "arm.yaml"


@given(configurations)
def test_mujoco_and_the_observer_match_the_makers_kinematics(arm, joints):
    expected, simulation = denavit_hartenberg(joints), Simulation(arm, joints)
    observed = Observer(arm, NUMPY)(joints[None])
    assert np.allclose(simulation.tool, expected[:3, 3], atol=1e-6)
    assert np.allclose(simulation.orientation, expected[:3, :3], atol=1e-6)
    assert np.allclose(observed.tool[0], expected[:3, 3], atol=1e-5)
    assert np.allclose(observed.orientation[0], expected[:3, :3], atol=1e-5)


def test_the_shipped_model_is_for_the_shipped_robot(arm):
    shipped = Arm.load("ur5e")
    assert arm.mjcf == shipped.mjcf
    assert arm.description == shipped.description.model_copy(update={"mjcf": "robot.xml"})


def test_gap_rates_match_finite_differences(arm, home):
    geometry, joints, step = Geometry(arm, 10.0), home + 0.3, np.linspace(-1e-5, 2e-5, 6)
    before, rates = geometry.place(joints).gaps()
    after, _ = geometry.place(joints + step).gaps()
    assert np.allclose(after - before, rates @ step, atol=2e-6)


@given(st.lists(st.floats(-2, 2), min_size=3, max_size=3).map(np.array))
def test_any_point_is_pulled_into_the_workspace(arm, point):
    workspace = arm.description.workspace
    assert workspace.contains(workspace.pull_in(point))
    if workspace.contains(point, margin=0.0):
        assert np.allclose(workspace.pull_in(point), point, atol=1e-6)


def test_a_calibration_moves_the_tool_as_its_urdf_would(robot_file, tmp_path, home):
    rng = np.random.default_rng(0)
    origins = {link: rng.normal(row, 1e-3) for link, row in ORIGINS.items()}
    calibrated = Arm.load(robot_file(calibration=calibration_file(tmp_path, origins)))
    pose = frame(angles=(0, 0, np.pi))
    for row, angle in zip(origins.values(), home, strict=True):
        pose = pose @ frame(row[:3], row[3:]) @ frame(angles=(0, 0, angle))
    assert np.allclose(Simulation(calibrated, home).tool, pose[:3, 3], atol=1e-7)
    assert np.linalg.norm(pose[:3, 3] - denavit_hartenberg(home)[:3, 3]) > 5e-4


def test_the_calibration_of_a_larger_arm_is_refused(robot_file, tmp_path):
    origins = ORIGINS | {"forearm": [-0.6127, 0, 0, 0, 0, 0]}
    with pytest.raises(InputError, match="another type of robot"):
        Arm.load(robot_file(calibration=calibration_file(tmp_path, origins)))


def test_a_tool_moves_the_tip_and_is_solid(robot_file, home):
    fitted = Arm.load(robot_file(tool={"offset": [0, 0, 0.2]}, table_height=0.05))
    tip = (denavit_hartenberg(home) @ [0, 0, 0.2, 1])[:3]
    assert np.allclose(Simulation(fitted, home).tool, tip, atol=1e-6)
    long_tool = Arm.load(robot_file(tool={"offset": [0, 0, 0.45]}, table_height=0.05))
    assert Geometry(long_tool, 0.02).place(home).closest_pair() == "table and tool 1"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"limits": {"joint_sped": 1}}, "unknown key 'joint_sped'.*'joint_speed'"),
        ({"limits": {"tool_speed": -1}}, "limits.tool_speed"),
        ({"limits": {"tool_speed": float("nan")}}, "limits.tool_speed"),
        ({"home": [0, 0]}, "home has 2 values"),
        ({"tool_frame": "hand"}, "tool_frame must be a site"),
        ({"mjcf": "absent.xml"}, "absent.xml"),
        ({"workspace": {"box": {"lower": [2, 2, 2], "upper": [3, 3, 3]}}}, "too little"),
    ],
)
def test_a_bad_description_is_named_in_one_line(robot_file, changes, message):
    with pytest.raises(InputError, match=message) as error:
        Arm.load(robot_file(**changes))
    assert "\n" not in str(error.value)


def test_a_key_given_twice_is_refused(tmp_path):
    (tmp_path / "r.yaml").write_text(find_robot("ur5e").read_text() + "table_height: 1.0\n")
    with pytest.raises(InputError, match="'table_height' is given twice"):
        Arm.load(tmp_path / "r.yaml")


def test_a_urdf_of_another_arm_is_told_apart(arm):
    def urdf(origins):
        joints = zip(arm.description.joints, origins.values(), strict=True)
        tags = [
            f'<joint name="{n}"><origin xyz="{o[0]} {o[1]} {o[2]}"/></joint>' for n, o in joints
        ]
        return f"<robot>{''.join(tags)}</robot>"

    names = arm.description.joints
    assert urdf_mismatch(urdf(ORIGINS), arm, names) == ""
    assert "elbow_joint" in urdf_mismatch(urdf(ORIGINS | {"forearm": [-0.6, 0, 0]}), arm, names)
