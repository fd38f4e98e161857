import math
from types import SimpleNamespace as Message

import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from zs_robot import CostMap, InputError, MobileSimulation, Scan
from zs_robot.control.settings import Settings
from zs_robot.kinds.diff_drive.mapping import LocalObstacleMap
from zs_robot.kinds.diff_drive.safety import MobileSafety
from zs_robot.kinds.diff_drive.tasks.reward_map import RewardMap
from zs_robot.kinds.diff_drive.training import coverage, read_bag
from zs_robot.robots.poses import seen_from
from zs_robot.robots.robot import load_robot
from zs_robot.ros.messages.states import OdometryTracker

BASE = load_robot("turtlebot3")
MOUNT = BASE.mounted_frames["base_scan"]
ANGLES = np.radians(np.arange(360))


def scan(ahead, elsewhere=np.inf, angles=ANGLES):
    return Scan(angles, np.where(np.cos(angles) > 0.98, ahead, elsewhere), 0.12, 3.5)


def top_speed(*scans, direction=1, pause=0.2, mount=MOUNT):
    obstacle_map = LocalObstacleMap(BASE)
    for number, one in enumerate(scans):
        obstacle_map.add_scan(one, np.zeros(3), mount, pause * number)
    safety = MobileSafety(RewardMap(obstacle_map), Settings(rate=20))
    return [abs(safety.move(np.zeros(3), np.array([direction, 0.0]))[0]) for _ in range(10)][-1]


@pytest.mark.parametrize("nothing", [np.inf, 0.0, 3.6])
def test_ranges_that_are_no_obstacle_do_not_stop_the_base(nothing):
    assert top_speed(scan(nothing, elsewhere=2.0)) == pytest.approx(0.22)


@pytest.mark.parametrize("unread", [np.nan, -1.0, 0.01])
def test_the_base_does_not_drive_into_a_sector_with_no_reading(unread):
    assert top_speed(scan(unread)) == 0
    assert top_speed(scan(unread), direction=-1) == pytest.approx(0.08)
    aside = np.where(np.abs(ANGLES - 0.5) < 0.2, unread, 2.0)
    assert top_speed(Scan(ANGLES, aside, 0.12, 3.5, open_space=True)) == 0
    scattered = np.where(np.arange(360) % 7 < 2, unread, 2.0)
    assert top_speed(Scan(ANGLES, scattered, 0.12, 3.5)) == pytest.approx(0.22)


def test_in_declared_open_space_nan_is_too_far_where_there_has_been_a_return():
    hall = Scan(ANGLES, np.where(np.cos(ANGLES) > 0, np.nan, 2.0), 0.12, 3.5, open_space=True)
    assert top_speed(hall) == 0
    assert top_speed(scan(2.0, 2.0), hall) == pytest.approx(0.22)


def test_what_is_too_near_to_measure_stops_the_base():
    assert top_speed(scan(-np.inf)) == 0
    assert top_speed(scan(-np.inf), direction=-1) == pytest.approx(0.08)
    assert top_speed(scan(0.16), *[scan(0.0)] * 50) == 0
    claims_none = Scan(ANGLES, np.where(np.cos(ANGLES) > 0.98, 0, 2), min_range=0, max_range=100)
    assert top_speed(scan(0.16), *[claims_none] * 50) == 0


@pytest.mark.parametrize(
    ("later", "scans", "left"),
    [
        (scan(2.0), 1, True),
        (scan(2.0), 2, False),
        (scan(0.0), 10, True),
        (scan(0.0), 20, False),
        (scan(np.nan), 50, True),
        (scan(0.0, 0.0), 50, True),
    ],
)
def test_what_it_takes_to_erase_a_door_that_has_gone(later, scans, left):
    assert (top_speed(scan(0.175), *[later] * scans) == 0) == left


def test_neither_a_dead_lidar_nor_a_pause_lets_one_scan_erase_anything():
    assert top_speed(scan(0.175), *[scan(0.0, 0.0)] * 50, scan(0.0)) == 0
    assert top_speed(scan(0.175), scan(0.0), pause=60) == 0


def test_the_lidars_mount_and_field_of_view_count():
    backwards = np.diag([-1.0, -1, 1]), np.zeros(3)
    assert top_speed(scan(0.14), mount=backwards) == pytest.approx(0.22)
    assert top_speed(scan(0.14), mount=backwards, direction=-1) == 0
    assert top_speed(scan(np.inf, angles=np.linspace(-2, 2, 200)), direction=-1) == 0


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: scan(np.nan, np.nan), "blind"),
        (lambda: Scan([], []), "from 2 to"),
        (lambda: Scan([0, 0], [1, 1]), "all the same"),
        (lambda: Scan([0, 1], [1, 1], 0, 0), "are empty"),
        (lambda: CostMap([[101]], 0.1), "from 0 to 100"),
        (lambda: CostMap([[0]], 0), "resolution"),
        (lambda: CostMap([[0]], 0.1, (np.nan, 0, 0)), "not finite"),
    ],
)
def test_bad_scans_and_maps_are_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()


@pytest.mark.parametrize("resolution", [0.02, 0.05, 0.5])
def test_a_map_lies_where_its_origin_says(resolution):
    origin = np.array([100.0, -50.0, 2.0])
    grid = CostMap([[0, -1, 50], [0, 0, 100]], resolution, origin)
    corners = seen_from(origin, grid.walls.data)[:, :2] / resolution
    assert np.allclose([corners.min(0), corners.max(0)], [[2, 1], [3, 2]])
    assert grid.walls.query(grid.walls.data, [2])[0].max() <= 0.0501
    cells = resolution * np.array([1.5 + 0.5j, 2.5 + 0.5j, 2.5 + 1.5j, 3.5 + 1.5j]) * np.exp(2j)
    points = np.column_stack([100 + cells.real, cells.imag - 50, np.zeros(4)])
    assert grid.costs(points).tolist() == [0, 0.5, 1, 0]


def test_a_scan_is_placed_where_the_base_was_at_its_stamp():
    tracker = OdometryTracker(1.0)
    for second, x, heading in ((10, 0.0, 3.0), (11, 1.0, -3.0), (12, 2.0, -2.0)):
        turn = Message(x=0, y=0, z=math.sin(heading / 2), w=math.cos(heading / 2))
        header = Message(stamp=Message(sec=second, nanosec=0), frame_id="odom")
        pose = Message(position=Message(x=x, y=0.0), orientation=turn)
        tracker.update(Message(header=header, pose=Message(pose=pose)), 0.0)
    pose, delay = tracker.pose_at(Message(sec=10, nanosec=500_000_000))
    assert np.allclose([*pose, delay], [0.5, 0, math.pi, 1.5])


def test_the_simulation_truncates_commands_and_never_times_out():
    simulation = MobileSimulation(BASE)
    simulation.command(np.array([0.009, 0.009]))
    simulation.advance(1)
    assert np.abs(simulation.pose).max() < 1e-3
    simulation.command(np.array([0.109, 0.0]))
    simulation.advance(10)
    assert simulation.pose[0] == pytest.approx(0.99, abs=0.015)


@pytest.mark.parametrize("commands", [None, "Twist", "TwistStamped"])
def test_a_recorded_drive_becomes_transitions(tmp_path, commands):
    store = get_typestore(Stores.LATEST)

    def make(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    header = make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), "")
    vectors = (make("geometry_msgs/Vector3", *v) for v in ((0.12, 0, 0), (0, 0, 0.6)))
    twist = make("geometry_msgs/Twist", *vectors)
    command = (
        make("geometry_msgs/TwistStamped", header, twist) if commands == "TwistStamped" else twist
    )
    with Writer(tmp_path / "bag", version=9) as writer:
        odom = writer.add_connection("/odom", "nav_msgs/msg/Odometry", typestore=store)
        cmd_vel = writer.add_connection("/cmd_vel", command.__msgtype__, typestore=store)
        for time in np.arange(1, 21, 0.05):  # round a circle at 0.1 m/s, with a reset half way
            heading, far = 0.5 * time, 900 * (time < 10)
            place = make(
                "geometry_msgs/Point", far + 0.2 * np.sin(heading), -0.2 * np.cos(heading), 0
            )
            half = math.remainder(heading, math.tau) / 2
            pose = make(
                "geometry_msgs/Pose",
                place,
                make("geometry_msgs/Quaternion", 0, 0, np.sin(half), np.cos(half)),
            )
            message = make(
                "nav_msgs/Odometry",
                header,
                "",
                make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
                make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
            )
            for connection, one in [(odom, message)] + [(cmd_vel, command)] * bool(commands):
                writer.write(
                    connection, round(1e9 * time), store.serialize_cdr(one, one.__msgtype__)
                )
    data = read_bag(tmp_path / "bag", BASE, 0.25)
    moves = np.array(
        [seen_from(a, b * [1, 1, 0]) for a, b in zip(data.joints, data.next_joints, strict=True)]
    )
    assert 950 < len(data) < 980
    assert np.abs(data.joints[:, :2]).max() <= BASE.reach
    assert np.allclose(moves, [0.025, 0.0016, 0], atol=2e-4)
    assert np.allclose(data.velocities, [0.12, 0.6] if commands else [0.1, 0.5], atol=1e-3)
    assert coverage(data, BASE).share < 0.1
