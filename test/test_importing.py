import subprocess
import sys

import mujoco
import numpy as np
import pytest
import trimesh
import urdfs
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from zs_robot import InputError, Simulation
from zs_robot.arrays import NUMPY
from zs_robot.cli.new_robot import new_robot
from zs_robot.kinds.arm.batch import BatchSimulation
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.importing import survey
from zs_robot.kinds.arm.importing.hulls import convex_pieces
from zs_robot.kinds.arm.importing.importer import import_arm
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.urdf import urdf_mismatch
from zs_robot.robots.obstacles import Obstacle

MESH = '<mesh filename="package://crane/meshes/{}" scale="{scale} {scale} {scale}"/>'


@pytest.fixture(autouse=True)
def _short_surveys(monkeypatch):
    monkeypatch.setattr(survey, "_POSES", 1000)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The folder in which the command has run, and what it printed."""
    folder = tmp_path_factory.mktemp("crane")
    (folder / "crane.urdf").write_text(urdfs.crane())
    command = [sys.executable, "-m", "zs_robot", "new-robot", "crane.urdf", "--tip", "tip"]
    return folder, subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def crane(written):
    return Arm.load(written[0] / "crane.yaml")


@pytest.fixture
def imported(tmp_path):
    def run(text, tip="tip", **options):
        path = tmp_path / "crane" / "urdf" / "robot.urdf"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return import_arm(path, tip, "crane", **options)

    return run


def is_solid(arm, joints, body, point):
    """Whether a shape of the arm holds a point that is given in a body's frame."""
    model = arm.compile()
    data = mujoco.MjData(model)
    data.qpos = joints
    mujoco.mj_kinematics(model, data)
    place = data.body(body).xpos + data.body(body).xmat.reshape(3, 3) @ point
    speck = Obstacle("sphere", tuple(place), (1e-4, 1e-4, 1e-4))
    return Geometry(arm, 0.0, [speck]).place(joints).hits_obstacle()


def assert_moves_like(arm, model, tool_of):
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    for joints in rng.uniform(arm.lower, arm.upper, (10, len(arm.lower))):
        for name, position in zip(arm.description.joints, joints, strict=True):
            data.joint(name).qpos = position
        mujoco.mj_kinematics(model, data)
        simulation, observed = Simulation(arm, joints), Observer(arm, NUMPY)(joints[None])
        for tool in (simulation.tool, observed.tool[0]):
            assert np.allclose(tool, tool_of(data).xpos, atol=1e-5)
        for axes in (simulation.orientation, observed.orientation[0]):
            assert np.allclose(axes.ravel(), tool_of(data).xmat, atol=1e-5)


@pytest.mark.slow
def test_the_chain_moves_as_mujoco_reads_the_urdf(crane):
    options = '<mujoco><compiler fusestatic="false" boundmass="1" boundinertia="1"/></mujoco>'
    model = mujoco.MjModel.from_xml_string(urdfs.crane().replace("</robot>", options + "</robot>"))
    assert crane.description.joints == ("slew", "luff", "extend", "bend", "roll")
    assert_moves_like(crane, model, lambda data: data.body("tip"))
    assert {"world", "foot"} <= set(crane.fixed_frames)


def test_the_files_limits_hold_and_every_guess_is_told(crane, written):
    assert (crane.speeds <= [1, 1, 0.03, 1.5, 1]).all()
    assert (crane.speeds >= [0.99, 0.99, 0.029, 1.5, 0.99]).all()
    assert crane.description.continuous == ("slew",)
    assert crane.description.workspace.min_height > 0.1  # the table is under the foot
    for text in (written[1].stdout, (written[0] / "crane.yaml").read_text()):
        for told in ("ram has no collision", "forearm has no shape", "roll has no limits", "grip"):
            assert told in text
    assert "file=" not in crane.mjcf


def test_home_is_clear_and_the_workspace_holds_most_free_positions(crane):
    description, rng = crane.description, np.random.default_rng(1)
    geometry = Geometry(crane, description.limits.standoff)
    assert geometry.place(np.array(description.home)).clearance() >= description.limits.standoff
    assert description.workspace.contains(geometry.tool())
    tools = [geometry.place(geometry.place_at_random(rng)).tool() for _ in range(500)]
    assert description.workspace.contains(np.array(tools)).mean() > 0.95


def test_every_link_is_solid_and_fingers_over_all_their_travel(crane):
    home, opened = np.array(crane.description.home), Rotation.from_rotvec([1, 0, 0])
    solid = {
        "boom": [0.019, 0.019, 0.199],
        "ram": [0.014, 0, 0.059],
        "forearm": [0, 0, 0.05],
        "hand": [0, 0.054, 0.069],
    }
    for body, point in solid.items():
        assert is_solid(crane, home, body, point), body
    assert is_solid(crane, home, "hand", opened.apply([0, 0, 0.039]) + np.array([0, 0, 0.03]))
    assert not is_solid(crane, home, "hand", [0, -0.039, 0.03])  # the mimic never turns so far


def test_the_urdf_that_an_arm_came_from_is_not_taken_for_another(crane):
    names, longer = crane.description.joints, urdfs.crane().replace("0.02 0 0.04", "0.02 0 0.1")
    assert urdf_mismatch(urdfs.crane(), crane, names) == ""
    assert "luff" in urdf_mismatch(longer, crane, names)


@pytest.mark.parametrize("mass", [1e-3, 300])
def test_servos_follow_in_collection_whatever_the_masses(imported, mass):
    inertial = f'<inertial><mass value="{mass}"/></inertial></link>'
    arm = imported(urdfs.crane().replace("</link>", inertial)).arm
    starts = np.tile(arm.description.home, (8, 1))
    velocities = arm.speeds * np.random.default_rng(0).choice([-1, 1], starts.shape)
    starts[:, 2] = 0.04
    shares = (BatchSimulation(arm, 0.2).step(starts, velocities) - starts) / (0.2 * velocities)
    assert shares == pytest.approx(0.875, abs=0.1)  # as they trail by 25 ms


def test_a_file_as_people_save_it_gives_the_same_arm(imported):
    plugin = "<gazebo><sensor:camera/></gazebo></robot>"
    saved = urdfs.crane().replace("</robot>", plugin).replace("\n", "\r\n")
    assert imported("\ufeff<!-- ---- -->" + saved).arm == imported("\n  " + urdfs.crane()).arm


@pytest.mark.parametrize(("name", "scale", "unit"), [("l.STL", 0.001, 1), ("l.dae", 0.1, 0.01)])
def test_meshes_are_found_scaled_and_keep_their_hollows(imported, tmp_path, name, scale, unit):
    (tmp_path / "crane" / "meshes").mkdir(parents=True)
    content = urdfs.angle_bracket().apply_scale(1000).export(file_type=name[-3:].lower())
    unit_tag = f'<asset><unit name="other" meter="{unit}"/>'.encode()
    (tmp_path / "crane" / "meshes" / name).write_bytes(content.replace(b"<asset>", unit_tag))
    arm = imported(urdfs.crane(MESH.format(name, scale=scale))).arm
    home = np.array(arm.description.home)
    assert is_solid(arm, home, "boom", [0.199, 0.019, 0.119])
    assert not is_solid(arm, home, "boom", [0.21, 0.01, 0.11])
    assert not is_solid(arm, home, "boom", [0.1, 0.01, 0.19])


def test_a_mesh_elsewhere_is_asked_for_and_one_in_millimetres_refused(imported, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    urdfs.angle_bracket().apply_scale(1000).export(tmp_path / "elsewhere" / "l.stl")
    text = urdfs.crane(MESH.format("l.stl", scale=1))
    with pytest.raises(InputError, match=r"boom: the mesh .*l.stl is missing.*--meshes"):
        imported(text)
    with pytest.raises(InputError, match=r"200 m across.*millimetres"):
        imported(text, folders=[tmp_path / "elsewhere"])


@pytest.mark.parametrize("flatness", [1, 0])
def test_hulls_enclose_all_of_a_surface(flatness):
    ring = trimesh.creation.torus(0.1, 0.02).apply_transform(np.diag([1, 0.5, flatness, 1]))
    hulls = convex_pieces(np.array(ring.triangles), tolerance=0.002)
    points = np.vstack([ring.vertices, ring.triangles_center])
    planes = [ConvexHull(hull).equations for hull in hulls]
    assert np.min([(points @ p[:, :3].T + p[:, 3]).max(1) for p in planes], 0).max() <= 1e-9
    assert max(map(len, hulls)) <= 70


def test_an_mjcf_scene_keeps_its_arm_its_wall_and_its_floor(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "arm.xml").write_text(urdfs.ARM)
    (tmp_path / "scene.mjcf").write_text(urdfs.SCENE)
    new_robot(tmp_path / "scene.mjcf", "pinch", tmp_path / "out" / "on.yaml")
    arm, zero = Arm.load(tmp_path / "out" / "on.yaml"), np.array([0, np.radians(20), 0])
    (tmp_path / "scene.xml").write_text(urdfs.SCENE)
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "scene.xml"))
    assert_moves_like(arm, model, lambda data: data.site("pinch"))
    assert (arm.description.name, arm.description.servos["elbow"].effort) == ("on", 90)
    assert is_solid(arm, zero, "lower", [0, -0.034, 0.14])
    assert not is_solid(arm, zero, "lower", [0, -0.05, 0.14])
    assert "world" in Geometry(arm, 0.0).place(np.array([-0.5, -1.2, 0])).closest_pair()
    assert "cube" in (tmp_path / "out" / "on.yaml").read_text()
    assert arm.at_zero().geom("the table").xpos[2] == -0.02


def test_an_arm_that_hangs_or_begins_further_on_works(imported):
    hanging = imported(urdfs.crane().replace('rpy="0 0 0.5"', 'rpy="3.14159 0 0"')).arm
    assert Simulation(hanging).tool[2] < 0
    assert not any("the table" in pair for pair in hanging.description.touching)
    short = imported(urdfs.crane(), base="turret")
    assert short.arm.description.joints[0] == "luff"
    assert any("left out" in note and "foot" in note for note in short.notes)


def test_the_table_stays_under_an_arm_whose_shapes_dip_into_it(imported):
    dipping = urdfs.crane().replace('<sphere radius="0.03"/>', '<sphere radius="0.14"/>')
    assert imported(dipping).arm.at_zero().geom("the table").xpos[2] == 0.1
    assert imported(dipping, table_height=-0.1).arm.description.workspace.min_height < 0.1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", '<xacro:include filename="a"/></robot>', "xacro .*robot.urdf -o "),
        ("0 0 0.18", "0 0 ${length}", "xacro .*robot.urdf -o "),
        ("0 0 0.18", "0 0 0,18", 'ram.*xyz="0 0 0,18".*3 numbers'),
        ("</robot>", "", "not well-formed"),
        ('"tip"', '"tips"', "no 'tip' .did you mean 'tips'"),
        ('<link name="bracket">', '<link name="boom">', "name of its own"),
        ('<parent link="ram"/>', '<parent link="rom"/>', "parent of the joint bend"),
        ('"slew" type="continuous"', '"slew" type="planar"', "--base turret"),
        (urdfs.LIMIT.format(0, 0.08, 0.03), "", "extend has no range"),
        (urdfs.LIMIT.format(-2, 2, 3), urdfs.LIMIT.format(0, 0, 0), "bend has no range"),
        (urdfs.LIMIT.format(-2, 2, 3), '<mimic joint="luff"/>', "mimics luff.*--tip ram"),
        (urdfs.LIMIT.format(-2, 2, 3), urdfs.LIMIT.format(-120, 120, 3), "look like degrees"),
        ('rpy="0 0 1.5708"', 'rpy="0 0 90"', "bracket.*rpy is not in degrees"),
        ("0 0 0.18", "0 0 180", "ram.*xyz in metres"),
        ("0 0 0.18", "0 0 1e300", "ram.*xyz in metres"),
        ('upper="0.08"', 'upper="80"', "extend.*limits in metres"),
        ("0.04 0.04 0.2", "40 40 200", "boom.*size in metres"),
        ("<sphere", "<cone", "turret: <cone>"),
        ("robot", "sdf", "give a URDF"),
    ],
)
def test_what_cannot_work_is_told_in_one_line(imported, old, new, message):
    with pytest.raises(InputError, match=message) as error:
        imported(urdfs.crane().replace(old, new))
    assert "\n" not in str(error.value)


def test_no_file_is_replaced_unasked(written):
    folder = written[0]
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for out in ("crane.yaml", "crane.yml"):
        with pytest.raises(InputError, match="--overwrite"):
            new_robot(folder / "crane.urdf", "tip", folder / out)
    with pytest.raises(InputError, match="the file that is read"):
        new_robot(folder / "crane.mjcf.xml", "tip", folder / "crane.yml", overwrite=True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
