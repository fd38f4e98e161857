"""A MuJoCo robot in the console: its scene, a formula box, a joystick and plots of its features."""

from zs_robot.console.context import Context
from zs_robot.console.page import View
from zs_robot.kinds.mujoco.view.scene import MujocoView


def make_view(context: Context) -> View:
    """Add the robot, its tools and its plots to the page."""
    return MujocoView(context)
