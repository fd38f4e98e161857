"""The simulated driver of the kind `mujoco`, and the actor as a policy."""

import numpy as np
import pytest
from legged import GO2, LEVER, NETWORKS, encoder
from scipy.spatial.transform import Rotation

from zs_robot import Formula
from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.driver import DAMPING, Command
from zs_robot.kinds.mujoco.inference import RewardInference
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer
from zs_robot.kinds.mujoco.policy import ActorPolicy, Senses
from zs_robot.kinds.mujoco.sim import Simulation


@pytest.mark.parametrize("second", [False, True])
def test_it_starts_lying_still_on_the_floor(second):
    sim = Simulation(GO2, second=second)
    before = sim.odometry().position
    sim.advance(0.5)
    assert 0.05 < sim.features()["height"] < 0.11
    assert sim.odometry().position == pytest.approx(before, abs=0.01)
    assert (sim.model.opt.timestep == 0.002) == second


def test_the_last_command_stands_and_damping_lets_it_sink():
    sim = Simulation(GO2, standing=True)
    sim.advance(1)
    assert sim.features()["height"] > 0.23
    sim.command(DAMPING)
    sim.advance(2)
    assert sim.features()["height"] < 0.13


def test_effort_adds_to_the_servo_within_the_torque_limit():
    sim = Simulation(LEVER)
    before = sim.state().positions
    sim.command(Command(LEVER.home, np.array([4.0])))
    sim.advance(2)
    assert sim.state().positions - before == pytest.approx(4 / 20, abs=0.005)
    sim.command(Command(LEVER.home, np.array([400.0])))
    sim.advance(0.01)
    assert sim.data.actuator_force == pytest.approx(10)
    with pytest.raises(InputError, match="finite"):
        sim.command(Command(np.array([np.nan])))


def test_imu_and_odometry_follow_the_ros_conventions():
    sim = Simulation(GO2, standing=True)
    facing_left = Rotation.from_euler("z", 90, degrees=True).as_quat()
    sim.data.qpos[3:7], sim.data.qvel[:] = facing_left[[3, 0, 1, 2]], 0
    sim.push([0, 0.5])
    assert sim.state().orientation == pytest.approx(facing_left)
    assert sim.odometry().linear == pytest.approx([0.5, 0, 0])
    assert sim.features()["vx"] == pytest.approx(0.5)


def test_randomisation_adds_delay_and_noise_and_leaves_the_robot_alone():
    masses = GO2.model.body_mass.copy()
    sim = Simulation(GO2, standing=True, rng=np.random.default_rng(0))
    assert (GO2.model.body_mass == masses).all()
    assert (sim.model.body_mass != masses).any()
    assert 0 < sim.delay <= 0.02
    assert (sim.state().gyro != sim.state().gyro).all()
    sim.delay = 0.015
    sim.command(Command(GO2.rest))
    sim.advance(0.015)
    assert sim.data.ctrl == pytest.approx(GO2.home)
    sim.advance(0.005)
    assert sim.data.ctrl == pytest.approx(GO2.rest)


def test_the_policy_acts_as_in_training_and_keeps_its_history_across_tasks():
    networks, rng = NETWORKS["go2"], np.random.default_rng(0)
    policy, observer = ActorPolicy(GO2, networks), Observer(GO2, 1)
    walking = encoder().velocity_vector([1.0, 0.0, 0.0])
    coupled = encoder().encode(Formula("-abs(vx - 4 * pitch) + pitch")).task_vector
    assert coupled[-30:].any()
    for tick, task_vector in enumerate([walking] * 12 + [encoder().neutral] * 3 + [coupled] * 2):
        if tick == 13:
            policy.reset()
            observer.reset()
        senses = Senses(*(rng.normal(size=size) for size in (12, 12, 3, 3)))
        peaks, task = networks.backward.describe(task_vector[None])
        observer.set_peaks(peaks)
        observation = observer(*(part[None] for part in senses), GO2.rest[None])
        actions = networks.actor(np.hstack([observation, task]))[0][0]
        assert policy(senses, GO2.rest, task_vector) == pytest.approx(
            GO2.home + ACTION_SCALE * actions, abs=1e-6
        )


def test_a_velocitys_traced_vector_and_its_quick_reading_are_the_general_ones():
    backward, rng = NETWORKS["go2"].backward, np.random.default_rng(0)
    inference = RewardInference(backward)
    for velocities in rng.uniform(-4, 4, (20, 3)).tolist():
        vector = encoder().velocity_vector(velocities)
        goal = inference.goal(dict(zip(("vx", "vy", "wz"), velocities, strict=True)))
        assert vector == pytest.approx(goal, abs=1e-5)
        general = backward.describe(vector[None])
        for quick, part in zip(backward.describe_one(vector), general, strict=True):
            assert quick == pytest.approx(part[0], abs=1e-5)
