"""The multilayer perceptron, on any array backend."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from zs_robot.arrays import Array, Backend


class MLP:
    """SiLU hidden layers and a linear output, stored as `NAME.INDEX.weight` and `.bias`."""

    def __init__(self, name: str, weights: Mapping[str, Array], backend: Backend) -> None:
        self._backend = backend
        self.layers: list[tuple[Array, Array]] = []
        while f"{name}.{len(self.layers)}.weight" in weights:
            layer = f"{name}.{len(self.layers)}"
            self.layers.append((weights[f"{layer}.weight"], weights[f"{layer}.bias"]))

    def __call__(self, inputs: Array) -> Array:
        """The outputs (n, outputs) for inputs (n, inputs)."""
        return self._backend.output_layer(self.hidden(inputs), *self.layers[-1])

    def hidden(self, inputs: Array) -> Array:
        """The activations of the last hidden layer."""
        for weight, bias in self.layers[:-1]:
            inputs = self._backend.hidden_layer(inputs, weight, bias)
        return inputs

    def activated(self, inputs: Array) -> Array:
        """The outputs with SiLU applied to them too, for a network that feeds another."""
        return self._backend.hidden_layer(self.hidden(inputs), *self.layers[-1])


def initial_mlp(
    name: str,
    sizes: Sequence[int],
    rng: np.random.Generator,
    output_gain: float = 1.0,
    hidden_gain: float = 1.0,
) -> dict[str, np.ndarray]:
    """Random weights and zero biases for layers of these widths, inputs first."""
    weights = {}
    for index, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
        gain = output_gain if index == len(sizes) - 2 else hidden_gain
        weight = rng.normal(0, gain / inputs**0.5, (outputs, inputs))
        weights[f"{name}.{index}.weight"] = weight.astype(np.float32)
        weights[f"{name}.{index}.bias"] = np.zeros(outputs, np.float32)
    return weights


def random_layers(
    networks: Mapping[str, Sequence[int]], rng: np.random.Generator, near_zero: tuple[str, ...] = ()
) -> dict[str, np.ndarray]:
    """`initial_mlp` for several networks. Those named in `near_zero` start with small outputs."""
    weights: dict[str, np.ndarray] = {}
    for name, sizes in networks.items():
        weights |= initial_mlp(name, sizes, rng, 0.05 if name.startswith(near_zero) else 1.2, 1.2)
    return weights
