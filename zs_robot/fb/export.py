"""Export of a model's networks as ONNX files, each checked against the networks on NumPy."""

import json
import logging
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator

from zs_robot.arrays import NUMPY, Array, Backend
from zs_robot.errors import InputError
from zs_robot.fb.device import torch_backend
from zs_robot.fb.model_folder import Model
from zs_robot.kinds import registry

FORMAT_VERSION = 2
_OPSET = 18
_TRACED_ROWS, _CHECKED_ROWS = 3, 256


class Graph(NamedTuple):
    """A function of float32 batches, to be written as one ONNX file."""

    function: Callable[..., Array]
    inputs: tuple[str, ...]
    output: str
    purpose: str
    tolerance: float = 1e-3
    """The largest difference from the model that passes, as a share of the largest output."""


class ExportPart(Protocol):
    """The part `export` of a kind."""

    METADATA_FILE: str | None
    """The name of a JSON file that repeats the metadata, if there is to be one."""

    def graphs(self, model: Model, backend: Backend) -> dict[str, Graph]:
        """The functions on `backend`, by file name. They read the batch's size as `x.shape[0]`."""

    def samples(self, model: Model, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """A random batch of each of the graphs' inputs, by name."""

    def metadata(self, model: Model) -> dict[str, Any]:
        """The constants that a program needs to run the graphs, as JSON values."""


class Exported(NamedTuple):
    """The content of one file, and a line that describes it."""

    content: bytes
    summary: str


def file_names(model: Model) -> list[str]:
    """The files that `export` gives for this model."""
    part = _export_part(model)
    return [*part.graphs(model, NUMPY), *filter(None, [part.METADATA_FILE])]


def export(model: Model) -> dict[str, Exported]:
    """The files, by name. A graph that differs from the model raises InputError."""
    part, description, files = _export_part(model), model.robot.description, {}
    metadata = {
        "model": model.identity,
        "robot": description.name,
        "kind": description.kind,
        "format_version": FORMAT_VERSION,
        **part.metadata(model),
    }
    properties = {key: x if isinstance(x, str) else json.dumps(x) for key, x in metadata.items()}
    samples = part.samples(model, _CHECKED_ROWS, np.random.default_rng(0))
    references = part.graphs(model, NUMPY)
    for name, graph in part.graphs(model, torch_backend(torch.device("cpu"), plain=True)).items():
        inputs = {key: samples[key].astype(np.float32) for key in graph.inputs}
        proto = to_onnx(graph, inputs)
        onnx.helper.set_model_props(proto, properties)
        onnx.checker.check_model(proto, full_check=True)
        (actual,) = ReferenceEvaluator(proto).run(None, inputs)
        expected = references[name].function(*inputs.values())
        difference = float(np.abs(actual - expected).max() / np.abs(expected).max())
        verdict = f"differs from the model by {difference:.0e} of the largest output"
        if not difference <= graph.tolerance:
            raise InputError(f"{name} {verdict}")
        summary = f"{', '.join(graph.inputs)} -> {graph.output}; {verdict}"
        files[name] = Exported(proto.SerializeToString(), summary)
    if part.METADATA_FILE:
        text = json.dumps(metadata, indent=2) + "\n"
        files[part.METADATA_FILE] = Exported(text.encode(), "the metadata of these files")
    return files


def to_onnx(graph: Graph, examples: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """A graph of torch functions as ONNX, for batches of any size."""
    module, batch = torch.nn.Module(), torch.export.Dim("batch")
    module.forward = lambda *inputs: graph.function(*inputs)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns that torchvision is missing
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            tuple(torch.tensor(examples[name][:_TRACED_ROWS]) for name in graph.inputs),
            input_names=graph.inputs,
            output_names=[graph.output],
            dynamic_shapes=(({0: batch},) * len(graph.inputs),),
            opset_version=_OPSET,
            dynamo=True,
            optimize=False,  # the optimiser takes the 1e-12 in `norm` for zero, and drops it
            verbose=False,
        )
    assert program
    proto = program.model_proto
    proto.doc_string = proto.graph.doc_string = graph.purpose
    for element in (proto.graph, *proto.graph.node):  # stack traces, with the user's file paths
        element.ClearField("metadata_props")
    return proto


def _export_part(model: Model) -> ExportPart:
    if not model.pretrained:
        raise InputError("this model has learned only from demonstrations, and has no actor")
    return registry.part(model.robot.description.kind, "export")
