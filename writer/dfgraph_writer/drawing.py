"""Another framework's graph as a GraphDef that TensorBoard can draw. Nothing can run it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

from dfgraph_proto import GraphDef, NodeDef

Shape = Sequence[int] | None
"""-1 is an unknown size, and None an unknown rank."""

PRODUCER = 22
"""The version that PyTorch and tensorboardX give their drawings too."""

_LONGEST_ATTR = 200


class Drawing:
    """Takes nodes whose inputs and outputs are the framework's own keys for values."""

    def __init__(self) -> None:
        self.graph_def = GraphDef(versions={"producer": PRODUCER})
        self.edges: dict[Hashable, list[str]] = {}  # The outputs that make up each value.
        self._names: set[str] = set()
        self._copies: Counter[str] = Counter()

    def add(
        self,
        name: str,
        op: str,
        inputs: Iterable[Hashable] = (),
        outputs: Mapping[Hashable, Shape] | None = None,
        attrs: Mapping[str, object] | None = None,
    ) -> NodeDef:
        """Add a node. A name that is taken gets a number, and unknown inputs get no edge."""
        # In an input, a colon would start an output's index and a caret mark a control edge.
        name = stem = "/".join(filter(None, re.sub("[:^]", "_", name).split("/"))) or op
        while name in self._names or name == "constructor":  # That one breaks the dashboard.
            self._copies[stem] += 1
            name = f"{stem}_{self._copies[stem]}"
        self._names.add(name)
        edges = [edge for key in inputs for edge in self.edges.get(key, ())]
        node = self.graph_def.node.add(name=name, op=op, input=edges)
        for attr, value in (attrs or {}).items():
            node.attr[attr].s = str(value)[:_LONGEST_ATTR].encode(errors="replace")
        for index, (key, sizes) in enumerate((outputs or {}).items()):
            self.edges[key] = [f"{name}:{index}" if index else name]
            dims = [{"size": size} for size in sizes or ()]
            node.attr["_output_shapes"].list.shape.add(dim=dims, unknown_rank=sizes is None)
        return node
