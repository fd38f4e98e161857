"""The part `importing`: an arm from its URDF or MJCF."""

from zs_robot.kinds.arm.importing.importer import accepts, import_robot

__all__ = ["accepts", "import_robot"]
