"""Videos of episodes: MuJoCo's off-screen renderer, captions, and the file."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import imageio_ffmpeg
import mujoco
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from zs_robot.errors import InputError

WIDTH, HEIGHT = 640, 400
FRAME_RATE = 20  # Hz
_FORMATS = (".mp4", ".gif", ".webp")
_MAX_GEOMS = 10_000
_MARGIN, _FONT_SIZE = 14, 18  # pixels


@dataclass(frozen=True)
class Frame:
    """One frame of a video, before it is rendered."""

    qpos: np.ndarray
    camera: mujoco.MjvCamera
    title: str
    """The caption at the top."""
    status: str
    """The caption at the bottom."""
    status_colour: str = "#c1c2c5"
    decorate: Callable[[mujoco.MjvScene], None] = lambda _: None
    """Adds markers to the scene, with `add_geom` and `add_line`."""


@dataclass(frozen=True)
class Clip:
    """One episode: the scene, and its frames at `FRAME_RATE`."""

    model: mujoco.MjModel
    frames: Iterable[Frame]


def write_video(clips: Iterable[Clip], path: Path) -> None:
    """Write clips in the format that the name gives. None is asked for unless that can be done."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"{path}: a video's name must end in {', '.join(_FORMATS)}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    with graphics(), tempfile.TemporaryDirectory(dir=path.parent.absolute()) as folder:
        images = (image for clip in clips for image in _render(clip))
        draft = Path(folder, f"video{suffix}")
        if suffix == ".mp4":
            writer = imageio_ffmpeg.write_frames(draft, (WIDTH, HEIGHT), fps=FRAME_RATE, quality=7)
            with contextlib.closing(writer):
                writer.send(None)
                for image in images:
                    writer.send(image.tobytes())
        else:
            first, *rest = images
            first.save(draft, append_images=rest, save_all=True, duration=1000 / FRAME_RATE, loop=0)
        draft.replace(path)


@contextlib.contextmanager
def graphics() -> Iterator[None]:
    """An OpenGL context that needs no display."""
    try:
        from mujoco import egl

        context = egl.GLContext(WIDTH, HEIGHT)
        context.make_current()
    except Exception as error:  # each missing library fails in its own way
        raise InputError(
            f"a video needs EGL: on Ubuntu, install libegl1 and libgl1-mesa-dri ({error!r})"
        ) from None
    try:
        yield
    finally:
        context.free()


def add_geom(
    scene: mujoco.MjvScene, shape: int, size: ArrayLike, position: np.ndarray, colour: ArrayLike
) -> mujoco.MjvGeom:
    """Add a marker of a `mjtGeom` shape to the scene, with an RGBA colour."""
    geom, rgba = scene.geoms[scene.ngeom], np.array(colour, np.float32)
    mujoco.mjv_initGeom(geom, shape, np.array(size), position, np.eye(3).ravel(), rgba)
    geom.emission, geom.specular, geom.transparent = 0.15, 0, rgba[3] < 1
    scene.ngeom += 1
    return geom


def add_line(scene: mujoco.MjvScene, points: np.ndarray, radius: float, colour: ArrayLike) -> None:
    """Add a polyline through points (n, 3) to the scene."""
    for start, end in itertools.pairwise(points):
        if (start != end).any():
            geom = add_geom(scene, mujoco.mjtGeom.mjGEOM_BOX, np.zeros(3), start, colour)
            mujoco.mjv_connector(geom, mujoco.mjtGeom.mjGEOM_CYLINDER, radius, start, end)


def _render(clip: Clip) -> Iterator[Image.Image]:
    model, window, options = clip.model, mujoco.MjrRect(0, 0, WIDTH, HEIGHT), mujoco.MjvOption()
    model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH, HEIGHT
    options.sitegroup[:] = 0
    data, scene = mujoco.MjData(model), mujoco.MjvScene(model, _MAX_GEOMS)
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    try:
        for frame in clip.frames:
            data.qpos = frame.qpos
            mujoco.mj_fwdPosition(model, data)
            everything = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_updateScene(model, data, options, None, frame.camera, everything, scene)
            frame.decorate(scene)
            pixels = np.empty((HEIGHT, WIDTH, 3), np.uint8)
            mujoco.mjr_render(window, scene, context)
            mujoco.mjr_readPixels(pixels, None, window, context)
            image = Image.fromarray(pixels[::-1])
            _caption(image, 10, frame.title, "white")
            _caption(image, HEIGHT - 32, frame.status, frame.status_colour)
            yield image
    finally:
        context.free()


def _caption(image: Image.Image, top: int, text: str, colour: str) -> None:
    """Write one line on a dark label, in a smaller font if it would not fit."""
    overflow = ImageFont.load_default(_FONT_SIZE).getlength(text) / (WIDTH - 2 * _MARGIN)
    font = ImageFont.load_default(int(_FONT_SIZE / max(1, overflow)))
    draw = ImageDraw.Draw(image, "RGBA")
    right = _MARGIN + font.getlength(text)
    draw.rounded_rectangle((_MARGIN - 7, top - 3, right + 7, top + 25), 7, (16, 18, 24, 170))
    draw.text((_MARGIN, top + 11), text, colour, font, anchor="lm")
