"""`zs-robot new-robot` for legged robots, on small files that the tests write."""

import legged
import mujoco
import numpy as np
import pytest
import typer
import urdfs

from zs_robot import InputError
from zs_robot.cli.new_robot import new_robot
from zs_robot.kinds.mujoco.backward import FeatureSpace
from zs_robot.kinds.mujoco.batch import BatchSimulation
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.symmetry import find_symmetry

FEET = ("FL", "FR", "RL", "RR")


def link(name, mass, shape, z=0.0):
    origin = f'<origin xyz="0 0 {z}"/>'
    return f"""<link name="{name}"><inertial>{origin}<mass value="{mass}"/></inertial>
    <collision>{origin}<geometry>{shape}</geometry></collision></link>"""


def joint(parent, child, xyz, axis, lower, upper):
    return f"""<joint name="{child}_joint" type="revolute">
    <parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/><axis xyz="{axis}"/>
    <limit lower="{lower}" upper="{upper}" effort="0" velocity="1000"/></joint>"""


def dog(size=1.0, density=1.0, rows=(-1, 1), knee=(-2.7, -0.5)):
    """A URDF with no inertias or feet, placeholder limits, and legs numbered from the rear."""
    kg, bone = density * size**3, 0.2 * size
    rod = f'<cylinder radius="{0.015 * size}" length="{bone}"/>'
    parts = [link("trunk", 7 * kg, f'<box size="{0.4 * size} {0.15 * size} {0.1 * size}"/>')]
    for n, (x, y) in enumerate((x, y) for x in rows for y in (-1, 1)):
        parts += [
            link(f"hip{n}", 0.6 * kg, f'<sphere radius="{0.03 * size}"/>'),
            link(f"thigh{n}", kg, rod, -bone / 2),
            link(f"shin{n}", 0.2 * kg, rod, -bone / 2),
            joint("trunk", f"hip{n}", f"{x * bone} {y * bone / 4} 0", "1 0 0", -0.8, 0.8),
            joint(f"hip{n}", f"thigh{n}", f"0 {y * bone / 2} 0", f"0 {y} 0", -10, 10),
            joint(f"thigh{n}", f"shin{n}", f"0 0 {-bone}", "0 1 0", *knee),
        ]
    return f'<robot name="dog">{"".join(parts)}</robot>'


def cat():
    """An MJCF in degrees, with motors, two joints in each leg, a tail, and y as its long axis."""
    legs = "".join(
        f"""<body pos="{x} {y} 0"><joint name="hip{n}"/><geom fromto="0 0 0 0 0 -0.15"/>
        <body pos="0 0 -0.15"><joint name="knee{n}"/><geom fromto="0 0 0 0 0 -0.15"/>
        <geom type="sphere" pos="0 0 -0.15" size="0.018"/></body></body>"""
        for n, (x, y) in enumerate((x, y) for x in (-0.12, 0.12) for y in (-0.18, 0.18))
    )
    motors = "".join(f'<motor joint="knee{n}" gear="6" ctrlrange="-1 1"/>' for n in range(4))
    return f"""<mujoco><default><joint axis="1 0 0" range="-160 160"/>
    <geom type="capsule" size="0.012"/></default><worldbody><geom type="plane" size="1 1 1"/>
    <body name="trunk" pos="0 0 1"><freejoint/><geom type="box" size="0.08 0.2 0.03" mass="3"/>
    {legs}
    <body pos="0 -0.2 0"><joint name="tail"/><geom fromto="0 0 0 0 -0.1 0"/></body></body>
    </worldbody><actuator>{motors}</actuator></mujoco>"""


def imported(folder, text, **options):
    (folder / "maker.xml").write_text(text)
    new_robot(folder / "maker.xml", out=folder / "robot.yaml", **options)
    return MujocoRobot.load(folder / "robot.yaml")


@pytest.fixture(scope="module")
def robots(tmp_path_factory):
    files = {"dog": dog(), "mule": dog(size=2, density=0.7), "cat": cat()}
    return {name: imported(tmp_path_factory.mktemp(name), text) for name, text in files.items()}


@pytest.mark.parametrize("name", ["dog", "mule", "cat"])
def test_it_is_symmetric_and_stands_level_in_the_training_simulation(robots, name):
    robot = robots[name]
    assert robot.floating
    assert robot.description.feet == FEET
    corners = np.sign(robot.standing.geom_xpos[robot.foot_ids, :2])
    assert corners.tolist() == [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    assert find_symmetry(robot, FeatureSpace(robot)) is not None
    batch = BatchSimulation(robot, 8, np.random.default_rng(0))
    batch.set_timestep(0.01)
    for _ in range(150):
        readings = batch.step(np.tile(robot.home, (8, 1)))
    assert 0.75 < np.median(batch.base_heights) / robot.standing.qpos[2] < 0.95
    assert np.median(readings.up[:, 2]) > 0.99


@pytest.mark.parametrize("name", ["dog", "mule", "cat"])
def test_it_stands_up_and_lies_down_through_the_safety_filter(robots, name, monkeypatch):
    robot = robots[name]
    monkeypatch.setitem(legged.MODELS, "robot", legged.untrained(robot))
    monkeypatch.setitem(legged.POSES, "robot", legged.Formula("-abs(pitch)"))
    loop, height = legged.Loop(robot), robot.standing.qpos[2]
    rising = loop.run(7) / height
    loop.controller.shut_down()
    sinking = loop.run(10) / height
    assert not loop.fault
    assert loop.filter.at_rest
    assert max(rising[0], sinking[-1]) < 0.4 < 0.75 < rising[-1]
    assert np.abs(np.diff(sinking)).max() / robot.period < 1.2  # heights a second


def test_gains_limits_and_features_follow_mass_and_size(robots):
    small, large = (robots[name].description for name in ("dog", "mule"))
    torque = 0.7 * 2**4
    assert robots["mule"].model.body_mass.sum() == pytest.approx(14.2 * 0.7 * 8)
    assert robots["mule"].torques == pytest.approx(torque * robots["dog"].torques, rel=0.02)
    assert robots["dog"].speeds.max() < 35
    assert large.safety.damping == pytest.approx(torque * 2**0.5 * small.safety.damping, rel=0.02)
    for name, factor in (("height", 2), ("vx", 2**0.5), ("wz", 2**-0.5)):
        expected = factor * np.array(small.features[name].range)
        assert large.features[name].range == pytest.approx(expected, rel=0.02)


def test_the_legs_move_as_the_maker_says_within_narrowed_ranges(robots):
    robot, rng = robots["dog"], np.random.default_rng(0)
    inertia = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/><mass'
    theirs = mujoco.MjModel.from_xml_string(dog().replace("<mass", inertia))
    pose, anchors = rng.uniform(robot.lower, robot.upper), []
    for model in (robot.model, theirs):
        data = mujoco.MjData(model)
        for name, position in zip(robot.joint_names, pose, strict=True):
            data.joint(name).qpos = position
        mujoco.mj_kinematics(model, data)
        anchors.append([data.joint(name).xanchor for name in robot.joint_names])
    assert np.allclose(anchors[0] - robot.model.qpos0[:3], anchors[1], atol=1e-4)
    assert robot.joint_names[:3] == ["hip3_joint", "thigh3_joint", "shin3_joint"]
    assert robot.upper[:3] - robot.lower[:3] == pytest.approx([1.6, 3, 2.2])


def test_an_mjcf_keeps_its_feet_and_torques_and_every_guess_is_told(tmp_path, capsys):
    robot = imported(tmp_path, cat())
    assert robot.model.geom("FL").size[0] == 0.018
    assert robot.torques[1::2].tolist() == 4 * [6]
    for text in (capsys.readouterr().out, (tmp_path / "robot.yaml").read_text()):
        for told in ("tail", "forward is taken", "no plausible speed", "cannot swing sideways"):
            assert told in text
    with pytest.raises(InputError, match="exists"):
        imported(tmp_path, dog())
    assert MujocoRobot.load(tmp_path / "robot.yaml") == robot


@pytest.mark.parametrize(
    ("rows", "feet"), [((0,), ("L", "R")), ((-1, 0, 1), ("FL", "FR", "ML", "MR", "RL", "RR"))]
)
def test_other_numbers_of_legs(tmp_path, rows, feet):
    assert imported(tmp_path, dog(rows=rows)).description.feet == feet


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dog().replace('xyz="0 0 0.0"', 'xyz="0.5 0 0"', 1), "it falls"),
        (dog()[:-20], "not well-formed"),
        (dog(density=0), "give each link its mass"),
        (dog(density=1000), "in kilograms"),
        (dog(size=20), "in metres"),
        (dog(knee=(-155, -30)), "look like degrees"),
        (dog(knee=(-3.1, -3)), "cannot all reach"),
        (dog().replace("<limit", '<mimic joint="hip0_joint"/><limit'), "mimic joints"),
        (dog().replace("collision>", "other>"), "where the leg ends"),
        (dog().replace('xyz="0 0 -0.1"', 'xyz="0 0 0"'), "looks like a wheel"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_is_refused_and_nothing_is_written(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, text)
    assert [path.name for path in tmp_path.iterdir()] == ["maker.xml"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (urdfs.crane(), {}),
        (dog().replace('<axis xyz="0 1 0"/>', '<axis xyz="0 0 1"/>'), {}),
        (dog(), {"table": 0.0}),
    ],
    ids=["an arm", "no knees", "an arm's option"],
)
def test_anything_else_is_a_usage_error_that_asks_for_the_tip(tmp_path, capsys, text, options):
    with pytest.raises(typer.Exit) as stop:
        imported(tmp_path, text, **options)
    assert stop.value.exit_code == 2
    assert capsys.readouterr().err.startswith("Error: Missing option '--tip'.")
