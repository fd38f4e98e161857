import math
import unittest

import launch_testing
from dds import goal, wait_for
from launching import BenchCase, including
from nav_msgs.msg import Odometry


def generate_test_description():
    return including("sim.launch.py", robot="turtlebot3", sim_world="pillars")


class TestBase(BenchCase):
    def test_a_goal_is_reached_by_way_of_the_watchdog(self):
        odometry = self.bench.record(Odometry, "odom", 1)
        wait_for(lambda: self.bench.status.get("detail") == "no task")
        senders = self.bench.node.get_publishers_info_by_topic("/cmd_vel")
        assert [sender.node_name for sender in senders] == ["zs_watchdog"]
        self.bench.send("goal_point", goal([1.7, 0, 0]))
        self.bench.expect("reached")
        end = odometry[-1].pose.pose.position
        assert math.dist([end.x, end.y], [1.7, 0]) < 0.03


@launch_testing.post_shutdown_test()
class TestExit(unittest.TestCase):
    def test_all_exit_with_0(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
