"""Gymnasium environments by name, and the optional libraries that some of them need."""

import importlib
from typing import Any

import gymnasium

from zs_robot.errors import InputError

_OURS = {
    "FourRooms": ("grid_worlds:four_rooms", 50),
    "OpenGrid": ("grid_worlds:open_grid", 40),
    "Maze": ("maze:Maze", 30),
    "Pacman": ("pacman:Pacman", None),
    "CoinGrid": ("coin_grid:CoinGrid", None),
    "Highway": ("highway:Highway", None),
    "Walker": ("walker:Walker", None),
}
_BATCHED = {"Walker": "zs_robot.environments.walker:Walkers"}
for _name, (_entry, _steps) in _OURS.items():
    gymnasium.register(
        f"zs_robot/{_name}-v0",
        f"zs_robot.environments.{_entry}",
        max_episode_steps=_steps,
        disable_env_checker=True,
        vector_entry_point=_BATCHED.get(_name),
    )


def make_environment(name: str) -> gymnasium.Env[Any, Any]:
    """The environment with this ID. `package:ID` imports the package that registers it first."""
    if name.startswith("ALE/"):
        require("ale_py")
    try:
        return gymnasium.make(name)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise InputError(
            f"cannot make the environment '{name}': {' '.join(str(error).split())}"
        ) from None


def require(module: str) -> Any:
    """Import a module of the extra `experiments`."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"this needs {error.name}: pip install '.[experiments]'") from None
