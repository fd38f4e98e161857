"""The progress and scores of `zs_pretrain`, shown once it has been heard."""

import math
import time
from typing import Any

import numpy as np
from viser import GuiApi

from zs_robot.console.charts import add_plot
from zs_robot.console.context import table
from zs_robot.console.subscribers import Subscribers, number

_SILENCE = 60.0  # s
_DRAWN = ("message", "seconds", "seconds_left", "goal_error_m")


class Training:
    """Values that it has no place for are listed under their own names."""

    def __init__(self, gui: GuiApi, watch: Subscribers) -> None:
        self._watch = watch
        self._curve: list[tuple[float, float]] = []
        with gui.add_folder("Pretraining", visible=False) as self._folder:
            self._bar: Any = gui.add_progress_bar(0.0)
            self._facts = gui.add_html("")
            self._plot = add_plot(gui, "Median goal error (mm), by minute", 1, None)

    def refresh(self) -> None:
        """Show the latest report."""
        progress = self._watch.progress
        self._folder.visible = bool(progress)
        if not progress:
            return
        spent, left = (max(0.0, number(progress, key)) for key in ("seconds", "seconds_left"))
        error, stage = 1000 * number(progress, "goal_error_m"), progress["message"]
        if stage != "finished" and time.monotonic() > self._watch.progress_at + _SILENCE:
            stage += ", but silent for over a minute"
        self._bar.value = 100 * spent / max(spent + left, 1e-9)
        facts = {"Stage": stage, "Time left": "{}:{:02d}".format(*divmod(round(left), 60))}
        if not math.isnan(error):
            facts["Goal error"] = f"{error:.1f} mm"
            earlier = [point for point in self._curve if point[0] <= spent / 60]  # of this run
            if not earlier or earlier[-1][1] != error:
                self._curve = [*earlier, (spent / 60, error)]
                self._plot.data = tuple(np.array(self._curve).T.copy())
        self._plot.visible = len(self._curve) > 1
        others = dict(_readable(progress, key) for key in progress if key not in _DRAWN)
        self._facts.content = table(facts | others)


def _readable(progress: dict[str, str], key: str) -> tuple[str, str]:
    """A value's name and text, with errors in millimetres and successes in per cent."""
    name, value = key.replace("_", " ").capitalize(), number(progress, key)
    if key.endswith("_m") and math.isfinite(value):
        return name.removesuffix(" m"), f"{1000 * value:.1f} mm"
    if key.endswith("success") and math.isfinite(value):
        return name, f"{value:.0%}"
    return name, progress[key]
