"""Giving inputs other shapes, and following a change of the batch size through the graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from dfgraph.core import dims, dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.edges import Edge
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Operation
from dfgraph.core.traversal import downstream_of
from dfgraph.transforms.editing import Editor, Node, imported, type_attr
from dfgraph.transforms.inlining import inline_functions_in
from dfgraph_proto import AttrValue, GraphDef
from dfgraph_proto.nodes import all_nodes, copy_of
from dfgraph_proto.tensors import encode_shape

# Ops that are told their output's shape: the positions of that shape, and of their data.
_SHAPED = {"Reshape": (1, 0), "Conv2DBackpropInput": (0, 2), "Conv3DBackpropInputV2": (0, 2)}
# Ops that are told the shape of a list's elements, and its position.
_LISTS = {"TensorListReserve": 0, "TensorListFromTensor": 1, "TensorListStack": 1}


def change_shapes(graph_def: GraphDef, shapes: Mapping[str, Dims], keep: Iterable[str]) -> GraphDef:
    """Return the graph, with calls inlined, in which each named placeholder has a new shape.

    A batch size that was fixed also changes where it is written into a `Reshape`, a transposed
    convolution, or the zeros that a recurrent layer starts from.
    """
    graph = Editor(graph_def, keep)
    inline_functions_in(graph)
    before = imported(graph.to_graph_def()).operations
    batches: dict[tuple[int, int | None], list[str]] = {}
    for text, shape in shapes.items():
        name, _ = graph.edge(text)
        old = before[name].outputs[0].dims if name in before else None
        if old and shape and old[0] and old[0] != shape[0]:
            batches.setdefault((old[0], shape[0]), []).append(name)
    for (old_size, size), names in batches.items():
        _Batch(graph, old_size, size).follow(names, before)
    result = relabel(graph.to_graph_def(), shapes)
    try:
        imported(copy_of(result))
    except ValueError as error:
        raise ValueError(f"The graph does not work at that shape: {error}") from None
    return result


def relabel(graph_def: GraphDef, shapes: Mapping[str, Dims]) -> GraphDef:
    """Return the graph with new shapes on its placeholders, and no record of any other shape."""
    result = copy_of(graph_def)
    wanted = {name.removesuffix(":0"): shape for name, shape in shapes.items()}
    for node in result.node:
        if node.name in wanted and node.op.startswith("Placeholder"):
            node.attr["shape"].shape.CopyFrom(encode_shape(wanted[node.name]))
    for node in all_nodes(result):
        node.attr.pop("_output_shapes", None)
        if node.op.endswith(("While", "If", "Case")) and "output_shapes" in node.attr:
            for shape in node.attr["output_shapes"].list.shape:
                for size in shape.dim:
                    size.size = -1
        elif node.op.startswith("TensorArray") and "element_shape" in node.attr:
            for size in node.attr["element_shape"].shape.dim[:1]:
                size.size = -1
    for function in result.library.function:
        function.attr.pop("_input_shapes", None)
        for argument in function.arg_attr.values():
            argument.attr.pop("_output_shapes", None)
    return result


class _Batch:
    """A change of the batch size. A `new` one of None is any size."""

    def __init__(self, graph: Editor, old: int, new: int | None) -> None:
        self.graph, self.old, self.new = graph, old, new

    def follow(self, inputs: list[str], before: Mapping[str, Operation]) -> None:
        nodes = {node.name: node for node in self.graph.sweep() if node.name in before}
        batched = downstream_of(
            inputs, nodes, lambda x: [each.op.name for each in before[x].inputs]
        )
        gated = self.graph.after_control_flow()
        for name, node in nodes.items():
            operation = before[name]
            if node.op in _LISTS:
                self._loosen_list(node, operation)
            elif name in batched and node.op in _SHAPED:
                self._reshape(node, operation)
            elif name not in batched and name not in gated and self._is_start(operation):
                self._fill(node, operation, (inputs[0], 0))

    def _reshape(self, node: Node, operation: Operation) -> None:
        position, data = _SHAPED[node.op]
        told, given = operation.inputs[position], operation.inputs[data].dims
        out, sizes = operation.outputs[0].dims, constant_value(told)
        if not out or (sizes is not None and -1 in sizes[:1]):
            return
        if node.op == "Reshape" and dims.fully_known(out):
            shape = np.array(out)
            first = np.flatnonzero(shape[:1] % self.old == 0)
            equal = np.flatnonzero(shape == self.old)
            # A batch that is outermost stays so. Any other may be as in [time, batch, width].
            axes = [*first, *equal] if given and given[0] == self.old else [*equal, *first]
            if axes and (sizes is None or sizes[axes[0]] != -1):
                if self.new is not None and sizes is not None:
                    shape = sizes.copy()  # Its own -1 lets the other sizes change too.
                count = -1 if self.new is None else shape[axes[0]] // self.old * self.new
                shape[axes[0]] = count
                self._tell(node, position, shape, told.dtype)
        elif out[0] == self.old and given and given[0] == self.old:
            node.inputs[position] = self._with_batch_of(
                node, node.inputs[data], node.inputs[position], told.dtype
            )

    def _loosen_list(self, node: Node, operation: Operation) -> None:
        told = operation.inputs[_LISTS[node.op]]
        if (sizes := constant_value(told)) is not None and sizes.ndim and self.old in sizes[:1]:
            self._tell(node, _LISTS[node.op], [-1, *sizes[1:]], told.dtype)

    def _tell(self, node: Node, position: int, sizes: object, dtype: DType) -> None:
        waits = [self.graph.anchor(node.inputs[position])]  # To be in the same branch or loop.
        node.inputs[position] = self.graph.add_constant(
            f"{node.name}/shape", np.asarray(sizes, dtype.numpy), dtype, waits
        )

    def _is_start(self, operation: Operation) -> bool:
        """Whether it gives a batch of zeros. No trained matrix is all zeros."""
        if operation.type not in ("Const", "Fill"):
            return False
        (tensor,) = operation.outputs
        shape = tensor.dims or ()
        if not (tensor.dtype.is_floating and shape[1:] and shape[0] == self.old):
            return False
        value = constant_value(operation.inputs[1] if operation.inputs else tensor)
        return dims.fully_known(shape) and value is not None and not value.any()

    def _fill(self, node: Node, operation: Operation, example: Edge) -> None:
        (tensor,), add = operation.outputs, self.graph.add_constant
        sizes = np.array([self.new or 0, *(tensor.dims or ())[1:]], np.int32)
        shape = add(f"{node.name}/shape", sizes, dtypes.int32)
        if self.new is None:
            shape = self._with_batch_of(node, example, shape, dtypes.int32)
        zero = add(f"{node.name}/zero", np.zeros((), tensor.dtype.numpy), tensor.dtype)
        node.become("Fill", [shape, zero], {"T": type_attr(tensor.dtype)})

    def _with_batch_of(self, node: Node, example: Edge, shape: Edge, dtype: DType) -> Edge:
        """Return `shape` with the first size of `example` in place of its own."""
        graph, waits, typed = self.graph, [self.graph.anchor(example)], {"T": type_attr(dtype)}

        def constant(value: object) -> Edge:
            array = np.array(value, np.int32)
            return graph.add_constant(f"{node.name}/index", array, dtypes.int32, waits)

        def part(whole: Edge, start: int, count: int) -> Edge:
            inputs = [whole, constant([start]), constant([count])]
            attrs = typed | {"Index": type_attr(dtypes.int32)}
            return graph.add(f"{node.name}/sizes", "Slice", inputs, (), attrs)

        attrs = {"T": type_attr(graph.dtype(example)), "out_type": type_attr(dtype)}
        own = graph.add(f"{node.name}/batch", "Shape", [example], (), attrs)
        inputs = [part(own, 0, 1), part(shape, 1, -1), constant(0)]
        return graph.add(
            f"{node.name}/shape", "ConcatV2", inputs, (), typed | {"N": AttrValue(i=2)}
        )
