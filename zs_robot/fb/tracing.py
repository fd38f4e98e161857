"""A tracer that compiles a NumPy function into a flat list of calls on preallocated arrays.

At the sizes of a control tick, most of NumPy's cost is in making views and allocating results, and
a trace does both only once. A traced function may not branch on values.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from zs_robot.arrays import Array
from zs_robot.fb.symbols import Symbol, value_of, varies

Call = Callable[[], object]
_CACHE_LINE = 64  # bytes
_VIEWS = (operator.getitem, np.transpose, np.reshape)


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
        symbols = [Symbol(np.array(x, np.float32, order="C")) for x in (*inputs, *settings)]
        for symbol in symbols[: len(inputs)]:
            symbol.varies = True
        result = function(*symbols)
        steps = _steps_to(result)
        _compute_in_place(steps)
        self._calls: list[Call] = []
        self._setting_calls: list[Call] = []
        for step in steps:
            self._add(step)
        self._inputs = [symbol.value for symbol in symbols[: len(inputs)]]
        self._settings = [symbol.value for symbol in symbols[len(inputs) :]]
        self._result = result.value
        self.set(*settings)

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

    def _add(self, step: Symbol) -> None:
        """Append the calls that recompute a step's value in place. A view needs none."""
        operation, out, first = step.operation, step.value, value_of(step.operands[0])
        calls = self._calls if step.varies else self._setting_calls
        assert operation
        if operation in _VIEWS:
            step.value = operation(first, step.options["argument"])
            if not np.may_share_memory(step.value, first):
                self._copy(step.operands[0], out.reshape(first.shape))
                step.value = out
        elif operation is np.concatenate:
            for part, slot in zip(step.operands, _slots(step), strict=True):
                if not np.shares_memory(value_of(part), slot):
                    self._copy(part, slot)
        elif operation is np.sum:
            calls.append(partial(first.sum, out=out, **step.options))
        elif operation is np.linalg.solve:
            system = list(map(value_of, step.operands))
            calls.append(lambda: np.copyto(out, np.linalg.solve(*system)))
        elif operation is np.matmul:
            second = step.operands[1]
            second = second.value if isinstance(second, Symbol) else aligned(second)
            calls.append(_product(first, second, out))
        else:
            operands = [self._elementwise(operand, out) for operand in step.operands]
            if operation in (np.maximum, np.minimum):  # these take `out` only by name
                calls.append(partial(operation, *operands, out=out))
            else:
                calls.append(partial(operation, *operands, out))

    def _elementwise(self, operand: Symbol | np.ndarray, out: np.ndarray) -> np.ndarray:
        """An operand as NumPy is quickest with it: contiguous, and like the result `out`.

        To copy it into that form takes less time than the set-up of NumPy's general loop.
        """
        value = value_of(operand)
        dtype = np.result_type(value, out)
        if value.dtype == dtype and value.flags.c_contiguous:
            if value.shape == out.shape:
                return value
            if value.size == 1 and varies(operand):
                return value.reshape(())
        expanded = np.empty(out.shape, dtype)
        self._copy(operand, expanded)
        return expanded

    def _copy(self, source: Symbol | np.ndarray, destination: np.ndarray) -> None:
        if isinstance(source, Symbol):
            calls = self._calls if source.varies else self._setting_calls
            calls.append(partial(operator.setitem, destination, ..., source.value))
        else:
            destination[...] = source


def _steps_to(result: Symbol) -> list[Symbol]:
    """The operations that the result depends on, in topological order."""
    steps: dict[int, Symbol] = {}

    def visit(symbol: Any) -> None:
        if isinstance(symbol, Symbol) and symbol.operation and id(symbol) not in steps:
            for operand in symbol.operands:
                visit(operand)
            steps[id(symbol)] = symbol

    visit(result)
    return list(steps.values())


def _compute_in_place(steps: list[Symbol]) -> None:
    """Move the parts of concatenations into their slots, where those are contiguous."""
    moved: set[int] = set()
    for step in reversed(steps):
        if step.operation is not np.concatenate:
            continue
        for part, slot in zip(step.operands, _slots(step), strict=True):
            source = _source_of(part)
            fits = source is not None and slot.flags.c_contiguous
            if fits and id(source) not in moved and source.value.dtype == slot.dtype:
                source.value = slot.reshape(source.shape)
                moved.add(id(source))


def _source_of(part: Any) -> Any:
    """The computed symbol that has the entries of `part` in the same order, or else None."""
    if not isinstance(part, Symbol) or part.operation is None:
        return None
    if part.operation not in _VIEWS:
        return part
    inner = part.operands[0]
    whole = part.value.size == inner.value.size and part.value.flags.c_contiguous
    return _source_of(inner) if whole and inner.value.flags.c_contiguous else None


def _slots(concatenation: Symbol) -> list[np.ndarray]:
    """The views of a concatenation's value that hold each of its parts."""
    axis = concatenation.options["axis"]
    ends = np.cumsum([part.shape[axis] for part in concatenation.operands])
    return np.split(concatenation.value, ends[:-1], axis)


def _product(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> Call:
    """A matrix product, by `dot` where possible, which has less overhead than `matmul`."""
    if second.ndim == 3 and len(second) == 1 and first.shape[:-2] == (1,):
        first, second, out = first[0], second[0], out[0]
    if second.ndim == 2 and first.ndim > 2 and first.flags.c_contiguous:
        first, out = first.reshape(-1, first.shape[-1]), out.reshape(-1, out.shape[-1])
    if first.ndim == second.ndim == 2:
        return partial(first.dot, second, out)
    return partial(np.matmul, first, second, out)


def aligned(constant: np.ndarray) -> np.ndarray:
    """A copy that is aligned to a cache line, and so is read twice as fast."""
    memory = np.empty(constant.nbytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    copy = memory[start : start + constant.nbytes].view(constant.dtype).reshape(constant.shape)
    copy[...] = constant
    return copy
