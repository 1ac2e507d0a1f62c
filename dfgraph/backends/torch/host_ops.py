"""The ops that run on the host whatever device they name, with no need of soft placement.

Programs put these under `tf.device("/gpu:0")` as a matter of course. Random numbers are drawn on
the host to keep their seeded streams.
"""

from __future__ import annotations

from dfgraph.core import dtypes
from dfgraph.core.library import Call
from dfgraph.core.registry import Op
from dfgraph.ops.basic import Const, Placeholder
from dfgraph.ops.flow.stacks import StackOp
from dfgraph.ops.lists.array_ops import ArrayOp
from dfgraph.ops.random.seeds import Seeded
from dfgraph.ops.random.stateless import Stateless
from dfgraph.ops.saving.checkpoints import CheckpointOp, ShardName

_FAMILIES = (ArrayOp, Call, CheckpointOp, Const, Placeholder, Seeded, ShardName, StackOp, Stateless)
_TYPES = {
    *("Range", "LinSpace", "StatelessMultinomial", "StatelessShuffle", "ToBool", "FakeParam"),
    *("Assert", "CheckNumerics", "CheckNumericsV2", "Print", "PrintV2", "Timestamp"),
    *("PyFunc", "PyFuncStateless"),
}


def stays_on_host(spec: Op) -> bool:
    is_on_lists = dtypes.variant in (*spec.input_dtypes, *spec.output_dtypes)
    return is_on_lists or isinstance(spec, _FAMILIES) or spec.signature.type in _TYPES
