"""Libraries that only some experiments need."""

import importlib
from typing import Any

from zs_robot.errors import InputError


def require(module: str) -> Any:
    """Import a module of the extra `experiments`."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"this needs {error.name}: pip install 'zs_robot[experiments]'") from None
