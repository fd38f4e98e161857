"""An `MLP` for one input at a time, on fixed memory: the form in which a tick runs an actor."""

from collections.abc import Sequence

import numpy as np

from zs_robot.fb.tracing import aligned


class SingleMLP:
    """SiLU hidden layers and a linear output in float32, with four NumPy calls a layer.

    Each layer's input ends with a 1, so that its bias is a row of its matrix. A hidden layer's
    matrix is halved, since SiLU(2h) = h + h·tanh(h).

    Args:
        layers: Each layer's weight (outputs, inputs) and bias, as `MLP.layers` has them.
    """

    def __init__(self, layers: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        *hidden, self._last = (aligned(np.vstack([w.T, b], dtype="f4")) for w, b in layers)
        inputs = [aligned(np.ones(len(matrix), "f4")) for matrix in (*hidden, self._last)]
        self.inputs = inputs[0][:-1]
        """The input, which the caller fills in."""
        self._hidden = [
            (before, aligned(matrix / 2), aligned(matrix[0]), after[:-1])
            for matrix, before, after in zip(hidden, inputs, inputs[1:], strict=False)
        ]
        self._features, self._outputs = inputs[-1], aligned(self._last[0])

    def set_first_bias(self, bias: np.ndarray) -> None:
        """Replace the bias of the first hidden layer."""
        np.multiply(bias, 0.5, self._hidden[0][1][-1])

    def __call__(self) -> np.ndarray:
        """The output for `inputs`. The next call overwrites it."""
        for inputs, matrix, half, outputs in self._hidden:
            inputs.dot(matrix, half)
            np.tanh(half, outputs)
            outputs *= half
            outputs += half
        return self._features.dot(self._last, self._outputs)
