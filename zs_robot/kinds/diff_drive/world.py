"""Walls, boxes and pillars for a simulated base to drive among."""

import math
from pathlib import Path
from typing import Annotated

from pydantic import Field

from zs_robot.resources import find_world
from zs_robot.robots.obstacles import Obstacle
from zs_robot.schema import Schema, read_yaml

_HEIGHT, _THICKNESS = 0.5, 0.08  # m
_Place = Annotated[float, Field(ge=-1000, le=1000)]  # m
_Size = Annotated[float, Field(gt=0, le=100)]  # m
_Heading = Annotated[float, Field(ge=-6.3, le=6.3)]  # rad


def box(x: float, y: float, length: float, width: float, heading: float = 0.0) -> Obstacle:
    """A box that stands on the floor."""
    turn = (0.0, 0.0, math.sin(heading / 2), math.cos(heading / 2))
    return Obstacle("box", (x, y, _HEIGHT / 2), (length, width, _HEIGHT), turn)


def pillar(x: float, y: float, diameter: float) -> Obstacle:
    """A cylinder that stands on the floor."""
    return Obstacle("cylinder", (x, y, _HEIGHT / 2), (diameter, diameter, _HEIGHT))


def wall(x: float, y: float, end_x: float, end_y: float) -> Obstacle:
    """A thin box from one point on the floor to another."""
    length, heading = math.hypot(end_x - x, end_y - y), math.atan2(end_y - y, end_x - x)
    return box((x + end_x) / 2, (y + end_y) / 2, length + _THICKNESS, _THICKNESS, heading)


class World(Schema):
    """A YAML file of the arguments of `wall`, `box` and `pillar`, in metres and radians."""

    walls: tuple[tuple[_Place, _Place, _Place, _Place], ...] = ()
    boxes: tuple[tuple[_Place, _Place, _Size, _Size, _Heading], ...] = ()
    pillars: tuple[tuple[_Place, _Place, _Size], ...] = ()


def load_world(name_or_path: str | Path) -> list[Obstacle]:
    """The solids of a shipped world, or of a YAML file."""
    world = read_yaml(World, find_world(name_or_path))
    return [
        *(wall(*ends) for ends in world.walls),
        *(box(*shape) for shape in world.boxes),
        *(pillar(*shape) for shape in world.pillars),
    ]
