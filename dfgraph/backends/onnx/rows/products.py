"""Products of matrices."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.kit import Node, OnnxBuilder, Wire, translates


def _swapped(out: OnnxBuilder, x: Wire, rank: int) -> Wire:
    return out.transpose(x, [*range(rank - 2), rank - 1, rank - 2])


@translates("MatMul", "SparseMatMul")
def matmul(out: OnnxBuilder, node: Node, a: Wire, b: Wire) -> Wire:
    a = _swapped(out, a, 2) if node.spec.transpose_a else a
    b = _swapped(out, b, 2) if node.spec.transpose_b else b
    return out.add("MatMul", out.cast(a, node.dtype), out.cast(b, node.dtype))


@translates("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(out: OnnxBuilder, node: Node, x: Wire, y: Wire) -> Wire:
    x = _swapped(out, x, x.rank) if node.spec.adj_x else x
    y = _swapped(out, y, y.rank) if node.spec.adj_y else y
    return out.add("MatMul", out.cast(x, node.dtype), out.cast(y, node.dtype))
