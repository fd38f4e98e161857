import tempfile
import unittest
from pathlib import Path

import launch_testing
from dds import wait_for
from diagnostic_msgs.msg import DiagnosticStatus
from launching import BenchCase, including

from zs_robot.fb.run_folder import RunFolder
from zs_robot.ros import topics

FOLDER = tempfile.TemporaryDirectory()


def generate_test_description():
    return including("pretrain.launch.py", out=FOLDER.name, minutes="2")


class TestPretrain(BenchCase):
    def test_progress_is_published(self):
        progress = self.bench.record(DiagnosticStatus, topics.PROGRESS, topics.LATCHED)
        wait_for(lambda: progress and progress[-1].message == "training", timeout=200)
        values = {pair.key: float(pair.value) for pair in progress[-1].values}
        assert 0 < values["seconds_left"] < 120


@launch_testing.post_shutdown_test()
class TestExit(unittest.TestCase):
    def test_an_interrupted_run_exits_with_0_and_leaves_a_checkpoint(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
        assert RunFolder(Path(FOLDER.name)).checkpoint.is_file()
