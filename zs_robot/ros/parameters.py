"""A node's parameters, declared and checked from a schema."""

from collections.abc import Collection

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from zs_robot.schema import Schema, SchemaT, validate

_UNSET = ""  # ROS has no None


def declare(
    node: Node, schema: type[Schema], read_only: bool = True, unstated: Collection[str] = ()
) -> None:
    """Declare a parameter for each field. The schema checks types, so 100 does for 100.0.

    The defaults of the fields in `unstated` depend on something else, and are not shown.
    """
    for name, field in schema.model_fields.items():
        descriptor = ParameterDescriptor(
            description=field.description, dynamic_typing=True, read_only=read_only
        )
        unset = field.is_required() or field.default in (None, ()) or name in unstated
        node.declare_parameter(name, _UNSET if unset else field.default, descriptor)


def read(node: Node, schema: type[SchemaT]) -> SchemaT:
    """The current values. One that was given but is unknown is refused: it may be a limit."""
    given = node._parameter_overrides
    values = {
        n: None for n in given if not (node.has_parameter(n) or n.startswith("qos_overrides"))
    }
    for name in schema.model_fields:
        value = node.get_parameter(name).value
        if value != _UNSET:
            values[name] = value
    return validate(schema, values, f"the parameters of {node.get_name()}")
