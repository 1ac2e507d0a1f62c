"""`tf.test`: unit tests of graphs."""

from unittest import main, mock

from dfgraph.api.test.case import TestCase, assert_equal_graph_def, get_temp_dir
from dfgraph.api.test.devices import gpu_device_name, is_gpu_available
from dfgraph.api.test.jacobians import compute_gradient, compute_gradient_error

__all__ = [
    "TestCase",
    "assert_equal_graph_def",
    "compute_gradient",
    "compute_gradient_error",
    "get_temp_dir",
    "gpu_device_name",
    "is_built_with_cuda",
    "is_gpu_available",
    "main",
    "mock",
]


def is_built_with_cuda() -> bool:
    """Return False: dfgraph holds no CUDA code of its own."""
    return False
