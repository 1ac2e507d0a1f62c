"""The writers of plain weights: `.npz` and `.safetensors`."""

from __future__ import annotations

import re
import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from dfgraph import transforms
from dfgraph.core import dtypes
from dfgraph.exporting import averages
from dfgraph.exporting.options import Exported, Options
from dfgraph.exporting.preparing import choose_outputs
from dfgraph.exporting.sources import Source, opened
from dfgraph.formats.stripped_constants import left_out_names, refuse_left_out
from dfgraph.formats.weights import weights
from dfgraph.inference.results import save_results
from dfgraph.transforms.capturing import needed_values
from dfgraph.transforms.comparing import Comparison
from dfgraph_proto import GraphDef
from dfgraph_proto.files import StrPath, copy_whole, making_parent
from dfgraph_proto.tensors import Array, decode_tensor

# A part of the name, or of the checkpoint's key, of what only an optimizer reads.
_SLOT = re.compile(
    r"(^|/)(Adam(W|ax)?|AdaMax|Nadam|(Proximal)?Adagrad(DA)?|Adadelta|Ftrl|Momentum|RMS[Pp]rop|SGD"
    r"|adam_[mv]|beta[12]_power|\.OPTIMIZER_SLOT)(_\d+)?(/|$)"
)
_OPTIMIZER_OBJECT = re.compile(
    r"((^|[/_])optimizer/|^keras_api/metrics/|^save_counter/).*ATTRIBUTES"
)
_READ = re.compile(r"(.*/)?(read|ReadVariableOp(_\d+)?)")
_APPLY = re.compile(r"(Resource)?(Sparse)?Apply.*")

_Save = Callable[[Mapping[str, Array], Path], Mapping[str, bytes]]
"""Writes arrays to a file, and returns the bytes of each as it reads them back."""


def write_npz(origin: StrPath, path: Path, options: Options) -> Exported:
    def save(arrays: Mapping[str, Array], file: Path) -> dict[str, bytes]:
        save_results(arrays, file.with_suffix(".npz"))
        with np.load(file.with_suffix(".npz").replace(file)) as stored:
            return {
                name: stored[f"{name}.npy"].astype(arrays[name].dtype).tobytes() for name in stored
            }

    return _write(origin, path, options, save)


def write_safetensors(origin: StrPath, path: Path, options: Options) -> Exported:
    def save(arrays: Mapping[str, Array], file: Path) -> dict[str, bytes]:
        import safetensors.numpy

        try:
            safetensors.numpy.save_file(dict(arrays), file)
        except safetensors.SafetensorError as error:
            raise ValueError(f"Cannot write {path}: {error}. Try .npz.") from None
        stored = safetensors.deserialize(file.read_bytes())  # type: ignore[no-untyped-call]
        return {name: each["data"] for name, each in stored}

    return _write(origin, path, options, save)


def _write(origin: StrPath, path: Path, options: Options, save: _Save) -> Exported:
    with opened(origin, path, options, needs_graph=bool(options.outputs)) as source:
        options.progress("Reading the weights")
        found = _weights(source)
    if texts := [name for name, value in found.items() if value.dtype.hasobject]:
        more = f" and {len(texts) - 1:,} more" if texts[1:] else ""
        warnings.warn(f"Strings are no weights, so {texts[0]!r}{more} is left out.", stacklevel=4)
    arrays = {x: np.asarray(found[x], order="C") for x in sorted(found.keys() - set(texts))}
    if not arrays:
        raise ValueError(f"{origin} has no weights.")
    options.progress(f"Writing {path}")
    with tempfile.TemporaryDirectory() as folder:
        read = save(arrays, file := Path(folder, "weights"))
        if wrong := [name for name, each in arrays.items() if read.get(name) != each.tobytes()]:
            raise ValueError(f"{path} cannot hold {wrong[0]!r}: it reads back changed.")
        with making_parent(path):
            copy_whole(file, path)
    comparison = Comparison(differences=dict.fromkeys(arrays, 0.0))
    return Exported([path], (len(arrays), "array"), source.graph_def, comparison=comparison)


def _weights(source: Source) -> dict[str, Array]:
    options, stored, graph_def = source.options, source.stored, source.graph_def
    is_cut = bool(options.outputs or options.signature)
    if stored and stored.constants:
        if is_cut or options.moving_averages:
            raise ValueError(
                f"The weights of a {stored.form} are exported all together. Leave out --outputs, "
                "--signature and --moving-averages."
            )
        return dict(stored.constants)
    if is_cut:
        graph_def = transforms.bind(
            graph_def, {}, choose_outputs(source.ends, options.outputs).values()
        )
    slots = _slots(graph_def)

    def is_wanted(name: str, key: str = "") -> bool:
        is_slot = name in slots or _SLOT.search(f"{name}/{key}") or _OPTIMIZER_OBJECT.search(key)
        return options.optimizer_slots or not is_slot

    if stored and stored.has_values and not is_cut:
        listed = weights(stored)
        # A saver that is given tensors' names keeps their ending.
        named = {x.removesuffix(":0"): each for x, each in listed.items()}
        named = named if len(named) == len(listed) else listed
        found = {name: x.read() for name, x in named.items() if is_wanted(name, x.key)}
        if not options.moving_averages:
            return found
        if not (pairs := averages.averages_of(found, found)):
            raise ValueError(averages.NO_AVERAGES)
        return {x: found[pairs.get(x, x)] for x in found.keys() - pairs.values()}
    source.needs_values = True
    found = needed_values(graph_def, source.session) or _constants(graph_def)
    return {name: value for name, value in found.items() if is_wanted(name)}


def _slots(graph_def: GraphDef) -> set[str]:
    """Return what an optimizer's ops take beside each weight, and name after it."""
    steps = (node.input for node in graph_def.node if _APPLY.fullmatch(node.op))
    return {name for inputs in steps for name in inputs[1:] if f"{inputs[0]}/" in name}


def _constants(graph_def: GraphDef) -> dict[str, Array]:
    """Return a frozen graph's former variables, and its other arrays of floats and bytes.

    Its other numbers are settings, shapes and axes.
    """
    refuse_left_out(left_out_names(graph_def), "export")
    scopes = {"": graph_def.node}
    scopes |= {f"{each.signature.name}/": each.node_def for each in graph_def.library.function}
    found = {}
    for scope, nodes in scopes.items():
        reads = (x for x in nodes if x.op == "Identity" and _READ.fullmatch(x.name))
        variables = {x.input[0] for x in reads}
        for node in (each for each in nodes if each.op == "Const"):
            tensor = node.attr["value"].tensor
            dtype = dtypes.from_enum(tensor.dtype)
            is_weight = dtype.is_floating or dtype.is_complex or dtype.is_quantized
            is_weight = is_weight or dtype in (dtypes.int8, dtypes.uint8)
            if node.name in variables or (is_weight and tensor.tensor_shape.dim):
                found[scope + node.name] = decode_tensor(tensor)
    return found
