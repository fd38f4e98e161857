"""MarkerArray messages to obstacles."""

import copy
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from zs_robot.errors import InputError
from zs_robot.robots.obstacles import MAX_OBSTACLES, Obstacle
from zs_robot.ros.messages.frames import UNMOVED, Frames, Placement, name_of
from zs_robot.ros.messages.states import seconds_of
from zs_robot.ros.messages.task_messages import position_of

# The constants of visualization_msgs/Marker.
_SHAPES: dict[int, Literal["box", "sphere", "cylinder"]] = {1: "box", 2: "sphere", 3: "cylinder"}
_TEXT = 9
_ADD, _DELETE, _DELETE_ALL = 0, 2, 3


@dataclass
class _Entry:
    marker: Any
    expiry: float
    placement: Placement | None = None
    obstacle: Obstacle | None = None


class ObstacleStore:
    """Keeps markers by `ns` and `id`, as RViz does. Times are seconds on a steady clock."""

    def __init__(self) -> None:
        self.received_at = -math.inf
        self._entries: dict[tuple[str, int], _Entry] = {}
        self._refusal = ""

    def update(self, message: Any, now: float) -> None:
        """Take in a MarkerArray: all of it, or if any marker is bad, none of it."""
        self.received_at, entries = now, dict(self._entries)
        try:
            for marker in message.markers:
                _apply(marker, entries, now)
        except InputError as error:
            self._refusal = str(error)
        else:
            self._entries, self._refusal = entries, ""

    def check(self, message: Any, frames: Frames, followed: Collection[str], now: float) -> None:
        """Raise InputError if the obstacles could not be trusted after this MarkerArray."""
        scratch = copy.copy(self)
        scratch.update(message, now)
        scratch.obstacles(frames, followed, now)

    def obstacles(self, frames: Frames, followed: Collection[str], now: float) -> list[Obstacle]:
        """The present obstacles. Raises InputError if they cannot be trusted.

        A marker is placed once, unless it is `frame_locked` or its frame is one of `followed`.
        """
        if self._refusal:
            raise InputError(self._refusal)
        self._entries = {key: entry for key, entry in self._entries.items() if entry.expiry > now}
        for entry in self._entries.values():
            header = entry.marker.header
            follows = entry.marker.frame_locked or name_of(header) in followed
            if entry.placement is None or follows:
                placement = frames.latest(header) if follows else frames.place(header)
                if entry.placement is None or placement.differs_from(entry.placement):
                    entry.placement, entry.obstacle = (
                        placement,
                        obstacle_of(entry.marker, placement),
                    )
        return [entry.obstacle for entry in self._entries.values() if entry.obstacle]


def _apply(marker: Any, entries: dict[tuple[str, int], _Entry], now: float) -> None:
    if marker.action == _DELETE_ALL:
        for key in [key for key in entries if marker.ns in ("", key[0])]:
            del entries[key]
    elif marker.action == _DELETE:
        entries.pop((marker.ns, marker.id), None)
    elif marker.action != _ADD:
        raise InputError(f"the obstacle {_name(marker)} has the unknown action {marker.action}")
    elif marker.type != _TEXT:
        obstacle_of(marker, UNMOVED)
        lifetime = seconds_of(marker.lifetime)
        entries[marker.ns, marker.id] = _Entry(marker, now + lifetime if lifetime > 0 else math.inf)
        if len(entries) > MAX_OBSTACLES:
            raise InputError(f"there are more than {MAX_OBSTACLES} obstacles")


def obstacle_of(marker: Any, placement: Placement) -> Obstacle:
    """The obstacle that a marker stands for. Its name is the marker's `ns/id`."""
    what, scale = f"the obstacle {_name(marker)}", marker.scale
    if marker.type not in _SHAPES:
        raise InputError(f"{what} has the type {marker.type}: use CUBE, SPHERE or CYLINDER")
    return Obstacle(
        _SHAPES[marker.type],
        tuple(position_of(marker.pose.position, placement, f"the position of {what}")),
        (scale.x, scale.y, scale.z),
        tuple(placement.quaternion(marker.pose.orientation, what)),
        _name(marker),
    )


def _name(marker: Any) -> str:
    return f"{marker.ns[:40]}/{marker.id}"
