"""The nodes of a trace: stand-ins for NumPy arrays, which record the operations made on them.

Linear layers are rearranged as they are recorded, so that less is left to do in each call.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from zs_robot.arrays import Array


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """A node of the trace: an input, or `value = operation(*operands, **options)`.

    Its methods are NumPy's. An index may hold slices, integers, None and an ellipsis.
    """

    def __init__(
        self,
        value: np.ndarray,
        operation: Callable[..., Any] | None = None,
        operands: Sequence[Any] = (),
        **options: Any,
    ) -> None:
        self.value = value
        self.operation = operation
        self.operands = operands
        self.options = options
        self.shape = value.shape
        self.varies = any(map(varies, operands))
        """Whether it depends on the inputs, and not just on settings and constants."""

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
        floats = [x if isinstance(x, Symbol) else np.asarray(x, np.float32) for x in operands]
        if len(floats) == 2 and (simpler := _rearranged(ufunc, *floats)) is not None:
            return simpler
        return Symbol(np.ascontiguousarray(ufunc(*map(value_of, floats))), ufunc, floats)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function is np.linalg.solve:
            return Symbol(function(*map(value_of, arguments)), function, arguments)
        ours: dict[Any, Any] = {np.clip: Symbol.clip, np.concatenate: _joined, np.stack: _stacked}
        return ours[function](*arguments, **options) if function in ours else NotImplemented

    def __getitem__(self, key: Any) -> "Symbol":
        parts = key if isinstance(key, tuple) else (key,)
        if not all(part is None or part is ... or isinstance(part, int | slice) for part in parts):
            raise TypeError(f"a traced function may not index by {key}")
        return Symbol(self.value[key], operator.getitem, [self], argument=key)

    def reshape(self, *shape: int) -> "Symbol":
        """The same entries in another shape."""
        return Symbol(self.value.reshape(shape), np.reshape, [self], argument=shape)

    def swapaxes(self, first: int, second: int) -> "Symbol":
        """A view with two axes exchanged."""
        order = list(range(len(self.shape)))
        order[first], order[second] = order[second], order[first]
        return Symbol(self.value.transpose(order), np.transpose, [self], argument=order)

    def sum(self, axis: int, keepdims: bool = False) -> Array:
        """The sum along an axis. Along the last it is a matrix product, which is quicker."""
        total = np.ascontiguousarray(self.value.sum(axis, keepdims=keepdims))
        if axis not in (-1, len(self.shape) - 1):
            return Symbol(total, np.sum, [self], axis=axis, keepdims=keepdims)
        if self.operation is np.multiply and total.size == 1:
            first, second = self.operands
            if first.shape == second.shape:
                return (first.reshape(1, -1) @ second.reshape(-1, 1)).reshape(*total.shape)
        return (self @ np.ones((self.shape[-1], 1))).reshape(*total.shape)

    def mean(self, axis: int) -> Array:
        """The mean along an axis."""
        return self.sum(axis) / self.shape[axis]

    def clip(self, min: Array | None = None, max: Array | None = None) -> Array:
        """The entries, kept within the bounds that are given."""
        raised: Array = self
        raised = raised if min is None else np.maximum(raised, min)
        return raised if max is None else np.minimum(raised, max)


def value_of(operand: Symbol | np.ndarray) -> np.ndarray:
    """The value of a symbol, or a constant itself."""
    return operand.value if isinstance(operand, Symbol) else operand


def varies(operand: Symbol | np.ndarray) -> bool:
    """Whether an operand may change from call to call."""
    return isinstance(operand, Symbol) and operand.varies


def _rearranged(ufunc: np.ufunc, first: Array, second: Array) -> Array | None:
    """A cheaper form of `ufunc(first, second)`, if one is known."""
    if ufunc is np.true_divide and _is_number(second):
        return first * (1 / second)
    if ufunc is np.multiply and _is_number(second):
        first, second = second, first
    if ufunc is np.multiply and _is_number(first) and _is_linear(second):
        return _scaled(second, first)
    if ufunc is np.add and _is_linear(first) and first.operation is np.add and not varies(second):
        return first.operands[0] + (first.operands[1] + second)
    if ufunc is np.matmul and isinstance(second, np.ndarray) and second.ndim == 2:
        return _rearranged_product(first, second)
    return None


def _rearranged_product(first: Symbol, weight: np.ndarray) -> Array | None:
    """A cheaper form of x W, if x is a product or has columns that do not vary."""
    operation, operands = first.operation, first.operands
    if operation is np.matmul and isinstance(earlier := operands[1], np.ndarray):
        cheaper = earlier.ndim == 2 and len(earlier) <= len(weight)
        return operands[0] @ (earlier.astype(float) @ weight) if cheaper else None
    has_columns = operation is np.concatenate and len(first.shape) == 2 and first.options["axis"]
    if has_columns and first.varies and not all(map(varies, operands)):
        return _split_layer(operands, weight)
    return None


def _is_number(operand: Array) -> bool:
    return isinstance(operand, np.ndarray) and operand.ndim == 0


def _is_linear(symbol: Array) -> bool:
    """Whether the symbol is x W or x W + b, where W is constant, and b does not vary."""
    if not varies(symbol) or symbol.operation not in (np.add, np.matmul):
        return False
    inner, term = symbol.operands
    if symbol.operation is np.matmul:
        return not isinstance(term, Symbol)
    return not varies(term) and _is_linear(inner)


def _scaled(linear: Symbol, factor: np.ndarray) -> Array:
    """A linear symbol times a factor, folded into W and b. This saves a call per layer."""
    inner, term = linear.operands
    if linear.operation is np.matmul:
        return inner @ (factor * term)
    return _scaled(inner, factor) + factor * term


def _split_layer(columns: Sequence[Array], weight: np.ndarray) -> Array:
    """The product of joined columns and a weight, as one over those that vary, plus the rest."""
    rows = np.repeat([varies(part) for part in columns], [part.shape[1] for part in columns])
    varying = _joined([part for part in columns if varies(part)], 1)
    fixed = np.concatenate([part for part in columns if not varies(part)], 1)
    return varying @ weight[rows] + fixed @ weight[~rows]


def _joined(parts: Sequence[Any], axis: int = 0) -> Symbol:
    value = np.ascontiguousarray(np.concatenate([value_of(part) for part in parts], axis))
    return Symbol(value, np.concatenate, parts, axis=axis % value.ndim)


def _stacked(parts: Sequence[Any], axis: int) -> Symbol:
    index = (slice(None),) * (axis % (len(parts[0].shape) + 1)) + (None,)
    return _joined([part[index] for part in parts], axis)
