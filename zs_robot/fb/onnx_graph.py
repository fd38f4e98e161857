"""A traced function as an ONNX graph, for batches of any size."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from zs_robot.arrays import Array
from zs_robot.fb.tracing import Symbol, steps_to

_OPSET, _IR_VERSION = 17, 8
_KINDS: dict[Any, str] = {
    np.absolute: "Abs",
    np.add: "Add",
    np.concatenate: "Concat",
    np.cos: "Cos",
    np.divide: "Div",
    np.exp: "Exp",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.power: "Pow",
    np.sin: "Sin",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
    np.tanh: "Tanh",
}


def onnx_graph(
    function: Callable[..., Mapping[str, Array]], examples: Mapping[str, np.ndarray]
) -> onnx.ModelProto:
    """From the named `examples`, in their order, to the function's named results. In float32."""
    inputs = {name: Symbol(np.array(x, np.float32)) for name, x in examples.items()}
    outputs, writer = function(*inputs.values()), _Writer(inputs)
    for step in steps_to(outputs.values()):
        writer.write(step)
    nodes = [helper.make_node("Identity", [writer.name(x)], [n]) for n, x in outputs.items()]
    graph = helper.make_graph(
        writer.nodes + nodes, "zs_robot", _declared(inputs), _declared(outputs), writer.constants
    )
    versions = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(
        graph, opset_imports=versions, ir_version=_IR_VERSION, producer_name="zs_robot"
    )


def _declared(symbols: Mapping[str, Symbol]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *symbol.shape[1:]])
        for name, symbol in symbols.items()
    ]


class _Writer:
    def __init__(self, inputs: Mapping[str, Symbol]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names = {id(symbol): name for name, symbol in inputs.items()}
        self._stored: dict[tuple[object, ...], str] = {}

    def name(self, operand: Symbol | np.ndarray) -> str:
        if isinstance(operand, Symbol):
            return self._names[id(operand)]
        key = (operand.dtype, operand.shape, operand.tobytes())
        if key not in self._stored:
            self._stored[key] = f"constant{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(operand, self._stored[key]))
        return self._stored[key]

    def write(self, step: Symbol) -> None:
        operation, options, names = step.operation, step.options, [*map(self.name, step.operands)]
        if operation is np.transpose:
            name = self._node("Transpose", names, perm=options["order"])
        elif operation is np.sum:
            axes = self._integers([options["axis"]])
            name = self._node("ReduceSum", [*names, axes], keepdims=int(options["keepdims"]))
        elif operation in (operator.getitem, np.reshape):
            if cuts := _cuts(options.get("key", ()), step.operands[0].shape):
                names = [self._node("Slice", [*names, *map(self._integers, np.transpose(cuts))])]
            # The first axis takes up any change in the size of the batch.
            name = self._node("Reshape", [*names, self._integers([-1, *step.shape[1:]])])
        else:
            name = self._node(_KINDS[operation], names, **options)
        self._names[id(step)] = name

    def _node(self, kind: str, inputs: Sequence[str], **attributes: Any) -> str:
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def _integers(self, values: Any) -> str:
        return self.name(np.array(values, np.int64))


def _cuts(key: Sequence[Any], shape: tuple[int, ...]) -> list[tuple[int, int, int, int]]:
    """The start, end, axis and step of each part of an index that leaves something out."""
    parts, cuts = [part for part in key if part is not None], []
    if ... in parts:
        at = parts.index(...)
        parts[at : at + 1] = [slice(None)] * (len(shape) - len(parts) + 1)
    for axis, part in enumerate(parts):
        cut = slice(part, part + 1 or None) if isinstance(part, int) else part
        if cut != slice(None):
            start, end, step = cut.indices(shape[axis])
            cuts.append((start, end, axis, step))
    return cuts
