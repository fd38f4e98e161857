"""Shows the heat maps: all three in the panel, and one in the scene."""

import base64
import io
import math
import time
from concurrent.futures import Future

import numpy as np
from PIL import Image

from zs_robot.console.bodies import BaseBody
from zs_robot.console.context import Context, paragraph
from zs_robot.console.heatmap import LAYERS, HeatMap, HeatmapRenderer, Square
from zs_robot.console.sheet import Sheet
from zs_robot.console.subscribers import number
from zs_robot.workers import Workers

_NICENESS = 10
_REST = 4  # times as long as the last maps took, so that they use a fifth of a core at most
_CAPTIONS = {"Asked": "Reward asked", "Understood": "Understood, B·z", "Value": "Value, F·z"}


class HeatView:
    """Maps are worked out at low priority, and only while a page is open."""

    def __init__(self, desk: Context, sheet: Sheet) -> None:
        self._desk, self._sheet, gui = desk, sheet, desk.server.gui
        self._worker = Workers(HeatmapRenderer(desk.runtime.load_model), 1, _NICENESS)
        self._pictures, self._note = gui.add_html(""), gui.add_html("")
        self._layer = gui.add_dropdown(
            "In the scene", (*LAYERS, "None"), initial_value="Understood"
        )
        self._layer.on_update(desk.later(lambda _: self._show()))
        self._image = desk.server.scene.add_image(
            "/heat", np.zeros((2, 2, 4), np.uint8), 1, 1, cast_shadow=False, receive_shadow=False
        )
        self._maps: dict[str, HeatMap] = {}
        self._job: Future[tuple[dict[str, HeatMap], float]] | None = None
        self._told: dict[str, object] = {}
        self._drawn: object = None
        self._due, self._started = 0.0, False
        self._show()

    def refresh(self) -> None:
        """Collect the last maps, and order new ones if they would differ."""
        watch = self._desk.watch
        if not self._started:
            self._started = True
            self._worker.start()
        if self._job and self._job.done():
            job, self._job = self._job, None
            self._maps, seconds = job.result()
            self._due = time.monotonic() + _REST * seconds
            self._show()
        if not self._job and self._maps and not watch.has_task:
            self._maps, self._drawn = {}, None
            self._show()
        if not self._job and watch.has_task and time.monotonic() >= self._due:
            self._order()
        share = number(watch.status, "explained_variance")
        known = watch.has_task and not math.isnan(share)
        self._note.content = (
            paragraph(f"The model can represent {share:.0%} of this reward.") if known else ""
        )

    def close(self) -> None:
        """End the worker."""
        self._worker.close()

    def _order(self) -> None:
        body, watch, asked = self._desk.body, self._desk.watch, self._desk.asked
        square = Square(np.array([*body.centre[:2], self._sheet.height]), body.extent)
        vector = watch.task_vector if watch.identity == self._desk.model.identity else None
        news = {"take_task": asked.task, "take_overlay": asked.overlay}
        wanted = (news, square.centre.tolist(), None if vector is None else vector.tobytes())
        if wanted != self._drawn:
            for method, value in news.items():
                if value is not self._told.get(method):
                    self._worker.submit(method, value)
            self._told, self._drawn = dict(news), wanted
            pose = body.pose if isinstance(body, BaseBody) else None
            self._job = self._worker.submit("draw", square, vector, pose)

    def _show(self) -> None:
        turns = 0 if self._desk.body.flat else -1
        figures = "".join(_figure(layer, self._maps.get(layer), turns) for layer in LAYERS)
        self._pictures.content = f'<div class="maps">{figures}</div>'
        shown = self._maps.get(self._layer.value)
        if shown is None:
            self._image.visible = False
        else:
            self._image.image, self._image.position = shown.image(0.0), shown.square.centre
            self._image.render_width = self._image.render_height = 2 * shown.square.half
            self._image.visible = True


def _figure(layer: str, heat: HeatMap | None, turns: int) -> str:
    """From above. Quarter `turns` put the side that the camera starts on at the bottom."""
    picture = "<div></div>"
    if heat:
        file = io.BytesIO()
        Image.fromarray(np.rot90(heat.image(1.0)[::-1], turns)).save(file, "png", compress_level=1)
        source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        picture = f'<img alt="{layer}" src="{source}">'
    return f"<figure>{picture}<figcaption>{_CAPTIONS[layer]}</figcaption></figure>"
