"""What the launch tests share. test_cli.py runs them."""

import os
import unittest
from pathlib import Path

from ament_index_python import get_package_share_directory
from dds import Bench
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_testing.actions import ReadyToTest

from zs_robot.ros.isolation import private_settings

os.environ.update(private_settings())


def including(name, **arguments):
    path = Path(get_package_share_directory("zs_robot"), "launch", name)
    source = PythonLaunchDescriptionSource(str(path))
    include = IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return LaunchDescription([include, ReadyToTest()])


class BenchCase(unittest.TestCase):
    def setUp(self):

        self.bench = Bench()
        self.addCleanup(self.bench.close)
