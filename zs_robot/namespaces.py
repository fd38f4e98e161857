"""NumPy and torch under one set of names, so that a simulation is written once for any device.

A function takes `xp = namespace_of(array)` from its input, and calls `xp.where` and the like. On a
device it then waits for nothing if it selects by masks, and gets its constants from `xp.constant`.
"""

import functools
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs_robot.arrays import Array


class Namespace:
    """NumPy's functions, and those few that torch spells otherwise."""

    _library: Any = np
    float_type: Any = np.float64
    """The type of a simulation's states."""

    def __getattr__(self, name: str) -> Any:
        self.__dict__[name] = member = getattr(self._library, name)
        return member

    def place(self, array: Array) -> Array:
        """An array of any namespace, as one of this. It may share their memory."""
        return on_host(array)

    def constant(self, array: np.ndarray) -> Array:
        """`place` for a small array whose values recur. Do not change the result."""
        return array

    def single(self, array: Array) -> Array:
        """An array as float32."""
        return self.asarray(array, dtype=self.float32)

    def columns(self, parts: Sequence[Array]) -> Array:
        """Arrays (n, k) side by side, as float32."""
        return np.concatenate(parts, 1, dtype=np.float32)

    def any_possible(self, mask: Array) -> bool:
        """Whether any of a mask may be true. Use it only to skip work that would change nothing."""
        return bool(mask.any())

    def possible_rows(self, mask: Array) -> Array:
        """An index of at least the rows where a mask (n,) is not zero."""
        return np.flatnonzero(mask)

    def generator(self, rng: np.random.Generator) -> np.random.Generator:
        """A source of this namespace's random arrays."""
        return rng


class TorchNamespace(Namespace):
    """torch on one device. No function reads a value back from it."""

    def __init__(self, device: Any) -> None:
        self._library = torch = importlib.import_module("torch")
        self.device, self.float_type, self.copy = device, torch.float32, torch.clone
        self._constants: dict[tuple[object, ...], Array] = {}
        for name in ("zeros", "ones", "full", "empty", "arange", "rand", "randn"):
            setattr(self, name, functools.partial(getattr(torch, name), device=device))

    def place(self, array: Array) -> Array:
        """A tensor on the device. Floating-point numbers become float32."""
        if isinstance(array, np.ndarray):
            array = array.astype(np.float32 if array.dtype.kind == "f" else array.dtype, order="C")
        return self.as_tensor(array, device=self.device)

    def constant(self, array: np.ndarray) -> Array:
        """A tensor that is copied to the device only when these values are first seen."""
        if (key := (array.tobytes(), array.shape, array.dtype)) not in self._constants:
            self._constants[key] = self.place(array)
        return self._constants[key]

    def columns(self, parts: Sequence[Array]) -> Array:
        """Tensors (n, k) side by side, as float32."""
        return self.concatenate(parts, 1).float()

    def any_possible(self, mask: Array) -> bool:
        """True, because to look at the mask would be to wait for the device."""
        return True

    def possible_rows(self, mask: Array) -> Array:
        """All rows."""
        return slice(None)

    def generator(self, rng: np.random.Generator) -> Any:
        """Torch's random numbers, which `torch.manual_seed` seeds."""
        return TorchGenerator(self)


class TorchGenerator:
    """The methods of `np.random.Generator` that simulations use, drawing on a device."""

    def __init__(self, xp: TorchNamespace) -> None:
        self._xp = xp

    def random(self, size: Any) -> Array:
        """Numbers from 0 to just below 1."""
        return self._xp.rand(size)

    def standard_normal(self, size: Any, dtype: object = None) -> Array:
        """Normal numbers with a standard deviation of 1, always as float32."""
        return self._xp.randn(size)

    def uniform(self, low: Array, high: Array, size: Any) -> Array:
        """Numbers from `low` to `high`."""
        return low + (high - low) * self.random(size)

    def normal(self, mean: Array, deviation: Array) -> Array:
        """Normal numbers in the shape of `mean`."""
        return mean + deviation * self.standard_normal(mean.shape)

    def exponential(self, means: Array) -> Array:
        """Exponential numbers in the shape of `means`."""
        return -means * self._xp.log1p(-self.random(means.shape))

    def integers(self, high: Array, *, size: Any) -> Array:
        """Integers from 0 to just below `high`."""
        return (high * self._xp.rand(size, dtype=self._xp.float64)).long()

    def choice(self, options: Sequence[int], size: int, *, p: Sequence[float]) -> Array:
        """Some of `options`, each with its chance in `p`."""
        passed = self.random((size, 1)) > self._xp.constant(np.cumsum(p)[:-1])
        return self._xp.constant(np.array(options))[passed.sum(1)]


HOST = Namespace()


@functools.cache
def namespace_on(device: Any) -> Namespace:
    """The namespace of tensors on a `torch.device`."""
    return TorchNamespace(device)


def namespace_of(array: Array) -> Namespace:
    """The namespace of a NumPy array, a number or a tensor."""
    return namespace_on(array.device) if hasattr(array, "is_cuda") else HOST


def on_host(array: Array) -> np.ndarray:
    """An array of any namespace as a NumPy array. It may share their memory."""
    return array if namespace_of(array) is HOST else array.numpy(force=True)
