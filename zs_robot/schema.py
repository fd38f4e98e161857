"""Validated settings, read from YAML with one-line errors."""

import difflib
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from zs_robot.errors import InputError


class Schema(pydantic.BaseModel):
    """Immutable settings that refuse unknown keys and non-finite numbers."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                valid = ", ".join(cls.model_fields)
                hint = f"did you mean '{close[0]}'?" if close else f"valid keys: {valid}"
                raise ValueError(f"unknown key '{key}' ({hint})")
        return values


SchemaT = TypeVar("SchemaT", bound=Schema)


def validate(schema: type[SchemaT], values: Any, source: str | Path) -> SchemaT:
    """Check `values` against `schema`; errors name `source` and the key."""
    try:
        return schema.model_validate(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        parts = (
            source,
            ".".join(map(str, first["loc"])),
            first["msg"].removeprefix("Value error, "),
        )
        raise InputError(": ".join(str(part) for part in parts if part)) from None


def read_yaml(schema: type[SchemaT], path: Path) -> SchemaT:
    """Read and check a YAML file."""
    return validate(schema, load_yaml(path), path)


def load_yaml(path: Path) -> Any:
    """The values in a YAML file, unchecked."""
    try:
        return yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


class _UniqueKeyLoader(yaml.SafeLoader):
    """Refuses a key given twice, where YAML would silently keep the last: it may be a limit."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise yaml.YAMLError(f"the key '{key}' is given twice")
        return super().construct_mapping(node, deep)
