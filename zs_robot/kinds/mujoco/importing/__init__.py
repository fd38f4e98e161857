"""The part `importing`: a legged robot from its URDF or MJCF."""

from zs_robot.kinds.mujoco.importing.importer import accepts, import_robot

__all__ = ["accepts", "import_robot"]
