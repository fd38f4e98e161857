"""Validated settings, read from YAML with one-line errors."""

import difflib
from pathlib import Path
from typing import Any, TypeVar, get_args

import pydantic

from zs_robot.errors import InputError
from zs_robot.yaml_file import load_yaml as load_yaml

_NOT_A_NUMBER = ("float_parsing", "float_type")


class Schema(pydantic.BaseModel):
    """Immutable settings that refuse unknown keys, and booleans or non-finite values as numbers."""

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

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_booleans_as_numbers(cls, values: Any) -> Any:
        for key, value in values.items() if isinstance(values, dict) else ():
            if isinstance(value, bool) and key in cls.model_fields:
                kind = cls.model_fields[key].annotation
                if bool not in (kind, *get_args(kind)):
                    raise ValueError(f"{key} cannot be a boolean, such as true, yes or on")
        return values


SchemaT = TypeVar("SchemaT", bound=Schema)


def validate(schema: type[SchemaT], values: Any, source: str | Path) -> SchemaT:
    """Check `values` against `schema`; errors name `source` and the key."""
    try:
        return schema.model_validate(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        if first["type"] in _NOT_A_NUMBER:
            reason = f"this must be a number, not {first['input']!r:.30}"
        parts = (source, ".".join(map(str, first["loc"])), reason)
        raise InputError(": ".join(str(part) for part in parts if part)) from None


def read_yaml(schema: type[SchemaT], path: Path) -> SchemaT:
    """Read and check a YAML file."""
    return validate(schema, load_yaml(path), path)
