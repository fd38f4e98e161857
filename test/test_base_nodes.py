import math
import signal
import time

import numpy as np
import pytest
import yaml
from dds import goal, point, wait_for
from geometry_msgs.msg import Pose, PoseStamped, Quaternion, Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import LaserScan
from std_srvs.srv import Trigger

from zs_robot.kinds.diff_drive.ros import watchdog
from zs_robot.resources import find_robot
from zs_robot.ros import topics


@pytest.fixture
def patient(tmp_path):
    """The TurtleBot3, with timeouts that a busy test machine can meet."""
    path = find_robot("turtlebot3")
    values = yaml.safe_load(path.read_text())
    values |= {"mjcf": str(path.parent / values["mjcf"]), "timeouts": {"odom": 1.5, "scan": 2.0}}
    (tmp_path / "base.yaml").write_text(yaml.safe_dump(values))
    return tmp_path / "base.yaml"


def speed(odometry):
    return odometry[-1].twist.twist.linear.x if odometry else 0.0


def test_a_base_takes_a_pose_keeps_to_a_map_and_stops_on_bad_input_and_on_exit(bench, patient):
    odometry, twists = bench.record(Odometry, "odom"), bench.record(TwistStamped, "cmd_vel")
    bench.start("sim", robot="turtlebot3", start=[500.0, -300.0, 1.57], world="pillars")
    runtime = bench.start("runtime", robot=patient)
    bench.expect("idle", kind="differential_base")

    pose = PoseStamped(
        pose=Pose(position=point([0.3, 0.1, 0]), orientation=Quaternion(z=1.0, w=0.0))
    )
    pose.header.frame_id = "base_footprint"
    bench.send("goal_pose", pose)
    bench.expect("reached")
    end = odometry[-1].pose.pose
    assert math.dist([end.position.x, end.position.y], [499.9, -299.7]) < 0.03
    assert 2 * math.atan2(end.orientation.z, end.orientation.w) == pytest.approx(-1.57, abs=0.05)

    grid = OccupancyGrid(data=[100, -1, -1, -1])
    grid.info.width, grid.info.height, grid.info.resolution = 2, 2, 1.0
    grid.info.origin = Pose(position=point([500.5, -299, 0]), orientation=Quaternion(z=1.0, w=0.0))
    bench.send("reward_map", grid, topics.LATCHED)
    bench.call(Trigger, "zs_runtime/cancel")
    bench.expect("blocked", detail="inside a wall of the map")
    grid.info.width = 3
    bench.send("reward_map", grid, topics.LATCHED)
    bench.expect("fault", detail="4 cells for 3 by 2")
    bench.send("reward_map", OccupancyGrid(), topics.LATCHED)
    wait_for(lambda: bench.call(Trigger, "zs_runtime/resume").success)

    bench.expect("idle")
    bench.send("goal_point", goal([520, -300, 0]))
    wait_for(lambda: speed(odometry) > 0.15)
    bench.send("scan", LaserScan(angle_increment=0.1, range_max=3.0, ranges=[math.nan] * 60))
    bench.expect("fault", rejected="blind")
    wait_for(lambda: abs(speed(odometry)) < 1e-3)

    wait_for(lambda: bench.call(Trigger, "zs_runtime/resume").success)
    bench.expect("idle")
    bench.send("goal_point", goal([520, -300, 0]))
    wait_for(lambda: speed(odometry) > 0.15)
    runtime.send_signal(signal.SIGTERM)
    assert runtime.wait(30) == 0
    wait_for(lambda: abs(speed(odometry)) < 1e-3)
    assert twists[-1].twist == Twist()
    assert np.max([twist.twist.linear.x for twist in twists]) <= 0.22 + 1e-9


def test_the_watchdog_stops_a_base_whose_runtime_is_killed(bench, patient):
    plain = {"enable_stamped_cmd_vel": "false"}
    odometry = bench.record(Odometry, "odom")
    bench.start("sim", model="turtlebot3", **plain)
    runtime = bench.start("runtime", remap=f"cmd_vel:={watchdog.INPUT}", robot=patient, **plain)
    bench.expect("blocked", detail="no watchdog is running")
    assert bench.node.count_publishers("/cmd_vel") == 0
    relay = bench.start(watchdog.__file__, command=("-I",), **plain)  # alone, as on the robot
    wait_for(lambda: bench.status["detail"] == "no task")
    teleop = bench.node.create_publisher(Twist, "cmd_vel", 1)
    bench.expect("blocked", detail="another node publishes on /cmd_vel")
    bench.node.destroy_publisher(teleop)
    bench.expect("idle")
    bench.send("goal_point", goal([20, 0, 0]))
    wait_for(lambda: speed(odometry) > 0.2)
    runtime.kill()
    place = odometry[-1].pose.pose.position.x
    wait_for(lambda: abs(speed(odometry)) < 1e-3)
    assert odometry[-1].pose.pose.position.x - place < 0.2

    # Without it the simulated driver, like the real one, would have driven on.
    relay.terminate()
    assert relay.wait(30) == 0
    twist = Twist()
    twist.linear.x = 0.1
    bench.send("cmd_vel", twist)
    time.sleep(1.5)
    assert speed(odometry) == pytest.approx(0.1, abs=0.005)


def test_a_runtime_that_finds_no_watchdog_starts_one_that_outlives_it(bench, patient):
    odometry = bench.record(Odometry, "odom")
    bench.start("sim", robot="turtlebot3")
    runtime = bench.start("runtime", robot=patient)
    bench.expect("idle")
    bench.send("goal_point", goal([20, 0, 0]))
    wait_for(lambda: speed(odometry) > 0.2)
    senders = wait_for(lambda: bench.node.get_publishers_info_by_topic("/cmd_vel"))
    assert [sender.node_name for sender in senders] == ["zs_watchdog_local"]
    runtime.kill()
    place = odometry[-1].pose.pose.position.x
    wait_for(lambda: abs(speed(odometry)) < 1e-3)
    assert odometry[-1].pose.pose.position.x - place < 0.2
    wait_for(lambda: bench.node.count_publishers("/cmd_vel") == 0)


def test_the_other_type_of_twist_is_named_and_the_doctor_misses_the_watchdog(bench, patient, capfd):
    bench.start("sim", robot="turtlebot3", enable_stamped_cmd_vel="false", world="trap")
    bench.start("runtime", remap=f"cmd_vel:={watchdog.INPUT}", robot=patient)
    assert bench.start("doctor", command=("-m", "zs_robot"), robot=patient).wait(60) == 1
    bench.start("watchdog")
    bench.expect(detail="wants geometry_msgs/msg/Twist on /cmd_vel: check `enable_stamped_cmd_vel`")
    verdicts = {
        line[9:27].strip(): line[:9].strip() for line in capfd.readouterr().out.splitlines()
    }
    assert [verdicts[name] for name in ("frame", "scan", "command topic", "watchdog")] == [
        "ok",
        "ok",
        "FAIL",
        "FAIL",
    ]
