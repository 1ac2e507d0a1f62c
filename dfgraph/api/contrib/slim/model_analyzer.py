"""`slim.model_analyzer`: the sizes of a model's variables and activations."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from dfgraph.core.graph import Graph

__all__ = ["analyze_ops", "analyze_vars", "tensor_description"]


def tensor_description(var: Any) -> str:
    """Return a type and a shape, as in "(float32 8x8x3)"."""
    sizes = "x".join("?" if size is None else str(size) for size in var.shape.as_list())
    return f"({var.dtype.name} {sizes})"


def _size(x: Any) -> int:
    return x.shape.num_elements() or 0


def analyze_vars(variables: Iterable[Any], print_info: bool = False) -> tuple[int, int]:
    """Return the number of elements of some variables, and of their bytes."""
    sizes = [(each, _size(each), _size(each) * each.dtype.size) for each in variables]
    elements, size = sum(row[1] for row in sizes), sum(row[2] for row in sizes)
    if print_info:
        for each, count, length in sizes:
            print(f"{each.name} {tensor_description(each)} [{count}, bytes: {length}]")
        print(f"Total size of variables: {elements}\nTotal bytes of variables: {size}")
    return elements, size


def analyze_ops(graph: Graph, print_info: bool = False) -> int:
    """Return the number of elements of all tensors whose shapes are known."""
    total = 0
    for node in graph.get_operations():
        known = [each for each in node.outputs if _size(each)]
        total += (size := sum(map(_size, known)))
        if print_info:
            print(f"{node.name} -> {', '.join(map(tensor_description, known))} [{size}]")
    return total
