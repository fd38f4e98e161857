"""What every tool has."""

from collections.abc import Callable

import numpy as np

from zs_robot.console.context import Context


class Tool:
    """It adds its controls to the panel when it is made."""

    name: str
    hint: str
    pen: Callable[[np.ndarray], None] | None = None
    """Takes the strokes on the sheet, if this tool draws."""

    def __init__(self, desk: Context) -> None:
        self.desk = desk

    def trace(self, stroke: np.ndarray) -> np.ndarray:
        """The line (n, 3) to show for a stroke that is being drawn."""
        return stroke

    def refresh(self, in_hand: bool) -> None:
        """Keep its part of the scene up to date."""
