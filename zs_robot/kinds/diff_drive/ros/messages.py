"""OccupancyGrid messages, as a base's cost maps."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.mapping import CostMap
from zs_robot.robots.poses import level_heading
from zs_robot.ros.messages.frames import Placement
from zs_robot.ros.messages.task_messages import position_of


def map_from_grid(message: Any, placement: Placement) -> CostMap | None:
    """The cost map in an OccupancyGrid, or None if the grid is empty."""
    info = message.info
    if len(message.data) != info.width * info.height:
        raise InputError(f"the map has {len(message.data)} cells for {info.width} by {info.height}")
    if len(message.data) == 0:
        return None
    x, y, _ = position_of(info.origin.position, placement, "the map's origin")
    turn = Rotation.from_quat(placement.quaternion(info.origin.orientation, "the map's origin"))
    cells = np.asarray(message.data, np.int8).reshape(info.height, info.width)
    return CostMap(cells, info.resolution, (x, y, level_heading(turn.as_matrix(), "the map")))
