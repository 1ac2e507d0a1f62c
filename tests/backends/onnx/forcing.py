"""Giving ONNX Runtime work that would be too light for it."""

from dfgraph.backends.onnx import backend, running


def force_regions(assign):
    assign(backend, "_HEAVY", 0)
    assign(backend, "trains", lambda ir: False)
    assign(running, "_MOST_COPIES", 1000)
