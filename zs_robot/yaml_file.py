"""A strict YAML reader, without YAML 1.1's octal, base-60, boolean and blank values."""

import gc
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from zs_robot.errors import InputError

MAX_BYTES = 1_000_000
_MAX_DEPTH = 32
_ALIASED_NODES = 10_000  # allowed beyond one node for each byte of the file
_TAG = "tag:yaml.org,2002:"
_NUMBERS = (_TAG + "int", _TAG + "float")
_DECIMAL = re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(_\d{3})+)(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the collector, which would take three quarters of a large file's time."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_garbage_collection()
def load_yaml(path: Path, may_be_blank: Collection[str] = ()) -> Any:
    """The values in a YAML file. Only the keys in `may_be_blank` may lack a value.

    Words such as `yes` stay text, and the schema decides whether they stand for a boolean.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"a YAML file may have {MAX_BYTES // 10**6} MB at most")
        loader = _Loader(content)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_tree(root, len(content) + _ALIASED_NODES, may_be_blank)
        return loader.construct_document(root)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, yaml.YAMLError) as error:
        reason = " ".join(str(error).replace('in "<byte string>",', "in").split())
        reason = reason.replace("exceeded maximum nesting depth", "it is nested too deeply")
        raise InputError(f"{path}: {reason}") from None


def _check_tree(root: yaml.Node, max_nodes: int, may_be_blank: Collection[str]) -> None:
    """Visit each node as often as aliases repeat it, before any is expanded."""
    pending, count = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        if depth > _MAX_DEPTH:
            raise _refusal(node, "it is nested too deeply")
        if isinstance(node, yaml.MappingNode):
            _check_keys(node, may_be_blank)
            children = [child for pair in node.value for child in pair]
        else:
            children = node.value if isinstance(node, yaml.SequenceNode) else []
        count += len(children)
        if count > max_nodes:
            raise InputError("its aliases expand to too many values")
        pending += [(child, depth + 1) for child in children if child.id != "scalar"]


def _check_keys(mapping: yaml.MappingNode, may_be_blank: Collection[str]) -> None:
    seen = set()
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _refusal(key, "a key must be a name")
        if key.value in seen:
            raise _refusal(key, f"the key '{key.value}' is given twice")
        seen.add(key.value)
        if value.tag == _TAG + "null" and not value.value and key.value not in may_be_blank:
            quote = ". Within braces, text with commas needs quotes" if mapping.flow_style else ""
            raise _refusal(key, f"'{key.value}' has no value: give one, or take the key out{quote}")


def _number(loader: yaml.CSafeLoader, node: yaml.ScalarNode) -> float:
    text = loader.construct_scalar(node)
    if text.lower().lstrip("+-") in (".inf", ".nan"):
        return loader.construct_yaml_float(node)
    if not _DECIMAL.fullmatch(text):
        raise _refusal(node, f"'{text[:20]}' is not a decimal number: if it is a name, quote it")
    return int(text) if node.tag == _TAG + "int" else float(text)


def _text(loader: yaml.CSafeLoader, node: yaml.ScalarNode) -> str:
    return loader.construct_scalar(node)


def _refusal(node: yaml.Node, reason: str) -> InputError:
    return InputError(f"line {node.start_mark.line + 1}: {reason}")


class _Loader(yaml.CSafeLoader):
    """Resolves scalars as PyYAML does, so that whatever PyYAML wrote reads back the same."""

    _depth = 0

    def descend_resolver(self, parent: Any, index: Any) -> None:
        """Count the depth. libyaml's composer recurses in C, and would overflow the stack."""
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise _refusal(parent, "it is nested too deeply")

    def ascend_resolver(self) -> None:
        """Undo `descend_resolver`."""
        self._depth -= 1

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        """Make a number directly: a large file is nearly all numbers, and none is recursive."""
        if node.tag in _NUMBERS and node.id == "scalar":
            return _number(self, node)
        return super().construct_object(node, deep)


for _name in _NUMBERS:
    _Loader.add_constructor(_name, _number)
for _name in ("bool", "timestamp"):
    _Loader.add_constructor(_TAG + _name, _text)
