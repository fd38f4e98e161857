"""The part `importing`: a tabletop robot's YAML file and MJCF, from an arm with a gripper."""

from zs_robot.kinds.tabletop.importing.importer import accepts, import_robot

__all__ = ["accepts", "import_robot"]
