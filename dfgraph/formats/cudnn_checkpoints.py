"""Restoring a cuDNN layer from a checkpoint that holds only its canonical weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Tensor
from dfgraph.formats.save_ops import redirections
from dfgraph.ops.nn.cudnn import CudnnRNNCanonicalToParams
from dfgraph.ops.saving.reading import CheckpointReader
from dfgraph.runtime.session import Session


def opaque_feeds(
    session: Session, filename: Tensor, prefix: str, reader: CheckpointReader
) -> Mapping[Tensor, Any]:
    """Return feeds that stand for the vectors of parameters that the checkpoint lacks.

    A saver sets such a variable twice: to the vector, and to what the canonical weights give.
    """
    missing: dict[str, tuple[Tensor, Tensor]] = {}
    for read in filename.consumers():
        names = constant_value(read.inputs[1]) if read.type == "RestoreV2" else None
        for name, value in zip(() if names is None else names.flat, read.outputs, strict=False):
            if not reader.has_tensor(name) and (joined := _joined_for(value)) is not None:
                missing[name.decode()] = value, joined
    if not missing:
        return {}
    # The op that reads the other values reads these too, so it is sent to any of their type.
    keys = {dtype: key for key, dtype in reader.get_variable_to_dtype_map().items()}
    moved = {(name, ""): (keys.get(x.dtype, name), "") for name, (x, _) in missing.items()}
    feeds = redirections(filename, moved)
    vectors = session.run([joined for _, joined in missing.values()], {filename: prefix, **feeds})
    return feeds | dict(zip([value for value, _ in missing.values()], vectors, strict=True))


def _joined_for(restored: Tensor) -> Tensor | None:
    """Return the joined canonical weights that the same variable is also set to."""
    for user in restored.consumers():
        if user.type == "Identity":
            return _joined_for(user.outputs[0])
        for other in user.inputs[0].consumers():
            value = other.inputs[-1]
            is_beside = other.name.startswith(restored.name.rpartition("/")[0] + "/")
            if is_beside and isinstance(value.op.spec, CudnnRNNCanonicalToParams):
                return value
    return None
