"""Runs a traced function again as a flat list of NumPy calls, on memory that stays in place.

Views are made once, nothing is allocated, and nothing unused is worked out. At the sizes of a
tick, those are most of the cost.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from zs_robot.arrays import Array
from zs_robot.fb.tracing import Symbol, steps_to, value_of

Call = Callable[[], object]
_LINE = 64  # bytes of the cache


class Replay:
    """`function(*inputs, *settings)` in float32, at the shapes of those examples, for one thread.

    What depends on the settings alone is worked out when they are set.
    """

    def __init__(
        self,
        function: Callable[..., Array],
        inputs: Sequence[np.ndarray],
        settings: Sequence[np.ndarray] = (),
    ) -> None:
        symbols = [Symbol(np.array(x, np.float32, order="C")) for x in (*inputs, *settings)]
        result = function(*symbols)
        self._inputs = [symbol.value for symbol in symbols[: len(inputs)]]
        self._settings = [symbol.value for symbol in symbols[len(inputs) :]]
        self._result = result.value
        self._calls: list[Call] = []
        self._setting_calls: list[Call] = []
        varying = set(map(id, symbols[: len(inputs)]))
        for step in steps_to([result]):
            if varying.intersection(map(id, step.operands)):
                varying.add(id(step))
            if call := _call_for(step):
                (self._calls if id(step) in varying else self._setting_calls).append(call)

    def set(self, *settings: np.ndarray) -> None:
        """Replace the settings. One row stands for all."""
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


def _call_for(step: Symbol) -> Call | None:
    """What brings the step's value up to date. A view needs nothing."""
    operation, out, operands = step.operation, step.value, list(map(value_of, step.operands))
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
        second = operands[1] if isinstance(step.operands[1], Symbol) else _aligned(operands[1])
        return _product(first, second, out)
    # NumPy has a short way for operands that are numbers, or have the very shape of the result.
    for index, operand in enumerate(operands):
        if operand.size == 1:
            operands[index] = operand.reshape(())
        elif not isinstance(step.operands[index], Symbol):
            operands[index] = np.broadcast_to(operand, out.shape).copy()
    if operation in (np.maximum, np.minimum):  # which take `out` only by name, and that is slower
        return partial(operation, *operands, out=out)
    return partial(operation, *operands, out)


def _product(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> Call:
    """By `dot` where that does the same, as it takes less time to begin."""
    if second.ndim == 3 and len(second) == 1 and first.shape[:-2] == (1,):
        first, second, out = first[0], second[0], out[0]
    if second.ndim == 2 and first.ndim > 2 and first.flags.c_contiguous:
        first, out = first.reshape(-1, first.shape[-1]), out.reshape(-1, out.shape[-1])
    if first.ndim == second.ndim == 2:
        return partial(first.dot, second, out)
    return partial(np.matmul, first, second, out)


def _aligned(constant: np.ndarray) -> np.ndarray:
    """A copy that begins on a line of the cache, from where it is read twice as fast."""
    memory = np.empty(constant.nbytes + _LINE, np.uint8)
    start = -memory.ctypes.data % _LINE
    copy = memory[start : start + constant.nbytes].view(constant.dtype).reshape(constant.shape)
    copy[...] = constant
    return copy
