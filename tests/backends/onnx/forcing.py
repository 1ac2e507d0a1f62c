"""Giving ONNX Runtime work that would be too light for it."""

from dfgraph.backends.onnx import backend, running
from dfgraph.backends.onnx.training import convolution, products


def force_regions(assign):
    assign(backend, "_HEAVY", 0)
    assign(backend, "trains", lambda ir: False)
    assign(running, "_MOST_COPIES", 1000)


def force_training(assign):
    assign(backend, "_HEAVY", 0)
    assign(backend, "trains", lambda ir: True)
    assign(products, "_LEAST_MULTIPLICATIONS", 1)
    assign(products, "_LEAST_SIDE", 1)
    for least in ("_LEAST_CHANNELS", "_LEAST_PIXELS", "_LEAST_WIDTH"):
        assign(convolution, least, 1)
