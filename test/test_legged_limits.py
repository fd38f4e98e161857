"""What narrows a legged robot's tasks: constraints, a task's speed limit, and recorded states."""

import numpy as np
import pytest
import yaml
from legged import GO2, LEVER, Loop, peak
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from zs_robot import Controller, Formula, InputError, TaskLimits, Velocity
from zs_robot.control.pipeline import task_encoder
from zs_robot.control.settings import Settings
from zs_robot.evaluation.specialists import reward_figures, stored_returns
from zs_robot.evaluation.suite import load_suite
from zs_robot.fb.job import Job, shipped_recipe
from zs_robot.fb.model_folder import Model
from zs_robot.fb.pretrain import pretrain
from zs_robot.kinds.mujoco.bags import read_features
from zs_robot.kinds.mujoco.sim import Simulation

SHIPPED, STORE = Model.load("go2"), get_typestore(Stores.LATEST)


def test_a_task_that_leaves_no_room_for_sway_under_the_constraint_is_refused_or_dropped():
    rollout = load_suite(SHIPPED, "policy").rollout(np.random.default_rng(0))
    controller, task = rollout.controller, Formula("near(pitch, 0.3, 0.1)")
    rollout.start(task)
    with pytest.raises(InputError, match="sway"):
        controller.set_task(task, limits=TaskLimits("abs(pitch) < 0.2"))
    rollout.run(0.04)
    assert controller.has_task
    controller.set_constraint("abs(pitch) < 0.2")
    rollout.run(0.04)
    assert not controller.has_task
    with pytest.raises(InputError, match=r"abs\(pitch\) < 0.2.* sway"):
        controller.set_task(Formula("near(pitch, -0.15, 0.1)"))
    controller.set_task(Formula("near(pitch, 0.1, 0.1) * near(vx, 1, 0.5)"))
    assert controller.has_task


@pytest.mark.parametrize(("robot", "text"), [(GO2, "vx < 1"), (LEVER, "hinge < 1")])
def test_a_constraint_that_cannot_be_watched_is_refused_and_stops_the_robot(robot, text):
    loop = Loop(robot)
    with pytest.raises(InputError, match=r"only on pitch and roll|takes no constraint"):
        loop.controller.set_constraint(text)
    assert loop.fault


def test_a_push_that_breaks_the_constraint_ends_the_task_in_a_stand():
    rollout = load_suite(SHIPPED, "policy").rollout(np.random.default_rng(0))
    rollout.start(Velocity(0.5, duration=10))
    rollout.controller.set_constraint("abs(roll) < 0.1")
    rollout.run(1)
    assert rollout.controller.status.message == "running"
    rollout.simulation.data.qvel[3] = 12
    rollout.run(2.5)
    assert "abs(roll) < 0.1" in rollout.controller.status.detail
    assert not rollout.controller.has_task
    end = rollout.trajectory(0.3)
    assert abs(end.mean("vx")) < 0.05
    assert end.mean("height") > 0.27


@pytest.mark.parametrize(
    "task", [Velocity(2.0, duration=5), Formula("vx - 9 * abs(height - 0.25)")]
)
def test_a_tasks_speed_limit_slows_it_and_keeps_its_posture(task):
    controller = Loop().controller
    controller.set_task(task, limits=TaskLimits(speed=0.4))
    slowed = peak(controller.target.task_vector)
    controller.set_task(task)
    free = peak(controller.target.task_vector)
    assert slowed["vx"] == pytest.approx(0.4, abs=0.02)
    assert free["vx"] > 1.9
    assert slowed["height"] == pytest.approx(free["height"], abs=0.003)


def record(path, states, imu=True):
    types, nothing = STORE.types, np.empty(0)
    names = ["sensor_msgs/msg/JointState", "sensor_msgs/msg/Imu"]
    with Writer(path, version=9) as writer:
        topics = zip(("/dog/joint_states", "/dog/imu"), names, strict=True)
        connections = [writer.add_connection(*topic, typestore=STORE) for topic in topics]
        for row, state in enumerate(states):
            time = round(1e9 * (50 + state.stamp))
            stamp = types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))
            header, zero = types["std_msgs/msg/Header"](stamp, ""), np.zeros(9)
            turn = types["geometry_msgs/msg/Quaternion"](*(-1) ** row * state.orientation)
            vector = types["geometry_msgs/msg/Vector3"](0, 0, 0)
            messages = [
                types[names[0]](header, GO2.joint_names, state.positions, nothing, nothing),
                types[names[1]](header, turn, zero, vector, zero, vector, zero),
            ]
            for connection, message in zip(connections[: 1 + imu], messages, strict=False):
                writer.write(connection, time, STORE.serialize_cdr(message, connection.msgtype))
    return path


@pytest.fixture(scope="module")
def walk():
    """The driver's states of a walk along an arc, and the true means of its features."""
    controller, states, features = Controller(SHIPPED, Settings()), [], []
    simulation = Simulation(GO2, standing=True, rng=np.random.default_rng(0))
    controller.set_task(Velocity(0.7, 0, 0.5, duration=10))
    for _ in range(220):
        states.append(simulation.state())
        features.append(simulation.readings().features[0])
        simulation.command(controller.step(states[-1]))
        simulation.advance(GO2.period)
    return states[100:], np.mean(features[100:], 0)


def test_a_recordings_features_are_those_of_the_simulation(tmp_path, walk):
    errors = np.abs(read_features(record(tmp_path / "walk", walk[0]), GO2).mean(0) - walk[1])
    assert errors[:3].max() < 0.1  # m/s and rad/s
    assert errors[3:].max() < 0.02  # the feet sink over 1 cm into a soft floor, unseen
    with pytest.raises(InputError, match="one imu topic"):
        read_features(record(tmp_path / "joints", walk[0], imu=False), GO2)
    with pytest.raises(InputError, match="less than 1 s"):
        read_features(record(tmp_path / "short", walk[0][:2]), GO2)


@pytest.mark.parametrize(("mix", "least", "most"), [(False, 0.6, 0.9), (True, 3.2, 3.4)])
def test_rewards_are_inferred_as_far_as_the_recording_reaches(tmp_path, walk, mix, least, most):
    values = yaml.safe_load(shipped_recipe("mujoco").read_text())
    (recipe := tmp_path / "recipe.yaml").write_text(yaml.safe_dump(values | {"robots": 8}))
    options = {"data": record(tmp_path / "walk", walk[0]), "recipe": recipe, "mix": mix}
    pretrain(Job(robot="go2", out=tmp_path / "model", updates=1, **options))
    encoder = task_encoder(Model.load(tmp_path / "model"))
    task = encoder.encode(Formula("vx"))
    assert least < encoder.peak(task.task_vector)["vx"] <= most
    assert ("recordings" in task.note) != mix
    assert task.explained_variance > 0.8


def test_the_feet_of_a_standing_robot_do_not_creep():
    assert load_suite(SHIPPED, "policy").outcome("stand", 0)["foot_motion_m"] < 0.004


def test_only_the_robot_that_has_specialists_has_a_score():
    formulas = load_suite(SHIPPED, "policy").formulas
    specialists = stored_returns(GO2, formulas.values())
    standing = np.full(len(formulas), 0.2)
    columns = {"standing": standing, "other_z": standing, "reward": (specialists + standing) / 2}
    figures = reward_figures(SHIPPED.robot, formulas, columns)
    assert (figures["score"], figures["score_other_z"]) == pytest.approx((0.5, 0))
    heavier = type(GO2)(GO2.description, GO2.mjcf.replace('mass="6.921"', 'mass="9"'))
    assert reward_figures(heavier, formulas, columns)["score"] is None
