"""zs_unitree's decisions and wire format, against a stand-in for the robot."""

import sys

import numpy as np
import pytest
from go2_stand_in import LowCmd, StandIn, bitwise_crc, slot_of
from legged import MODELS, POSES
from scipy.spatial.transform import Rotation

from zs_robot import Controller
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.driver import State
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.statics import Statics
from zs_robot.kinds.mujoco.unitree import node
from zs_robot.kinds.mujoco.unitree.bridge import LISTENING_TIME, Bridge
from zs_robot.kinds.mujoco.unitree.parameters import UnitreeParameters
from zs_robot.kinds.mujoco.unitree.wire import MOTORS, read_lowstate, write_lowcmd
from zs_robot.resources import find_robot
from zs_robot.schema import validate

GO2 = MujocoRobot.load(find_robot("go2"))
NAMES, HOME = GO2.joint_names, GO2.home


class RuntimeSession:
    """A bridge between a scripted runtime and the stand-in, on a simulated clock."""

    def __init__(self, listen=LISTENING_TIME + 0.1):
        self.bridge, self.robot, self.now = Bridge(GO2, UnitreeParameters()), StandIn(GO2), 0.0
        self.run(listen)

    def run(self, seconds, positions=None, efforts=(), names=NAMES, states=True):
        for _ in range(round(seconds / GO2.period)):
            self.now += GO2.period
            if states:
                self.bridge.on_state(read_lowstate(self.robot.lowstate()), self.now)
            if positions is not None:
                self.bridge.on_command(names, positions, efforts, self.now)
            if (command := self.bridge.tick(self.now)) is not None:
                write_lowcmd(command, message := LowCmd())
                self.robot.receive(message)

    def send(self, *fields, **options):
        self.run(GO2.period, *fields, **options)

    @property
    def motors(self):
        """What the robot's twelve motors do."""
        if self.robot.command is None:
            return "untouched"
        motors = self.robot.command.motor_cmd[:12]
        if all((motor.kp, motor.kd, motor.tau) == (0, 3, 0) for motor in motors):
            return "damping"
        assert all((motor.kp, motor.kd) == (25, 0.5) for motor in motors)
        return "servoing"

    @property
    def status(self):
        return self.bridge.status(self.now)

    @property
    def finished(self):
        return self.bridge.finished(self.now)


@pytest.fixture
def session():
    """A robot that stands under the bridge's control."""
    made = RuntimeSession()
    made.run(0.1, HOME)
    assert (made.motors, made.status) == ("servoing", "active")
    return made


def changed(values, joint, value):
    return np.where(np.array(NAMES) == joint, value, values)


def test_the_reference_crc_gives_the_published_residue():
    """The value that an STM32's CRC unit, which has this algorithm, gives for 0x12345678."""
    assert bitwise_crc([0x12345678]) == 0xDF8A8A2B


def test_commands_reach_their_motors_by_name_with_a_valid_crc(session):
    rng = np.random.default_rng(0)
    for _ in range(10):
        targets, efforts = HOME + rng.uniform(-0.2, 0.2, 12), rng.uniform(-5, 5, 12)
        order = rng.permutation(12)
        session.send(targets[order], efforts[order], [NAMES[index] for index in order])
        assert [session.robot.motor(name).q for name in NAMES] == pytest.approx(targets)
        assert [session.robot.motor(name).tau for name in NAMES] == pytest.approx(efforts)
    session.send(())
    assert (session.motors, session.status) == ("damping", "ready")


def test_the_stand_in_refuses_a_wrong_crc(session):
    tampered = LowCmd.from_buffer_copy(session.robot.command)
    tampered.motor_cmd[4].q += 0.01
    with pytest.raises(AssertionError):
        session.robot.receive(tampered)


def test_states_keep_their_names_and_the_quaternion_its_meaning():
    robot, rng = StandIn(GO2), np.random.default_rng(0)
    data = robot.data
    data.qpos[7:], data.qvel = rng.normal(size=12), rng.normal(size=18)
    data.qpos[3:7] = np.cos(0.15), 0, np.sin(0.15), 0  # nose down by 0.3 rad
    state = read_lowstate(robot.lowstate())
    assert state.positions == pytest.approx([data.joint(name).qpos[0] for name in MOTORS])
    assert state.velocities == pytest.approx([data.joint(name).qvel[0] for name in MOTORS])
    assert Rotation.from_quat(state.orientation).as_euler("xyz") == pytest.approx([0, 0.3, 0])
    assert state.angular_velocity == pytest.approx(data.qvel[3:6])
    assert state.linear_acceleration == pytest.approx([0, 0, 9.81])


def test_nothing_is_sent_before_the_first_command_or_while_listening():
    session = RuntimeSession(listen=0)
    session.run(3, HOME, states=False)
    assert "no valid lowstate" in session.status
    session.run(LISTENING_TIME - 0.1, HOME)
    assert not session.bridge.shares_state(session.now)
    session.run(1)
    assert session.bridge.shares_state(session.now)
    session.bridge.shut_down()
    session.send()
    assert (session.motors, session.finished) == ("untouched", True)


def test_it_damps_when_the_runtime_dies_and_serves_a_new_one(session):
    session.run(0.18)
    assert session.motors == "servoing"
    session.run(0.04)
    assert session.motors == "damping"
    assert "joint_commands has been silent" in session.status
    session.run(3)
    assert session.bridge.shares_state(session.now)
    session.send(HOME)
    assert (session.motors, session.status) == ("servoing", "active")


def test_a_runtime_that_stalled_must_damp_before_it_carries_on(session):
    session.now += 0.3  # the command arrives before the bridge's next tick
    session.run(3, HOME)
    assert session.motors == "damping"
    assert not session.bridge.shares_state(session.now)
    session.send(())
    assert session.bridge.shares_state(session.now)
    session.send(HOME)
    assert session.motors == "servoing"


def test_it_damps_without_lowstate_and_does_not_start_again_blind(session):
    session.run(0.12, HOME, states=False)
    assert (session.motors, session.status) == (
        "damping",
        "damping: lowstate has been silent for over 0.1 s",
    )
    session.send((), states=False)
    session.send(HOME, states=False)
    assert session.motors == "damping"
    assert "lowstate is silent" in session.status


@pytest.mark.parametrize(("rows", "value"), [(9, np.nan), (slice(3, 7), 0)])
def test_it_damps_on_a_broken_state(session, rows, value):
    session.robot.data.qpos[rows] = value
    session.send(HOME)
    assert session.motors == "damping"
    assert "lowstate has a value" in session.status


@pytest.mark.parametrize(
    ("positions", "efforts", "names", "cause"),
    [
        (
            changed(HOME, "RL_calf_joint", np.nan),
            (),
            NAMES,
            "RL_calf_joint has a value that is not",
        ),
        (HOME, changed(0, "FL_hip_joint", np.inf), NAMES, "FL_hip_joint has a value that is not"),
        (HOME, changed(0, "FL_hip_joint", -24), NAMES, "FL_hip_joint has an effort over"),
        (changed(HOME, "FR_calf_joint", -0.8), (), NAMES, "FR_calf_joint has a target outside"),
        (changed(HOME, "RR_thigh_joint", 2.1), (), NAMES, "RR_thigh_joint has a target that jumps"),
        (HOME[1:], (), NAMES[1:], "lacks FL_hip_joint"),
        (HOME, (), [], "lacks FR_hip_joint"),
        ([*HOME, 0], (), [*NAMES, "FL_hip_joint"], "twice"),
        (HOME[1:], (), NAMES, "a position for each name"),
        (HOME, [1.0], NAMES, "an effort for each or none"),
    ],
)
def test_a_bad_command_damps_and_latches(session, positions, efforts, names, cause):
    session.send(positions, efforts, names)
    assert session.motors == "damping"
    session.run(0.1, HOME)
    assert session.motors == "damping"
    assert cause in session.status


def test_the_fastest_targets_of_the_runtime_pass_even_when_they_arrive_together(session):
    targets = HOME
    for goal in [np.inf] * 8 + [-np.inf] * 12:
        targets = GO2.limit_targets(np.full(12, goal), targets)
        session.bridge.on_command(NAMES, targets, (), session.now)
    assert session.status == "active"


def test_first_targets_must_be_near_the_joints():
    session = RuntimeSession()
    session.robot.data.qpos[GO2.qpos_rows] = changed(
        GO2.rest, "FL_calf_joint", -2.8
    )  # past its range
    session.send(HOME)
    assert session.motors == "damping"
    assert "first target" in session.status
    session.send(())
    session.send(GO2.rest)
    assert session.motors == "servoing"


def test_shutdown_lets_the_runtime_lie_down_and_only_then_damps(session):
    session.bridge.shut_down()
    for targets in np.linspace(HOME, GO2.rest, 50):
        session.run(0.08, targets)
        assert (session.motors, session.finished) == ("servoing", False)
        assert "shutting down" in session.bridge.estop
    session.send(())
    assert not session.finished
    session.run(0.3, HOME)
    assert (session.motors, session.finished) == ("damping", True)


class StandStill:
    """A policy that keeps the standing pose."""

    def reset(self):
        self.targets = Statics(GO2).holding_targets(HOME)

    def __call__(self, *_):
        return self.targets


def test_the_safety_filter_stands_the_robot_up_and_at_shutdown_lays_it_down_gently():
    session = RuntimeSession()
    controller = Controller(MODELS["go2"], Settings(), lambda _: StandStill())
    controller.set_task(POSES["go2"])
    data, rows = session.robot.data, [MOTORS.index(name) for name in NAMES]
    data.qpos[2], data.qpos[GO2.qpos_rows] = 0.12, GO2.rest
    session.robot.simulate(0.5)  # without torque its legs sprawl
    heights, climbs = [], []
    while not session.finished:
        session.robot.simulate(GO2.period)
        heights.append(data.qpos[2])
        climbs.append(data.qvel[2])
        if len(heights) == 200:
            session.bridge.shut_down()
        if session.bridge.estop:
            controller.estop(True)
        read = read_lowstate(session.robot.lowstate())
        joints = read.positions[rows], read.velocities[rows]
        state = State(session.now, *joints, read.orientation, read.angular_velocity)
        if (command := controller.step(state)) is None:
            session.send()
        else:
            session.send(() if command.positions is None else command.positions)
        assert not session.bridge.fault
        assert session.motors != "damping" or heights[-1] < 0.13
    assert heights[199] > 0.28
    assert min(climbs) > -0.4  # m/s; damped at once, it sinks at over 0.5
    assert (session.motors, controller.status.message) == ("damping", "stopped")


@pytest.mark.parametrize(("positions", "seconds"), [(HOME, 8.3), (None, 0.5)])
def test_shutdown_damps_if_the_runtime_ignores_it_or_is_dead(session, positions, seconds):
    session.bridge.shut_down()
    session.run(seconds, positions)
    assert (session.motors, session.finished) == ("damping", True)


def test_a_hot_motor_asks_to_lie_down_and_rests_until_it_is_cool(session):
    def heat(degrees):
        session.robot.temperatures[slot_of("RL_thigh_joint")] = degrees

    heat(74)
    session.run(0.1, HOME)
    assert not session.bridge.estop
    heat(75)
    session.run(4, HOME)
    assert session.motors == "servoing"
    assert "RL_thigh_joint is at 75 °C" in session.bridge.estop
    heat(70)
    session.run(4.1, HOME)
    assert session.motors == "damping"
    assert "did not lie down" in session.status
    for degrees, motors in [(66, "damping"), (65, "servoing")]:
        heat(degrees)
        session.send(())
        session.send(HOME)
        assert session.motors == motors
    heat(85)
    session.send(HOME)
    assert session.motors == "damping"
    assert "RL_thigh_joint is at 85 °C" in session.status


def test_another_controller_at_the_start_ends_it_with_nothing_sent():
    session = RuntimeSession(listen=1)
    session.bridge.on_conflict("sport mode is on", session.now)
    assert session.finished
    session.run(2, HOME)
    assert (session.motors, session.status) == ("untouched", "ending: sport mode is on")


def test_another_controller_later_ends_it_damped(session):
    session.bridge.on_conflict("sport mode is on", session.now)
    session.run(0.3, HOME)
    assert (session.motors, session.finished) == ("damping", True)


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="below damp_temperature"):
        validate(UnitreeParameters, {"stop_temperature": 90}, "parameters")
    joints = dict(list(GO2.description.joints.items())[:-1])
    lame = MujocoRobot(GO2.description.model_copy(update={"joints": joints}), GO2.mjcf)
    with pytest.raises(InputError, match="differ in RR_calf_joint"):
        Bridge(lame, UnitreeParameters())


def test_missing_messages_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "unitree_go", None)
    with pytest.raises(InputError, match="source unitree_ros2"):
        node.main([])
