import importlib.util
import unittest

import numpy as np
from dds import StandIn, goal, tool_at, wait_for
from geometry_msgs.msg import TransformStamped
from launching import BenchCase, including
from std_srvs.srv import Trigger

POSITION = np.array([0.4, -0.2, 0.3])


def generate_test_description():
    return including("robot.launch.py")


class TestRobot(BenchCase):
    def setUp(self):
        super().setUp()
        self.driver = StandIn(self.bench)
        self.bench.call(Trigger, "zs_runtime/resume")  # the test before took its driver away
        self.bench.expect("idle")

    def test_it_starts_slow(self):
        self.bench.send("goal_point", goal(POSITION))
        self.bench.expect("reached")
        tools = [tool_at(targets) for targets in self.driver.targets]
        assert 0.2 < 100 * np.linalg.norm(np.diff(tools, axis=0), axis=1).max() <= 0.25

    @unittest.skipUnless(importlib.util.find_spec("tf2_ros"), "tf2_ros is not installed")
    def test_a_goal_in_map_follows_tf2(self):
        from tf2_ros import TransformBroadcaster

        node, base = self.bench.node, TransformStamped(child_frame_id="base_link")
        base.header.frame_id, broadcaster = "map", TransformBroadcaster(node)

        def broadcast():
            base.header.stamp = node.get_clock().now().to_msg()
            broadcaster.sendTransform(base)

        node.create_timer(0.05, broadcast)
        wait_for(broadcaster.pub_tf.get_subscription_count)
        self.bench.send("goal_point", goal(POSITION, "map"))
        for x in (0.1, -0.1):
            base.transform.translation.x = x
            wait_for(lambda x=x: np.linalg.norm(self.driver.tool + [x, 0, 0] - POSITION) < 0.002)  # noqa: RUF005
