"""The arm among its obstacles."""

from collections.abc import Iterable

from zs_robot.arrays import NUMPY
from zs_robot.errors import InputError
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.obstacles import MAX_OBSTACLES, Obstacle

_HORIZON = 0.3  # m; shapes farther apart than this do not slow the arm


class Scene:
    """The arm and its obstacles, as `Geometry` with three horizons. A short one is quicker."""

    def __init__(self, arm: Arm) -> None:
        self.arm = arm
        self.bare = Geometry(arm, horizon=0.0)
        """The arm without obstacles, for kinematics alone."""
        self.observe = Observer(arm, NUMPY)
        """Forward kinematics for batches."""
        self.obstacles: tuple[Obstacle, ...] = ()
        self._build()

    def set_obstacles(self, obstacles: Iterable[Obstacle]) -> bool:
        """Replace the obstacles, and say whether that changed them."""
        obstacles = tuple(obstacles)
        if len(obstacles) > MAX_OBSTACLES:
            raise InputError(f"there are more than {MAX_OBSTACLES} obstacles")
        if obstacles == self.obstacles:
            return False
        self.obstacles = obstacles
        self._build()
        return True

    def _build(self) -> None:
        self.wide = Geometry(self.arm, _HORIZON, self.obstacles)
        self.close = Geometry(self.arm, self.arm.description.limits.standoff, self.obstacles)
