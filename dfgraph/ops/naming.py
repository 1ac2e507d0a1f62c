"""The names of the results of composite functions.

Programs fetch results by name, and a moving average takes its checkpoint key from the name of the
tensor that it follows. So a result has the name that TensorFlow 1.15 gives it, such as
`norm/Squeeze`, even where other ops compute it here.
"""

from __future__ import annotations

from dfgraph.core.graph import get_default_graph
from dfgraph.ops.kit import Tensor, apply


def named(x: Tensor, name: str) -> Tensor:
    """Return `x` under this name in the current scope, through an `Identity` unless it has it."""
    return x if x.op.name == x.graph.scope_state.prefix + name else apply("Identity", x, name=name)


def numbered(name: str, earlier: int) -> str:
    """Return the name that an op gets in a scope that holds so many of that name already."""
    return f"{name}_{earlier}" if earlier else name


def skip_name(name: str) -> None:
    """Use up a name in the current scope, so that later ops are numbered as in TensorFlow."""
    get_default_graph().unique_name(name)
