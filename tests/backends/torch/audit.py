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


def _giving_tensors(step):
    kernel, returns_list = step.kernel, step.spec.signature.returns_list

    def run(*inputs):
        result = kernel(*inputs)
        for value, found in zip(step.outputs, result if returns_list else [result], strict=False):
            if value.dtype in dtypes.FLOAT:
                assert isinstance(found, torch.Tensor), f"{step.source!r} gave {type(found)}"
        return result

    return run


def _belongs_on(device, step, placed):
    spec, entry = step.source.spec, KERNELS.get(step.source.type)
    if isinstance(spec, Storage):
        return spec.dtype in dtypes.FLOAT and spec.declared_dims != ()
    if entry is None or isinstance(spec, Measure) or entry.kernel(spec, device) is None:
        return False
    if spec.mutates:  # An update goes to its variables, wherever they are.
        variables = step.inputs[: getattr(spec, "variable_count", 1)]
        return all(each.step in placed for each in variables)
    return any(map(_is_bulk, step.inputs + step.outputs))


def audited(draft, config, named, default):
    """Stands in for `lowering.lower` while a default device is set."""
    nodes = list(draft.steps)
    placed = _lower(draft, config, named, default)
    for step in set(nodes).intersection(draft.steps):
        if step in placed and step.kernel is not None and step.outputs:
            step.kernel = _giving_tensors(step)
        elif step not in placed and step.source.device not in named:
            assert not _belongs_on(default, step, placed), f"{step.source!r} ran on the host"
    return placed
