"""Reads a `.tflite` file as a stored model, with a signature for each way to call it."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dfgraph.converters.building import building
from dfgraph.converters.tflite import schema
from dfgraph.converters.tflite.container import Container, TensorInfo
from dfgraph.converters.tflite.flatbuffer import DamageError, Table
from dfgraph.converters.tflite.program import Program
from dfgraph.core.tensor import Tensor
from dfgraph.formats import StoredModel
from dfgraph_proto.files import read_whole
from dfgraph_proto.nodes import rename_leaders

_Ends = tuple[dict[str, Tensor], dict[str, Tensor]]

# How offsets, indices and operands that make no sense come to light.
_DAMAGE = (DamageError, struct.error, LookupError, ArithmeticError, AttributeError)


def read_tflite(path: Path) -> StoredModel:
    data = read_whole(path)
    with building() as model, np.errstate(all="ignore"):
        try:
            signatures = _signatures(program := Program(Container(data), model))
        except NotImplementedError as error:
            raise ValueError(f"{error} are not supported") from None
        except _DAMAGE as error:
            reason = error if isinstance(error, DamageError) else "its parts do not fit together"
            raise ValueError(f"it is truncated or damaged ({reason}). Copy it again.") from None
        stored = model.finish_all([path], "TFLite model", signatures)
    _rename(stored, program.names)
    return replace(stored, constants=program.weights)


def _rename(model: StoredModel, names: Mapping[str, str]) -> None:
    def renamed(edge: str) -> str:
        name, colon, index = edge.removeprefix("^").partition(":")
        return "^" * edge.startswith("^") + names.get(name, name) + colon + index

    for node in model.graph_def.node:
        node.name = renamed(node.name)
        node.input[:] = map(renamed, node.input)
        rename_leaders(node, renamed)
    for signature in model.meta_graph.signature_def.values():
        for info in signature.outputs.values():
            info.name = renamed(info.name)


def _signatures(program: Program) -> dict[str, _Ends]:
    declared = [each.read_as(schema.SIGNATURE) for each in program.container.root.signatures]
    found = {}
    for each in declared or [Table(b"", None, schema.SIGNATURE)]:
        inputs, outputs = program.run(each.subgraph)
        found[each.key or "serving_default"] = (
            _by_key(program, each.subgraph, inputs, each.inputs),
            _by_key(program, each.subgraph, outputs, each.outputs),
        )
    return found


def _by_key(
    program: Program, subgraph: int, tensors: Mapping[TensorInfo, Tensor], entries: Sequence[Table]
) -> dict[str, Tensor]:
    """Name tensors as the signature does, or else as the file does, in the subgraph's order."""
    program.container.count_visits(len(entries))
    keys: dict[TensorInfo, list[str]] = {}
    for entry in (each.read_as(schema.SIGNATURE_ENTRY) for each in entries):
        keys.setdefault(program.info(subgraph, entry.tensor), []).append(entry.name)
    found: dict[str, Tensor] = {}
    for info, tensor in tensors.items():
        for key in keys.get(info, [info.name]):
            is_usable = key and key.isprintable() and key not in found
            found[key if is_usable else tensor.op.name] = tensor
    return found
