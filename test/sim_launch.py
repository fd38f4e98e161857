import unittest

import launch_testing
import numpy as np
from dds import goal, tool_at, wait_for
from launching import BenchCase, including
from sensor_msgs.msg import JointState


def generate_test_description():
    return including(
        "sim.launch.py", rate="125", port="0", sim_start="[0.5, -1.5, 1.5, -1.5, -1.5, 0.0]"
    )


class TestSim(BenchCase):
    def test_a_goal_is_reached(self):
        states, position = self.bench.record(JointState, "joint_states", 1), [0.4, -0.2, 0.3]
        self.bench.expect("idle")
        assert abs(wait_for(lambda: states)[-1].position[0] - 0.5) < 1e-3
        self.bench.send("goal_point", goal(position))
        self.bench.expect("reached")
        assert np.linalg.norm(tool_at(states[-1].position) - position) < 0.002


@launch_testing.post_shutdown_test()
class TestExit(unittest.TestCase):
    def test_all_exit_with_0(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
