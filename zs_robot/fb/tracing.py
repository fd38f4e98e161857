"""Records what a function does to NumPy arrays, by running it once on stand-ins.

The function may not branch on values, and the first axis of its inputs is the batch.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from zs_robot.arrays import Array


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for `value`, which is `operation(*operands, **options)` unless it is an input.

    Its methods are NumPy's. An index may hold slices, integers, None and an ellipsis.
    """

    def __init__(
        self,
        value: np.ndarray,
        operation: Callable[..., Any] | None = None,
        operands: Sequence[Any] = (),
        **options: Any,
    ) -> None:
        self.value, self.operation, self.operands, self.options = (
            value,
            operation,
            operands,
            options,
        )
        self.shape = value.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a traced function may not branch on values")

    def __iter__(self) -> Iterator["Symbol"]:
        return (self[index] for index in range(len(self)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if ufunc is np.power and np.isscalar(operands[1]) and operands[1] in (0.5, 2):
            return np.sqrt(self) if operands[1] == 0.5 else self * self
        if ufunc is np.multiply and isinstance(operands[0], float) and _is_linear(self):
            return _scaled(self, operands[0])
        floats = [x if isinstance(x, Symbol) else np.asarray(x, np.float32) for x in operands]
        return Symbol(np.ascontiguousarray(ufunc(*map(value_of, floats))), ufunc, floats)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        ours: dict[Any, Any] = {np.clip: Symbol.clip, np.concatenate: _joined, np.stack: _stacked}
        return ours[function](*arguments, **options) if function in ours else NotImplemented

    def __getitem__(self, key: Any) -> "Symbol":
        parts = key if isinstance(key, tuple) else (key,)
        if not all(part is None or part is ... or isinstance(part, int | slice) for part in parts):
            raise TypeError(f"a traced function may not index by {key}")
        return Symbol(self.value[key], operator.getitem, [self], key=parts)

    def reshape(self, *shape: int) -> "Symbol":  # noqa: D102
        return Symbol(self.value.reshape(shape), np.reshape, [self])

    def swapaxes(self, first: int, second: int) -> "Symbol":  # noqa: D102
        order = list(range(len(self.shape)))
        order[first], order[second] = order[second], order[first]
        return Symbol(self.value.transpose(order), np.transpose, [self], order=order)

    def sum(self, axis: int, keepdims: bool = False) -> "Symbol":  # noqa: D102
        total = np.ascontiguousarray(self.value.sum(axis, keepdims=keepdims))
        return Symbol(total, np.sum, [self], axis=axis % len(self.shape), keepdims=keepdims)

    def mean(self, axis: int) -> "Symbol":  # noqa: D102
        return self.sum(axis) / self.shape[axis]

    def clip(self, min: Array | None = None, max: Array | None = None) -> Array:  # noqa: D102
        raised: Array = self
        raised = raised if min is None else np.maximum(raised, min)
        return raised if max is None else np.minimum(raised, max)


def value_of(operand: Symbol | np.ndarray) -> np.ndarray:
    """That of a symbol, or a constant itself."""
    return operand.value if isinstance(operand, Symbol) else operand


def steps_to(results: Iterable[Symbol]) -> list[Symbol]:
    """All that the results need, less the inputs, in an order in which it can be worked out."""
    steps: dict[int, Symbol] = {}

    def visit(symbol: Any) -> None:
        if isinstance(symbol, Symbol) and symbol.operation and id(symbol) not in steps:
            for operand in symbol.operands:
                visit(operand)
            steps[id(symbol)] = symbol

    for result in results:
        visit(result)
    return list(steps.values())


def _is_linear(symbol: Any) -> bool:
    """Whether it is x W or x W + b, with constant W and b."""
    if not isinstance(symbol, Symbol) or symbol.operation not in (np.add, np.matmul):
        return False
    inner, constant = symbol.operands
    return not isinstance(constant, Symbol) and (symbol.operation is np.matmul or _is_linear(inner))


def _scaled(linear: Symbol, factor: float) -> Symbol:
    """The factor goes into the constants, which saves a step in every hidden layer."""
    inner, constant = linear.operands
    if linear.operation is np.matmul:
        return inner @ (factor * constant)
    return _scaled(inner, factor) + factor * constant


def _joined(parts: Sequence[Any], axis: int = 0) -> Symbol:
    value = np.ascontiguousarray(np.concatenate([value_of(part) for part in parts], axis))
    return Symbol(value, np.concatenate, parts, axis=axis)


def _stacked(parts: Sequence[Any], axis: int) -> Symbol:
    index = (slice(None),) * (axis % (len(parts[0].shape) + 1)) + (None,)
    return _joined([part[index] for part in parts], axis)
