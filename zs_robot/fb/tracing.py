"""A tracer that compiles a NumPy function into a flat list of calls on preallocated arrays.

At the sizes of a control tick, most of NumPy's cost is in making views and allocating results, and
a trace does both only once. A traced function may not branch on values.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from zs_robot.arrays import Array

Call = Callable[[], object]
_CACHE_LINE = 64  # bytes


class TracedFunction:
    """`function(*inputs, *settings)` in float32, at the shapes of those examples, for one thread.

    Steps that depend on the settings alone run only when the settings are set.
    """

    def __init__(
        self,
        function: Callable[..., Array],
        inputs: Sequence[np.ndarray],
        settings: Sequence[np.ndarray] = (),
    ) -> None:
        symbols = [_Symbol(np.array(x, np.float32, order="C")) for x in (*inputs, *settings)]
        result = function(*symbols)
        self._inputs = [symbol.value for symbol in symbols[: len(inputs)]]
        self._settings = [symbol.value for symbol in symbols[len(inputs) :]]
        self._result = result.value
        self._calls: list[Call] = []
        self._setting_calls: list[Call] = []
        varying = set(map(id, symbols[: len(inputs)]))
        for step in _steps_to(result):
            if varying.intersection(map(id, step.operands)):
                varying.add(id(step))
            if call := _call_for(step):
                (self._calls if id(step) in varying else self._setting_calls).append(call)

    def set(self, *settings: np.ndarray) -> None:
        """Replace the settings. A single row is broadcast to the batch."""
        for stored, setting in zip(self._settings, settings, strict=True):
            stored[...] = setting
        for call in self._setting_calls:
            call()

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        """The result for these inputs."""
        for index, given in enumerate(inputs):
            self._inputs[index][...] = given
        for call in self._calls:
            call()
        return self._result.copy()


class _Symbol(np.lib.mixins.NDArrayOperatorsMixin):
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

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a traced function may not branch on values")

    def __iter__(self) -> Iterator["_Symbol"]:
        return (self[index] for index in range(len(self)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if ufunc is np.power and np.isscalar(operands[1]) and operands[1] in (0.5, 2):
            return np.sqrt(self) if operands[1] == 0.5 else self * self
        if ufunc is np.multiply and isinstance(operands[0], float) and _is_linear(self):
            return _scaled(self, operands[0])
        floats = [x if isinstance(x, _Symbol) else np.asarray(x, np.float32) for x in operands]
        return _Symbol(np.ascontiguousarray(ufunc(*map(_value_of, floats))), ufunc, floats)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        ours: dict[Any, Any] = {np.clip: _Symbol.clip, np.concatenate: _joined, np.stack: _stacked}
        return ours[function](*arguments, **options) if function in ours else NotImplemented

    def __getitem__(self, key: Any) -> "_Symbol":
        parts = key if isinstance(key, tuple) else (key,)
        if not all(part is None or part is ... or isinstance(part, int | slice) for part in parts):
            raise TypeError(f"a traced function may not index by {key}")
        return _Symbol(self.value[key], operator.getitem, [self], key=parts)

    def reshape(self, *shape: int) -> "_Symbol":
        return _Symbol(self.value.reshape(shape), np.reshape, [self])

    def swapaxes(self, first: int, second: int) -> "_Symbol":
        order = list(range(len(self.shape)))
        order[first], order[second] = order[second], order[first]
        return _Symbol(self.value.transpose(order), np.transpose, [self], order=order)

    def sum(self, axis: int, keepdims: bool = False) -> "_Symbol":
        total = np.ascontiguousarray(self.value.sum(axis, keepdims=keepdims))
        return _Symbol(total, np.sum, [self], axis=axis % len(self.shape), keepdims=keepdims)

    def mean(self, axis: int) -> "_Symbol":
        return self.sum(axis) / self.shape[axis]

    def clip(self, min: Array | None = None, max: Array | None = None) -> Array:
        raised: Array = self
        raised = raised if min is None else np.maximum(raised, min)
        return raised if max is None else np.minimum(raised, max)


def _value_of(operand: _Symbol | np.ndarray) -> np.ndarray:
    """The value of a symbol, or a constant itself."""
    return operand.value if isinstance(operand, _Symbol) else operand


def _steps_to(result: _Symbol) -> list[_Symbol]:
    """The operations that the result depends on, in topological order."""
    steps: dict[int, _Symbol] = {}

    def visit(symbol: Any) -> None:
        if isinstance(symbol, _Symbol) and symbol.operation and id(symbol) not in steps:
            for operand in symbol.operands:
                visit(operand)
            steps[id(symbol)] = symbol

    visit(result)
    return list(steps.values())


def _is_linear(symbol: Any) -> bool:
    """Whether the symbol is x W or x W + b, with constant W and b."""
    if not isinstance(symbol, _Symbol) or symbol.operation not in (np.add, np.matmul):
        return False
    inner, constant = symbol.operands
    return not isinstance(constant, _Symbol) and (
        symbol.operation is np.matmul or _is_linear(inner)
    )


def _scaled(linear: _Symbol, factor: float) -> _Symbol:
    """A linear symbol times a factor, folded into its constants. This saves a call per layer."""
    inner, constant = linear.operands
    if linear.operation is np.matmul:
        return inner @ (factor * constant)
    return _scaled(inner, factor) + factor * constant


def _joined(parts: Sequence[Any], axis: int = 0) -> _Symbol:
    value = np.ascontiguousarray(np.concatenate([_value_of(part) for part in parts], axis))
    return _Symbol(value, np.concatenate, parts, axis=axis)


def _stacked(parts: Sequence[Any], axis: int) -> _Symbol:
    index = (slice(None),) * (axis % (len(parts[0].shape) + 1)) + (None,)
    return _joined([part[index] for part in parts], axis)


def _call_for(step: _Symbol) -> Call | None:
    """The call that recomputes a step's value in place, or None for a view."""
    operation, out, operands = step.operation, step.value, list(map(_value_of, step.operands))
    first = operands[0]
    assert operation
    if operation in (operator.getitem, np.transpose, np.reshape):
        if np.may_share_memory(out, first):
            return None
        return partial(out.reshape(first.shape).__setitem__, ..., first)
    if operation is np.concatenate:
        return partial(np.concatenate, operands, step.options["axis"], out)
    if operation is np.sum and step.options["axis"] == first.ndim - 1:
        ones = np.ones((first.shape[-1], 1), np.float32)
        return _product(first, ones, out.reshape(*first.shape[:-1], 1))
    if operation is np.sum:
        return partial(first.sum, out=out, **step.options)
    if operation is np.matmul:
        second = operands[1] if isinstance(step.operands[1], _Symbol) else _aligned(operands[1])
        return _product(first, second, out)
    # NumPy has a fast path for operands that are numbers, or have exactly the shape of the result.
    for index, operand in enumerate(operands):
        if operand.size == 1:
            operands[index] = operand.reshape(())
        elif not isinstance(step.operands[index], _Symbol):
            operands[index] = np.broadcast_to(operand, out.shape).copy()
    if operation in (np.maximum, np.minimum):  # which take `out` only by name, and that is slower
        return partial(operation, *operands, out=out)
    return partial(operation, *operands, out)


def _product(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> Call:
    """A matrix product, by `dot` where possible, which has less overhead than `matmul`."""
    if second.ndim == 3 and len(second) == 1 and first.shape[:-2] == (1,):
        first, second, out = first[0], second[0], out[0]
    if second.ndim == 2 and first.ndim > 2 and first.flags.c_contiguous:
        first, out = first.reshape(-1, first.shape[-1]), out.reshape(-1, out.shape[-1])
    if first.ndim == second.ndim == 2:
        return partial(first.dot, second, out)
    return partial(np.matmul, first, second, out)


def _aligned(constant: np.ndarray) -> np.ndarray:
    """A copy that is aligned to a cache line, and so is read twice as fast."""
    memory = np.empty(constant.nbytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    copy = memory[start : start + constant.nbytes].view(constant.dtype).reshape(constant.shape)
    copy[...] = constant
    return copy
