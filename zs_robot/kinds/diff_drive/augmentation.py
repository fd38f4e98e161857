"""An open floor is the same everywhere, so a move that was made in one place counts for all."""

import numpy as np

from zs_robot.kinds.diff_drive.poses import wrapped
from zs_robot.reaching.learning.transitions import Transitions


def poses_within(reach: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Poses (count, 3), spread evenly over a disc."""
    radii, (bearings, headings) = (
        reach * rng.random(count) ** 0.5,
        rng.uniform(-np.pi, np.pi, (2, count)),
    )
    return np.column_stack([radii * np.cos(bearings), radii * np.sin(bearings), headings])


def scattered(moves: Transitions, reach: float, rng: np.random.Generator) -> Transitions:
    """The same moves, each from a random pose in the model's window."""
    starts = poses_within(reach, len(moves), rng)
    x, y, turn = (moves.next_joints - moves.joints).T
    shift = (x + 1j * y) * np.exp(1j * (starts[:, 2] - moves.joints[:, 2]))
    ends = starts + np.column_stack([shift.real, shift.imag, wrapped(turn)])
    columns = (column.astype(np.float32) for column in (starts, moves.velocities, ends))
    before, twists, after = columns
    return Transitions(before, twists, after, moves.period)
