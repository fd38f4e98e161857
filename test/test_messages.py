import numpy as np
import pytest
from builtin_interfaces.msg import Duration, Time
from dds import marker
from hypothesis import given
from hypothesis import strategies as st
from sensor_msgs.msg import JointState, PointCloud2, PointField
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot import InputError
from zs_robot.ros.messages.frames import UNMOVED, Frames, Placement
from zs_robot.ros.messages.markers import ObstacleStore
from zs_robot.ros.messages.states import ClockMonitor, JointTracker
from zs_robot.ros.messages.task_messages import FIELDS, read_cloud, samples_from_cloud
from zs_robot.ros.outgoing import cloud_message
from zs_robot.tasks.types import RewardSamples

TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")


@given(
    order=st.permutations(FIELDS),
    types=st.lists(st.sampled_from(TYPES), min_size=4, max_size=4),
    big=st.booleans(),
    pads=st.tuples(st.integers(0, 5), st.integers(0, 9)),
    height=st.sampled_from([1, 2, 3]),
)
def test_clouds_of_any_legal_layout_are_read(order, types, big, pads, height):
    table = np.arange(24).reshape(6, 4)
    columns = [(name, "<>"[big] + kind) for name, kind in zip(order, types, strict=True)]
    points = np.zeros(6, [("pad", "u1", pads[0]), *columns])
    for name, values in zip(FIELDS, table.T, strict=True):
        points[name] = values
    rows = [row.tobytes() + bytes(pads[1]) for row in points.reshape(height, -1)]
    fields = [
        PointField(name=name, offset=points.dtype.fields[name][1], datatype=1 + TYPES.index(kind))
        for name, kind in zip(order, types, strict=True)
    ]
    shape = {"height": height, "width": 6 // height, "point_step": points.itemsize}
    cloud = PointCloud2(
        fields=fields, is_bigendian=big, row_step=len(rows[0]), data=b"".join(rows), **shape
    )
    assert (read_cloud(cloud) == table).all()
    cloud.data = cloud.data[: -1 - pads[1]]
    with pytest.raises(InputError, match="shorter"):
        read_cloud(cloud)


def test_a_clouds_fields_are_any_of_the_robots_features():
    def read(features, placement=UNMOVED, **columns):
        cloud = cloud_message(RewardSamples(columns, [0, 1]))
        samples = samples_from_cloud(cloud, placement, features)
        return {name: values.tolist() for name, values in samples.features.items()}

    legged, moved = ("vx", "height"), Placement(np.eye(3), np.array([1.0, 2, 0]))
    assert read(legged, moved, vx=[1, 2], z=[0, 0]) == {"vx": [1, 2]}
    assert read(("x", "y"), moved, x=[0, 1], y=[0, 0]) == {"x": [1, 2], "y": [2, 2]}
    assert set(read(("x", "y", "z"), x=[0, 1], y=[0, 0], z=[0, 0], intensity=[5, 5])) == {*"xyz"}
    for features, columns, reason in [
        (legged, {"vx": [1, 2], "hieght": [0, 0]}, "'hieght' is no feature: the robot has vx, h"),
        (legged, {"x": [1, 2], "y": [0, 0]}, "fields name no feature"),
        (("x", "y", "z"), {"x": [1, 2], "y": [0, 0]}, "no field 'z'"),
        (("x", "y", "speed"), {"x": [1, 2]}, "another frame needs the field 'y'"),
    ]:
        with pytest.raises(InputError, match=reason):
            read(features, moved, **columns)


def test_joints_are_gathered_by_name_and_each_goes_stale():
    tracker = JointTracker(["a", "b"], timeout=0.1)
    tracker.update(JointState(name=["gripper", "b"], position=[9.0, 2.0]), now=0.0)
    assert tracker.positions(0.0) is None
    assert tracker.absence().endswith("for a")
    tracker.update(JointState(name=["a"], position=[1.0]), now=0.05)
    tracker.update(JointState(name=["a", "b"], position=[7.0]), now=0.06)
    assert tracker.positions(0.09).tolist() == [1, 2]
    assert tracker.positions(0.11) is None


class Tree:
    """Knows `map`, which was at x = 1 at the time 5, and is now at `x`."""

    x, age = 2.0, 0.0

    def __call__(self, target, source, stamp):
        if (target, source) != ("base_link", "map") or (stamp and stamp.sec != 5):
            raise InputError("not connected")
        return Placement(np.eye(3), np.array([1.0 if stamp else self.x, 0, 0])), self.age


def test_frames_come_from_the_model_or_the_lookup(arm):
    frames = Frames(arm, tree := Tree())

    def x_of(frame, seconds=0):
        return frames.place(Header(frame_id=frame, stamp=Time(sec=seconds))).points([0.5, 0, 0])[0]

    assert [x_of(""), x_of("/base_link"), x_of("base")] == pytest.approx([0.5, 0.5, -0.5])
    assert [x_of("map"), x_of("map", 5), x_of("map", 6)] == [2.5, 1.5, 2.5]
    with pytest.raises(InputError, match="unknown frame 'moon'"):
        x_of("moon")
    tree.age = 3.0
    with pytest.raises(InputError, match="'map' is stale"):
        x_of("map")


def test_markers_follow_ns_id_delete_lifetime_and_their_frame(arm):
    store, frames = ObstacleStore(), Frames(arm, tree := Tree())

    def after(*markers, now=0.0, followed=()):
        store.update(MarkerArray(markers=markers), now)
        return {o.name: o.position[0] for o in store.obstacles(frames, followed, now)}

    first = [marker([1, 0, 0], ns="a"), marker([2, 0, 0], ns="b", lifetime=Duration(sec=1))]
    assert after(*first) == {"a/0": 1, "b/0": 2}
    assert after(marker([3, 0, 0], ns="a"), now=2.0) == {"a/0": 3}
    assert after(Marker(ns="a", action=Marker.DELETE)) == {}
    assert after(marker([0, 0, 0], header=Header(frame_id="map"))) == {"/0": 2}
    tree.x = 4.0
    assert (after(), after(followed=["map"])) == ({"/0": 2}, {"/0": 4})
    with pytest.raises(InputError, match="CUBE, SPHERE or CYLINDER"):
        after(Marker(action=Marker.DELETEALL), Marker(type=Marker.MESH_RESOURCE))
    assert after() == {"/0": 4}
    assert after(Marker(action=Marker.DELETEALL)) == {}


def test_clocks_that_disagree_or_jump_back_are_named():
    watch = ClockMonitor()
    assert not watch.update(Time(), 1000.0)
    assert watch.warning() == ""
    watch.update(Time(sec=3), 1000.0)
    assert "use_sim_time" in watch.warning()
    assert watch.update(Time(sec=1), 1.0)
    assert "jumped back" in watch.warning()


def test_features_that_depend_on_the_frame_are_transformed_or_refused():
    def read(placement, features, **columns):
        samples = RewardSamples({name: [value, 0] for name, value in columns.items()}, [1, 0])
        found = samples_from_cloud(cloud_message(samples), placement, features).features
        return {name: round(values[0], 6) for name, values in found.items()}

    left = Placement(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1.0]]), np.array([5.0, 0, 0]))
    base, arm = ("x", "y", "yaw", "vx"), (*"xyz", "axis_x", "axis_y", "axis_z", "tilt")
    turned = read(left, base, x=1, y=0, yaw=np.pi / 2 + 1, vx=0.2, intensity=9)
    assert turned == {"x": 5, "y": 1, "yaw": round(1 - np.pi, 6), "vx": 0.2}
    assert [*read(left, arm, axis_x=1, axis_y=0, axis_z=0).values()] == [0, 1, 0]
    assert read(left, arm, x=1, y=0, z=2, intensity=9) == {"x": 5, "y": 1, "z": 2}
    for placement, columns, cause in [
        (left, {"axis_x": 1}, "axis_y"),
        (left, {"z": 1, "tlit": 1}, "'tlit' is no feature"),
        (Placement(np.diag([1.0, -1, -1]), np.zeros(3)), {"tilt": 1}, "z axis is up"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(placement, arm, **columns)
