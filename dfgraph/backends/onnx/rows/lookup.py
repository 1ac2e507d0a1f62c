"""Lookup tables whose entries are constant."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Refusal,
    Term,
    Wire,
    dtypes,
    formula,
    require,
    translates,
)
from dfgraph.core.static import constant_value
from dfgraph_proto.tensors import Array

_KINDS = ("HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable")
_LOADERS = ("InitializeTable", "LookupTableImport")
_WRITERS = (*_LOADERS, "LookupTableInsert", "LookupTableRemove")


class _Entries(NamedTuple):
    keys: Array
    values: Array


@translates(*[name for kind in _KINDS for name in (kind, f"{kind}V2", f"Anonymous{kind}")])
def table(out: OnnxBuilder, node: Node, *markers: Wire) -> Wire:
    assert node.outputs[0].node is not None
    users = node.outputs[0].node.source.outputs[0].consumers()
    writers = [each for each in users if each.type.startswith(_WRITERS)]
    require(
        len(writers) == 1 and writers[0].type.removesuffix("V2") in _LOADERS,
        "it is not filled once",
    )
    keys, values = map(constant_value, writers[0].inputs[1:])
    if keys is None or values is None:
        raise Refusal("its entries must be constant")
    row = getattr(node.spec, "value_shape", ())
    require(all(each.dims == () for each in markers), "its keys are vectors")
    # A dense table is saved with its unused buckets, which special keys mark.
    used = ~np.isin(keys.ravel(), [each.known("its special keys") for each in markers])
    entries = _Entries(keys.ravel()[used], values.reshape(keys.size, *row)[used])
    return Wire(node.dtype, held=entries)


def _entries(handle: Term) -> _Entries:
    require(isinstance(handle.wire.held, _Entries), "its table is not made within the model")
    found: _Entries = handle.wire.held
    return found


@formula("LookupTableFind", "LookupTableFindV2")
def find(node: Node, handle: Term, keys: Term, default: Term) -> Term:
    known, values = _entries(handle)
    if not known.size:
        return default.expand(keys.shape(), values.shape[1:])
    is_text = keys.dtype is dtypes.string
    rows = (keys if is_text else keys.int64()).LabelEncoder(
        gives=dtypes.int64,
        values_int64s=list(range(known.size)),
        default_int64=-1,
        **{"keys_strings" if is_text else "keys_int64s": known.tolist()},
    )
    is_found = (rows >= 0).unsqueeze(*range(1 - values.ndim, 0))
    return is_found.Where(default.constant(values).Gather(rows), default)


@formula("LookupTableSize", "LookupTableSizeV2")
def size(node: Node, handle: Term) -> Term:
    return handle.constant(_entries(handle).keys.size, dtypes.int64)
