import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from zs_robot import InputError
from zs_robot.imitation.demonstrations import read_tracks
from zs_robot.kinds.diff_drive.bags import odometry
from zs_robot.reaching.learning.collection import data_source
from zs_robot.robots.recordings import tabulated
from zs_robot.robots.robot import load_robot

STORE = get_typestore(Stores.LATEST)
TIMES = np.arange(250) / 50
SPEEDS = np.array([0.1, -0.02, 0.03, 0.04, 0.05, 0.06])
COMMANDS = "/forward_position_controller/commands"
BASE = load_robot("turtlebot3")


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(stamp):
    time = make("builtin_interfaces/Time", *divmod(round(1e9 * stamp), 10**9))
    return make("std_msgs/Header", time, "")


def state(arm, stamp, joints):
    names, nothing = list(arm.description.joints), np.empty(0)
    return make("sensor_msgs/JointState", header(stamp), names, joints, nothing, nothing)


def command(joints):
    return make("std_msgs/Float64MultiArray", make("std_msgs/MultiArrayLayout", [], 0), joints)


def twist(speed, stamp=None):
    vectors = (make("geometry_msgs/Vector3", x, 0, 0) for x in (speed, 0))
    plain = make("geometry_msgs/Twist", *vectors)
    return plain if stamp is None else make("geometry_msgs/TwistStamped", header(stamp), plain)


def odom(stamp, x):
    place, turn = make("geometry_msgs/Point", x, 0, 0), make("geometry_msgs/Quaternion", 0, 0, 0, 1)
    pose = make("geometry_msgs/Pose", place, turn)
    return make(
        "nav_msgs/Odometry",
        header(stamp),
        "",
        make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        make("geometry_msgs/TwistWithCovariance", twist(0), np.zeros(36)),
    )


def recorded(path, robot, *rest):
    return data_source(robot).read_bag(path, robot, *rest)


def write(path, topics):
    """`topics` maps each name to its arrival times and messages."""
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        rows = []
        for topic, messages in topics.items():
            connection = writer.add_connection(topic, messages[0][1].__msgtype__, typestore=STORE)
            rows += [(time, connection, message) for time, message in messages]
        for time, connection, message in sorted(rows, key=lambda row: row[0]):
            raw = STORE.serialize_cdr(message, connection.msgtype)
            writer.write(connection, round(1e9 * (200 + time)), raw)
    return path


def drive(speed=0.1):
    return [(t, odom(9 + t, speed * t)) for t in TIMES]


@pytest.mark.parametrize(
    ("states_arrive", "commands_arrive", "stamp"),
    [
        pytest.param(lambda t: 2 * t, lambda t: 2 * t, lambda t: t, id="half speed"),
        pytest.param(lambda t: t / 3, lambda t: t / 3, lambda t: 7 + t, id="fast"),
        pytest.param(
            lambda t: np.ceil(t / 0.16 - 1e-9) * 0.16, float, lambda t: 1.7e9 + t, id="bursts"
        ),
        pytest.param(float, float, lambda t: 0, id="no stamps"),
        pytest.param(float, float, lambda t: 5, id="one stamp"),
    ],
)
def test_an_arm_is_timed_by_its_stamps(tmp_path, arm, home, states_arrive, commands_arrive, stamp):
    states = [(states_arrive(t), state(arm, stamp(t), home + SPEEDS * t)) for t in TIMES]
    commands = [(commands_arrive(t), command(home + SPEEDS * (t + 0.05))) for t in TIMES]
    data = recorded(write(tmp_path / "b", {"/joint_states": states, COMMANDS: commands}), arm, 0.2)
    assert 237 <= len(data) <= 240
    assert np.allclose(data.next_joints - data.joints, 0.2 * SPEEDS, atol=1e-5)
    assert np.allclose(data.velocities[:-1], 1.25 * SPEEDS, atol=2e-3)


def test_a_clock_that_is_set_back_starts_a_new_stretch(tmp_path, arm, home):
    runs = [(t + 5 * run, 1 + t, home + SPEEDS * t + run / 20) for run in (0, 1) for t in TIMES]
    topics = {
        "/joint_states": [(time, state(arm, stamp, joints)) for time, stamp, joints in runs],
        COMMANDS: [(time, command(joints + 0.05 * SPEEDS)) for time, _, joints in runs],
    }
    data = recorded(write(tmp_path / "b", topics), arm, 0.2)
    assert 476 <= len(data) <= 480
    assert np.allclose(data.next_joints - data.joints, 0.2 * SPEEDS, atol=1e-5)
    assert np.allclose(np.median(data.velocities, 0), 1.25 * SPEEDS, atol=1e-4)


@pytest.mark.parametrize("stamp", [lambda t: None, lambda t: 9 + t, lambda t: 1.7e9 + 2 * t])
def test_a_base_is_timed_by_its_stamps_whichever_clock_its_commands_have(tmp_path, stamp):
    topics = {
        "/odom": [(2 * t, odom(9 + t, 0.1 * t)) for t in TIMES],
        "/cmd_vel": [(2 * t, twist(0.12 if t < 2.5 else 0.08, stamp(t))) for t in TIMES],
        "/zs_watchdog/cmd_vel": [(2 * t, twist(0.2, stamp(t))) for t in TIMES],
    }
    bag = write(tmp_path / "b", topics)
    times, poses = tabulated(odometry(bag).series)
    assert np.allclose(poses[:, 0], 0.1 * times)
    speeds = recorded(bag, BASE, 0.25).velocities[:, 0]
    assert np.allclose(np.quantile(speeds, [0, 0.4, 0.6, 1]), [0.08, 0.08, 0.12, 0.12])


def test_topics_can_be_named_and_another_robots_commands_are_not_taken(tmp_path):
    topics = {"/a/odom": drive(0.1), "/b/odom": drive(0.05), "/b/filtered": drive(0.07)}
    topics |= {name: [(t, twist(0.12)) for t in TIMES] for name in ("/b/cmd_vel", "/b/nav/cmd_vel")}
    bag = write(tmp_path / "b", topics)
    with pytest.raises(InputError, match="one of /a/odom, /b/odom as --state-topic"):
        recorded(bag, BASE, 0.25)
    with pytest.raises(InputError, match="one of /b/cmd_vel, /b/nav/cmd_vel as --command-topic"):
        recorded(bag, BASE, 0.25, "/b/odom")
    with pytest.raises(InputError, match=r"no topic /c/odom .* /a/odom, /b/filtered, /b/odom"):
        recorded(bag, BASE, 0.25, "/c/odom")
    assert np.allclose(recorded(bag, BASE, 0.25, "a/odom").velocities, [0.1, 0])
    assert np.allclose(recorded(bag, BASE, 0.25, "/b/odom", "/b/cmd_vel").velocities, [0.12, 0])
    track = read_tracks("ada", [bag], BASE, 0.25, "/b/filtered")[0]
    assert track[-1, 0] == pytest.approx(0.35, abs=0.04)


def test_positions_in_degrees_are_refused(tmp_path, arm, home):
    states = [(t, state(arm, 1 + t, np.degrees(home) + SPEEDS * t)) for t in TIMES]
    with pytest.raises(InputError, match="must be radians"):
        recorded(write(tmp_path / "b", {"/joint_states": states}), arm, 0.2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:300],
        lambda text: text.replace("RIHS01_", "RIHS01_0"),
        None,
    ],
)
def test_damaged_metadata_names_the_file_that_can_be_read(tmp_path, damage):
    bag = write(tmp_path / "b", {"/odom": drive()})
    metadata = bag / "metadata.yaml"
    metadata.write_text(damage(metadata.read_text())) if damage else metadata.unlink()
    with pytest.raises(InputError, match=r"give \S*b\.mcap in place of the folder"):
        read_tracks("ada", [tmp_path], BASE, 0.25)
    assert np.allclose(recorded(bag / "b.mcap", BASE, 0.25).velocities, [0.1, 0])
