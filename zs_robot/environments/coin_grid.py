"""CoinGrid (Filos et al. 2021): a small room with red, green and yellow coins."""

from collections import deque
from typing import Any

import gymnasium
import numpy as np

RED, GREEN, YELLOW, WALL, AGENT = range(5)
LEFT, RIGHT, FORWARD = range(3)
SIDE, COINS, STEPS = 7, 2, 30
"""The cells along a side, walls included; the coins of each colour; the steps in an episode."""
_HEADINGS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # each a right turn from the one before
_PIXELS = 4  # along a cell
_COLOURS = np.array([(220, 50, 50), (50, 190, 80), (230, 200, 40), (90, 90, 90), (70, 110, 255)])

Cell = tuple[int, int]
Pose = tuple[Cell, int]


class CoinGrid(gymnasium.Env[np.ndarray, int]):
    """The agent turns or steps forward, from a random pose, and takes any coin that it steps on.

    `prices` are the rewards for red and green coins. `layout` seeds where the coins lie. An
    observation has a plane for each colour, the walls, and the agent with the cell that it faces.
    With `pixels`, it is a picture.
    """

    def __init__(
        self, prices: tuple[float, float] = (1, 1), layout: int = 0, pixels: bool = False
    ) -> None:
        self._prices, self._pixels = (*prices, 0), pixels
        self.coins = _place_coins(np.random.default_rng(layout))
        """The colour of the coin in each cell that has one at the start."""
        self._remaining, self._pose, self._steps = dict(self.coins), ((1, 1), 0), 0
        picture = gymnasium.spaces.Box(0, 255, (*2 * [SIDE * _PIXELS], 3), np.uint8)
        planes = gymnasium.spaces.MultiBinary((SIDE, SIDE, AGENT + 1))
        self.observation_space: Any = picture if pixels else planes
        self.action_space: Any = gymnasium.spaces.Discrete(FORWARD + 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        """Put the coins back, and the agent on a free cell, or at `options["pose"]`."""
        super().reset(seed=seed)
        free = [cell for cell in floor() if cell not in self.coins]
        drawn = free[self.np_random.integers(len(free))], int(self.np_random.integers(4))
        self._remaining = dict(self.coins)
        self._pose = (options or {}).get("pose", drawn)
        self._steps = 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Turn, or step forward unless a wall is in the way."""
        self._pose, self._steps = moved(self._pose, action), self._steps + 1
        reward = self._prices[self._remaining.pop(self._pose[0], YELLOW)]
        return self._observe(), reward, False, self._steps >= STEPS, {}

    def towards(self, colour: int) -> int | None:
        """The first action of a shortest path to a coin of this colour. None if there is none."""
        queue = deque((moved(self._pose, first), first) for first in (FORWARD, LEFT, RIGHT))
        seen = {self._pose}
        while queue:
            pose, first = queue.popleft()
            if self._remaining.get(pose[0]) == colour:
                return first
            if pose not in seen:
                seen.add(pose)
                queue.extend((moved(pose, action), first) for action in (FORWARD, LEFT, RIGHT))
        return None

    def _observe(self) -> np.ndarray:
        planes, (cell, heading) = np.zeros((SIDE, SIDE, AGENT + 1), np.int8), self._pose
        planes[[0, -1], :, WALL] = planes[:, [0, -1], WALL] = 1
        for coin, colour in self._remaining.items():
            planes[(*coin, colour)] = 1
        if self._pixels:
            return _render(planes, cell, heading)
        # The agent's own cell counts as a wall too, which tells it from the cell that it faces.
        planes[(*cell, AGENT)] = planes[(*_ahead(self._pose), AGENT)] = planes[(*cell, WALL)] = 1
        return planes


def floor() -> list[Cell]:
    """The cells that are not walls."""
    return [(row, column) for row in range(1, SIDE - 1) for column in range(1, SIDE - 1)]


def moved(pose: Pose, action: int) -> Pose:
    """The pose after an action."""
    cell, heading = pose
    if action != FORWARD:
        return cell, (heading + (1 if action == RIGHT else -1)) % 4
    ahead = _ahead(pose)
    return (ahead if all(0 < line < SIDE - 1 for line in ahead) else cell), heading


def _ahead(pose: Pose) -> Cell:
    (row, column), (down, right) = pose[0], _HEADINGS[pose[1]]
    return row + down, column + right


def _place_coins(rng: np.random.Generator) -> dict[Cell, int]:
    """Random coins. No two red or green ones touch, so each colour can be collected alone."""
    while True:
        cells = rng.permutation(floor())[: 3 * COINS]
        priced = cells[: 2 * COINS]
        if (np.abs(priced[:, None] - priced).max(-1) < 2).sum() == len(priced):
            return {(row, column): n // COINS for n, (row, column) in enumerate(cells.tolist())}


def _render(planes: np.ndarray, cell: Cell, heading: int) -> np.ndarray:
    """The RGB image. The agent is a square with a white edge in front."""
    picture = (planes @ _COLOURS).repeat(_PIXELS, 0).repeat(_PIXELS, 1).astype(np.uint8)
    tile = picture[cell[0] * _PIXELS :, cell[1] * _PIXELS :][:_PIXELS, :_PIXELS]
    tile[:] = _COLOURS[AGENT]
    np.rot90(tile, heading)[:, -1] = 255
    return picture
