"""Passes that turn a literal translation into the graph that one would write in ONNX."""

from __future__ import annotations

from dfgraph.backends.onnx.cleaning import folding, formulas, layouts, neutral, recurrent, sizes
from dfgraph.backends.onnx.cleaning.rewriting import rewrite
from dfgraph.backends.onnx.cleaning.unrolled import roll_up
from dfgraph.backends.onnx.graph import OnnxGraph

_PASSES = (
    recurrent.RULES,
    formulas.RULES,
    sizes.RULES,
    layouts.RULES,
    layouts.SQUEEZES,
    sizes.RULES,
    folding.RULES,
)


def clean(graph: OnnxGraph, opset: int) -> None:
    """Rewrite a graph in place, with no op that `opset` lacks."""
    graph.drop_unused()
    rewrite(graph, neutral.RULES, opset)
    roll_up(graph, opset)
    for rules in _PASSES:
        rewrite(graph, rules, opset)
