import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from zs_robot import InputError
from zs_robot.fb.job import Job
from zs_robot.fb.model_folder import Model
from zs_robot.fb.pretrain import pretrain
from zs_robot.kinds.arm.bags import read_bag

STORE = get_typestore(Stores.LATEST)
SPEEDS = np.array([0.1, -0.02, 0.03, 0.04, 0.05, 0.06])


def record(path, arm, times, motion, plugin=StoragePlugin.MCAP, lead=None, prefix=""):
    """Joints are written in reverse order. Commands, if any, are `lead` seconds ahead of them."""
    types, names = STORE.types, [prefix + name for name in arm.description.joints[::-1]]
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
    layout, nothing = types["std_msgs/msg/MultiArrayLayout"]([], 0), np.empty(0)
    state, command = "sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray"
    with Writer(path, version=9, storage_plugin=plugin) as writer:
        states = writer.add_connection("/joint_states", state, typestore=STORE)
        topic = "/forward_position_controller/commands"
        commands = writer.add_connection(topic, command, typestore=STORE)
        for time in times:
            message = types[state](header, names, motion(time)[::-1].copy(), nothing, nothing)
            writer.write(states, round(1e9 * time), STORE.serialize_cdr(message, state))
            if lead:
                message = types[command](layout, motion(time + lead))
                writer.write(commands, round(1e9 * time), STORE.serialize_cdr(message, command))
    return path


@pytest.mark.parametrize("plugin", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
@pytest.mark.parametrize("lead", [None, 0.05])
def test_recordings_become_transitions_and_gaps_are_left_out(tmp_path, arm, home, plugin, lead):
    times = 100 + np.concatenate([np.arange(0, 2, 0.013), np.arange(5, 7, 0.02)])
    bag = record(
        tmp_path / "b", arm, times, lambda t: home + SPEEDS * (t - 100), plugin, lead, "a_"
    )
    data = read_bag(bag, arm, period=0.2)
    starts = (data.joints[:, 0] - home[0]) / SPEEDS[0]
    assert 170 < len(data) < 185
    assert not ((starts > 1.81) & (starts < 4.99)).any()
    assert np.allclose(data.next_joints - data.joints, 0.2 * SPEEDS, atol=1e-5)
    assert np.allclose(data.velocities, SPEEDS * (1 + (lead or 0) / 0.2), atol=1e-4)


def test_useless_recordings_are_refused_by_name(tmp_path, arm, home):
    with pytest.raises(InputError, match=r"still holds no 0\.2 s of unbroken motion"):
        read_bag(record(tmp_path / "still", arm, np.arange(0, 2, 0.01), lambda _: home), arm, 0.2)
    (tmp_path / "junk.mcap").write_text("not a bag")
    with pytest.raises(InputError, match=r"junk\.mcap cannot be read"):
        read_bag(tmp_path / "junk.mcap", arm, 0.2)


@pytest.mark.slow
def test_a_narrow_recording_must_be_mixed_and_a_wide_one_trains_alone(tmp_path, arm, home):
    narrow = record(tmp_path / "narrow", arm, np.arange(0, 5, 0.02), lambda t: home + SPEEDS * t)
    with pytest.raises(InputError, match="pass mix"):
        pretrain(Job(out=tmp_path / "m", data=narrow))
    news = []
    pretrain(
        Job(out=tmp_path / "m", data=narrow, mix=True, minutes=0.03), lambda p: news.append(p.news)
    )
    assert "of the workspace" in news[0]

    def wander(time):
        return home + [3, 0.5, 0.9, 1, 1, 1] * np.sin(
            np.array([0.2, 1.1, 0.73, 0.9, 0.5, 1]) * time
        )

    wide = record(tmp_path / "wide", arm, np.arange(0, 200, 0.05), wander)
    manifest = pretrain(Job(out=tmp_path / "alone", data=wide, minutes=0.05))
    assert 9000 < manifest.training["transitions"] < 10000
    assert Model.load(tmp_path / "alone").arm.mjcf == arm.mjcf
