"""Clips, one after another with captions, to a file."""

import contextlib
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zs_robot.errors import InputError
from zs_robot.evaluation.video.camera import HEIGHT, WIDTH, graphics, pictures
from zs_robot.evaluation.video.clip import Clip

_FORMATS = (".mp4", ".gif", ".webp")
_FRAME_RATE = 20
_LINGER, _LONGEST = 0.8, 10.0  # s; a longer clip is played faster


def write_film(clips: Iterable[Clip], path: Path) -> None:
    """The file's name says its format. No clip is asked for unless the film can be made."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"{path}: a video's name must end in {', '.join(_FORMATS)}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    with graphics(), tempfile.TemporaryDirectory(dir=path.parent.absolute()) as folder:
        frames = (frame for clip in clips for frame in _frames(clip))
        draft = Path(folder, f"film{suffix}")
        if suffix == ".mp4":
            writer = imageio_ffmpeg.write_frames(draft, (WIDTH, HEIGHT), fps=_FRAME_RATE, quality=7)
            with contextlib.closing(writer):
                writer.send(None)
                for frame in frames:
                    writer.send(frame.tobytes())
        else:
            first, *rest = frames
            first.save(
                draft, append_images=rest, save_all=True, duration=1000 / _FRAME_RATE, loop=0
            )
        draft.replace(path)


def _frames(clip: Clip) -> Iterator[Image.Image]:
    """Up to a little after the robot has last been busy."""
    busy = np.flatnonzero([status.message == "running" for status in clip.statuses])
    end = min(busy.max(initial=0) + _LINGER * clip.rate, len(clip.statuses))
    speed, font = math.ceil(end / clip.rate / _LONGEST), ImageFont.load_default(18)
    ticks = np.arange(0, end, speed * clip.rate / _FRAME_RATE).astype(int)
    title = f"{clip.robot.description.name}: {clip.title}" + f", at {speed}x speed" * (speed > 1)
    for tick, pixels in zip(ticks, pictures(clip, ticks), strict=True):
        frame, status = Image.fromarray(pixels), clip.statuses[tick]
        error = "" if status.error_m is None else f", error {1000 * status.error_m:.1f} mm"
        colour = "#51cf66" if status.message == "reached" else "#c1c2c5"
        draw = ImageDraw.Draw(frame)
        for top, text, fill in (
            (10, title, "white"),
            (HEIGHT - 32, status.message + error, colour),
        ):
            draw.text((14, top), text, fill, font, stroke_width=2, stroke_fill="#141414")
        yield frame
