"""The encoder of an environment's flattened observations, on any array backend."""

import math
from collections.abc import Mapping

import numpy as np

from zs_robot.arrays import Array, Backend
from zs_robot.environments.spaces import Layout
from zs_robot.fb.mlp import MLP

_CHANNELS, _CODE = 32, 128
_PATCHES = 22  # along the longer side of an image, at most
_KERNEL, _SMALL = 3, 7  # maps are halved until no side is longer than _SMALL
_OUTLIER = 10.0  # standard deviations


class Encoder:
    """An input stage that standardises vectors, and runs images through a small CNN."""

    def __init__(self, name: str, layout: Layout) -> None:
        self._name, self._layout = name, layout
        self.size = layout.vector + (_CODE if layout.image else 0)
        """The width of the output."""
        self.layer_sizes: dict[str, tuple[int, ...]] = {}
        if layout.image:
            height, width, channels = layout.image
            self._patch = patch = min(math.ceil(max(height, width) / _PATCHES), height, width)
            height, width, sizes = height // patch, width // patch, [patch**2 * channels]
            while max(height, width) > _SMALL and min(height, width) >= _KERNEL:
                height, width = (height - 1) // 2, (width - 1) // 2
                sizes.append(_KERNEL**2 * _CHANNELS)
            layers = [*((size, _CHANNELS) for size in sizes), (height * width * _CHANNELS, _CODE)]
            self.layer_sizes = {f"{name}.layer{i}": layer for i, layer in enumerate(layers)}

    def statistics(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The fixed weights that standardise rows like these. All pixels share one scale."""
        spread, pixels = rows.std(0, dtype=np.float32), self._layout.pixels
        spread[:pixels] = np.sqrt(np.square(spread[:pixels]).sum() / max(pixels, 1))
        scale = 1 / np.where(spread > 1e-6, spread, 1)
        return {f"mean.{self._name}": rows.mean(0), f"scale.{self._name}": scale}

    def standardise(self, rows: Array, weights: Mapping[str, Array]) -> Array:
        """The rows, scaled to zero mean and unit variance, with outliers clipped."""
        centred = rows - weights[f"mean.{self._name}"]
        return (centred * weights[f"scale.{self._name}"]).clip(-_OUTLIER, _OUTLIER)

    def __call__(self, rows: Array, weights: Mapping[str, Array], backend: Backend) -> Array:
        """Codes (n, size) for rows (n, pixels + vector)."""
        rows, xp = self.standardise(rows, weights), backend.xp
        if not self._layout.image:
            return rows

        def layer(name: str, x: Array) -> Array:
            return MLP(name, weights, backend).activated(x)

        first, *middle, last = self.layer_sizes
        count, pixels, patch = len(rows), self._layout.pixels, self._patch
        x = rows[:, :pixels].reshape(count, *self._layout.image)
        height, width = x.shape[1] // patch, x.shape[2] // patch
        x = x[:, : height * patch, : width * patch].reshape(count, height, patch, width, -1)
        x = layer(first, x.swapaxes(2, 3).reshape(count, height, width, -1))
        for name in middle:
            height, width = x.shape[1] - _KERNEL + 1, x.shape[2] - _KERNEL + 1
            shifts = np.ndindex(_KERNEL, _KERNEL)
            windows = [x[:, i : i + height : 2, j : j + width : 2] for i, j in shifts]
            x = layer(name, xp.concatenate(windows, -1))
        return xp.concatenate([layer(last, x.reshape(count, -1)), rows[:, pixels:]], -1)
