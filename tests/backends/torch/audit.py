"""A check on every plan that is made: what has a device kernel must really run on the device."""

import torch

from dfgraph.backends.torch import lowering
from dfgraph.backends.torch.table import KERNELS
from dfgraph.core import dtypes
from dfgraph.ops.array.measuring import Measure
from dfgraph.ops.state.storage import Storage

_lower = lowering.lower

EMULATED_GPUS = 0 if torch.cuda.is_available() else 1
"""The checks use a real card where there is one."""


def _is_bulk(value):
    return value.dtype.base_dtype in dtypes.FLOAT and value.dims != ()


def _giving_tensors(node):
    kernel, returns_list = node.kernel, node.spec.signature.returns_list

    def run(*inputs):
        result = kernel(*inputs)
        for value, found in zip(node.outputs, result if returns_list else [result], strict=False):
            if value.dtype in dtypes.FLOAT:
                assert isinstance(found, torch.Tensor), f"{node.source!r} gave {type(found)}"
        return result

    return run


def _belongs_on(device, node):
    spec, entry = node.source.spec, KERNELS.get(node.source.type)
    if isinstance(spec, Storage):
        return spec.dtype in dtypes.FLOAT and spec.declared_dims != ()
    if entry is None or isinstance(spec, Measure) or entry.kernel(spec, device) is None:
        return False
    if spec.mutates:  # An update goes to its variables, wherever they are.
        variables = node.inputs[: getattr(spec, "variable_count", 1)]
        return all(each.node and each.node.device for each in variables)
    return any(map(_is_bulk, node.inputs + node.outputs))


def audited(ir, request, backend):
    """Stands in for `lowering.lower` while a default device is set."""
    originals = list(ir.nodes)
    _lower(ir, request, backend)
    for node in set(originals).intersection(ir.nodes):
        if node.device and node.kernel is not None and node.outputs:
            node.kernel = _giving_tensors(node)
        elif not node.device and node.source.device not in request.named:
            assert not _belongs_on(request.default, node), f"{node.source!r} ran on the host"
