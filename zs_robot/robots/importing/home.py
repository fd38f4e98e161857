"""A pose for an arm to start from."""

import numpy as np

from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.robot import Arm

_SHARES = np.linspace(-0.75, 0.75, 13)  # of the way from the middle of a range to its ends
_SWEEPS = 4
_ROOM = 0.15  # of the reach, between the tool and the workspace's bounds


def find_home(arm: Arm) -> tuple[float, ...]:
    """Clear of everything, near the middle of the ranges, with the tool well in the workspace.

    It improves the arm's present home, which must be clear, one joint at a time.
    """
    workspace, standoff = arm.description.workspace, arm.description.limits.standoff
    middle, half = (arm.lower + arm.upper) / 2, np.minimum((arm.upper - arm.lower) / 2, np.pi)
    geometry = Geometry(arm, 2 * standoff)

    def cost(joints: np.ndarray) -> float:
        tool = geometry.place(joints).tool()
        crowding = 1 - geometry.clearance() / (2 * standoff)
        rim = np.linalg.norm(tool - workspace.centre) / arm.reach - (1 - _ROOM)
        ease = np.linalg.svd(geometry.tool_jacobian()[:3], compute_uv=False)[-1] / arm.reach
        faults = 100 * (crowding > 0.5) + 10 * (not workspace.contains(tool)) + crowding
        return float(faults + 20 * max(rim, 0) - 5 * ease + (((joints - middle) / half) ** 2).sum())

    home = np.array(arm.description.home)
    for index in _SWEEPS * list(range(len(home))):
        choices = np.tile(home, (len(_SHARES) + 1, 1))
        choices[:-1, index] = middle[index] + half[index] * _SHARES
        home = min(choices, key=cost)
    return tuple((home.round(3).clip(arm.lower, arm.upper) + 0.0).tolist())
