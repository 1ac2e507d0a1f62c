"""The writer of ONNX files."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dfgraph import formats
from dfgraph.backends.onnx import engine, rows, versions  # noqa: F401  (`rows` fills the table)
from dfgraph.backends.onnx.builder import OnnxBuilder, shaped
from dfgraph.backends.onnx.cleaning import clean
from dfgraph.backends.onnx.flow import Obstacles, translate_tensors
from dfgraph.backends.onnx.graph import OPSET, OnnxGraph, Wire, stored_dtype
from dfgraph.backends.onnx.serializing import declare_rank, store_inline, to_model
from dfgraph.backends.onnx.table import stored_dims
from dfgraph.core.gc_pause import collector_paused
from dfgraph.core.static import constant_value
from dfgraph.exporting import onnx_inputs, preparing
from dfgraph.exporting.onnx_refusals import explain
from dfgraph.exporting.options import Exported, Options
from dfgraph.exporting.preparing import Prepared
from dfgraph.exporting.proving import prove
from dfgraph.exporting.sources import opened
from dfgraph_proto.files import StrPath, copy_whole, is_stream, make_parent, write_whole
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import Array

_INLINE_BYTES = 1024  # Shape inference reads small constants, but no external ones.
_PAGE_BYTES = 4096  # Weights that start on a page can be mapped into memory.

_Perms = Mapping[str, list[int]]


def write(origin: StrPath, path: Path, options: Options) -> Exported:
    versions.check_opset(opset := options.opset or OPSET)
    with opened(origin, path, options) as source, tempfile.TemporaryDirectory() as scratch:
        prepared = preparing.cut(source, at_pipelines=True)
        onnx_inputs.require_some(prepared)
        onnx_inputs.fix_defaults(prepared)
        scalars = onnx_inputs.choose_ranks(prepared)
        preparing.freeze(prepared, simplify=True, fits_protobuf=False)
        onnx_inputs.declare_depths(prepared)
        onnx_inputs.mention_switches(prepared)
        options.progress("Translating to ONNX")
        perms = onnx_inputs.channels_first(prepared) if options.channels_first else {}
        names = _output_names(prepared)
        folder = Path(scratch)
        weights, probed = folder / f"{path.name}.data", folder / "probe" / "weights"

        def draft(part: Prepared, names: Mapping[str, str], weights: Path) -> tuple[Any, _Runner]:
            graph = _translate(part, scalars, perms, opset)
            make_parent(weights)
            with _store_for(graph, weights) as store:
                model = to_model(graph, list(part.inputs), list(names.values()), opset, store)
            (file := weights.with_name("draft")).write_bytes(model.SerializeToString())
            return model, _Runner(part, str(file), names, perms)

        model, runner = draft(prepared, names, weights)
        comparison = prove(
            prepared, runner.run, lambda part: draft(part, _output_names(part), probed)[1].run
        )
        if comparison:
            runner.session  # noqa: B018  (It must load, even if nothing could be compared.)
        for output in model.graph.output:
            declare_rank(output, runner.rank_of)
        options.progress(f"Writing {path}")
        files = [path]
        if weights.exists():
            if is_stream(path):
                raise ValueError(f"The weights need a file of their own, and {path} is no file.")
            files.append(path.with_name(weights.name))
            formats.check_output(files[1], source.stored.files if source.stored else ())
        make_parent(path)
        for target in files[1:]:
            copy_whole(weights, target)
        write_whole(path, model.SerializeToString())
    outputs = {name: prepared.outputs[key] for key, name in names.items()}
    nodes = _count_nodes(model.graph), "node"
    ends = prepared.inputs, outputs, prepared.states
    return Exported(files, nodes, prepared.graph_def, *ends, comparison)


@collector_paused()
def _translate(prepared: Prepared, scalars: set[str], perms: _Perms, opset: int) -> OnnxGraph:
    out, find = OnnxBuilder(is_frozen=True, opset=opset), prepared.graph.get_tensor_by_name
    given = {}
    for key, name in prepared.inputs.items():
        tensor = find(name)
        sizes = () if name in scalars else stored_dims(tensor)
        out.graph.inputs.append(wire := Wire(stored_dtype(tensor.dtype), sizes))
        given[tensor], out.scope = wire, key
        has_default = tensor.op.type == "PlaceholderWithDefault"
        if sizes and key in perms:
            wire.dims = tuple([sizes[axis] for axis in perms[key]])
            given[tensor] = out.transpose(wire, np.argsort(perms[key]).tolist())
        elif has_default and (default := constant_value(tensor.op.inputs[0])) is not None:
            out.graph.defaults[wire] = np.asarray(out.constant(default, tensor.dtype).constant)
    wanted = [find(name) for name in prepared.outputs.values() if ":" in name]
    try:
        results = translate_tensors(out, given, wanted)
    except Obstacles as obstacles:
        raise ValueError(explain(obstacles, prepared)) from None
    for tensor, wire in (*given.items(), *zip(wanted, results, strict=True)):
        if wire.is_sequence or wire.dtype.is_handle:
            raise ValueError(f"{tensor.name!r} is a handle, so ONNX cannot take it or give it.")
        shaped(wire, stored_dims(tensor))
    out.graph.outputs += results
    clean(out.graph, opset)
    versions.convert(out.graph, opset)
    return out.graph


def _count_nodes(graph: Any) -> int:
    inner = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return len(graph.node) + sum(map(_count_nodes, inner))


def _output_names(prepared: Prepared) -> dict[str, str]:
    """Return each output's name. In ONNX it can be an input's only if it is that very input."""
    names = {}
    for key, tensor in prepared.outputs.items():
        name = key
        if ":" not in tensor:  # What an update op does is in the outputs for state.
            if not prepared.states:
                raise ValueError(f"{tensor!r} gives no tensor, so an ONNX file cannot have it.")
            continue
        if prepared.inputs.get(key, tensor) != tensor:
            while name in prepared.inputs or name in prepared.outputs:
                name += "_output"
            warnings.warn(
                f"An ONNX output cannot have an input's name, so the output {key!r} is {name!r}.",
                stacklevel=4,
            )
        names[key] = name
    return names


@contextmanager
def _store_for(graph: OnnxGraph, weights: Path) -> Iterator[Any]:
    """Give the way to store constants: in `weights`, if one file could not hold everything."""
    wires = {wire for node in graph.walk() for wire in node.inputs if wire} | set(graph.outputs)
    arrays = [*(x.constant for x in wires if x.constant is not None), *graph.defaults.values()]
    if sum(each.nbytes for each in arrays) < 0.95 * limits.file_bytes:  # Nodes take room too.
        yield store_inline
        return
    with weights.open("wb") as file:
        yield lambda tensor, array: _store_outside(file, weights.name, tensor, array)


def _store_outside(file: BinaryIO, name: str, tensor: Any, array: Array) -> None:
    if array.nbytes <= _INLINE_BYTES:
        store_inline(tensor, array)
        return
    file.write(bytes(-file.tell() % _PAGE_BYTES))
    tensor.data_location = tensor.EXTERNAL
    for key, value in {"location": name, "offset": file.tell(), "length": array.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write(np.ascontiguousarray(array).view(np.uint8).data)


class _Runner:
    """Runs the draft in ONNX Runtime, on values as the source takes and gives them."""

    def __init__(self, prepared: Prepared, path: str, names: Mapping[str, str], perms: _Perms):
        self._prepared, self._names, self._perms = prepared, names, perms
        self._ranks: dict[str, int] = {}
        self._path = path

    @cached_property
    def session(self) -> Any:
        try:
            return engine.session(self._path, intra_op_num_threads=1)
        except engine.failures() as error:
            raise ValueError(f"ONNX Runtime cannot load the new file: {error}") from None

    def run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        given = {key: engine.to_runtime(x) for key, x in feeds.items()}
        given |= {key: given[key].transpose(perm) for key, perm in self._perms.items()}
        if unfed := [x.name for x in self.session.get_inputs() if x.name not in given]:
            raise NotImplementedError(f"the input {unfed[0]!r} needs a value from --feed")
        try:
            results = dict(zip(self._names, self.session.run(None, given), strict=True))
        except engine.failures() as error:
            raise ValueError(f"The new file fails where the original runs: {error}") from None
        self._ranks = {self._names[key]: x.ndim for key, x in results.items()}
        find, tensors = self._prepared.graph.get_tensor_by_name, self._prepared.outputs
        return {key: engine.from_runtime(x, find(tensors[key]).dtype) for key, x in results.items()}

    def rank_of(self, output: str) -> int:
        """Return the rank that an output had in the last run, or else the one that is inferred."""
        ranks = self._ranks or {each.name: len(each.shape) for each in self.session.get_outputs()}
        return ranks[output]
