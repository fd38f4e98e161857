"""Ms. Pac-Man as a goal-reaching task from pixels, as in the 2021 FB paper. Needs ale-py."""

from typing import Any

import gymnasium
import numpy as np
import scipy.ndimage

from zs_robot.environments.registry import require

_ACTIONS = (0, 2, 3, 4, 5)  # none, up, right, left, down
_OPENING, _HOLD, _STACK, _STEPS = 240, 12, 4, 50  # frames, frames, frames, steps
_HEIGHT = 172  # of the maze, in pixels
_POSITION = [10, 16]  # the player's x and y in the console's memory
_OFFSET = (8, -6)  # from the middle of something on the screen to such a position
_PELLET = (228, 111, 111), (2, 4)  # colour and size

Observation = dict[str, np.ndarray]


class Pacman(gymnasium.Env[Observation, int]):
    """Five actions that last 12 frames each, for 50 steps or one life. There is no reward.

    F sees four grey frames, with each side cut by `shrink`. B sees only the player's position.
    """

    def __init__(self, shrink: int = 2) -> None:
        ale = require("ale_py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
        self._game, self._shrink = ale.ALEInterface(), shrink
        self._game.setFloat("repeat_action_probability", 0.0)
        self._game.loadROM(require("ale_py.roms").get_rom_path("ms_pacman"))
        for _ in range(_OPENING):
            self._game.act(0)
        self._start, self._lives, self._steps = self._game.cloneState(), self._game.lives(), 0
        self.pellets = _pellets(self._game.getScreenRGB()[:_HEIGHT])
        """The positions (150, 2) of the pellets, in pixels."""
        frames = gymnasium.spaces.Box(0, 255, (*self._frame().shape, _STACK), np.uint8)
        self.observation_space: Any = gymnasium.spaces.Dict(
            observation=frames, achieved_goal=gymnasium.spaces.Box(0, 255, (2,))
        )
        self.action_space: Any = gymnasium.spaces.Discrete(len(_ACTIONS))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Any]:
        """Restore the state at the end of the opening tune."""
        super().reset(seed=seed)
        self._game.restoreState(self._start)
        self._steps = 0
        return self._hold(0), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Hold the joystick for 12 frames."""
        observation = self._hold(action)
        self._steps += 1
        return observation, 0.0, self._game.lives() < self._lives, self._steps >= _STEPS, {}

    def _hold(self, action: int) -> Observation:
        frames = []
        for _ in range(_STACK):  # an odd number of frames apart, because the ghosts flicker
            for _ in range(_HOLD // _STACK):
                self._game.act(_ACTIONS[action])
            frames.append(self._frame())
        position = self._game.getRAM()[_POSITION].astype(np.float32)
        return {"observation": np.stack(frames, -1), "achieved_goal": position}

    def _frame(self) -> np.ndarray:
        screen, shrink = self._game.getScreenGrayscale()[:_HEIGHT].astype(np.uint16), self._shrink
        blocks = sum(screen[i::shrink, j::shrink] for i, j in np.ndindex(shrink, shrink))
        return np.asarray(blocks // shrink**2, np.uint8)


def _pellets(screen: np.ndarray) -> np.ndarray:
    colour, size = _PELLET
    boxes = scipy.ndimage.find_objects(scipy.ndimage.label((screen == colour).all(-1))[0])
    corners = [(x.start, y.start) for y, x in boxes if (y.stop - y.start, x.stop - x.start) == size]
    return np.add(corners, np.divide(size[::-1], 2) + _OFFSET)
