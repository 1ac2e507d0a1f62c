"""`tf.test`: unit tests of graphs."""

import os
import unittest
from typing import Any
from unittest import mock

from dfgraph.api.importing import declare_namespace
from dfgraph.api.test.benchmarks import Benchmark, benchmark_config
from dfgraph.api.test.case import TestCase, assert_equal_graph_def, get_temp_dir
from dfgraph.api.test.devices import create_local_cluster, gpu_device_name, is_gpu_available
from dfgraph.api.test.jacobians import compute_gradient, compute_gradient_error
from dfgraph.api.test.stubs import StubOutForTesting

__all__ = [
    "Benchmark",
    "StubOutForTesting",
    "TestCase",
    "assert_equal_graph_def",
    "benchmark_config",
    "compute_gradient",
    "compute_gradient_error",
    "create_local_cluster",
    "get_temp_dir",
    "gpu_device_name",
    "is_built_with_cuda",
    "is_built_with_gpu_support",
    "is_built_with_rocm",
    "is_gpu_available",
    "main",
    "mock",
    "test_src_dir_path",
]


def is_built_with_cuda() -> bool:
    """Return False: dfgraph holds no GPU code of its own."""
    return False


is_built_with_gpu_support = is_built_with_rocm = is_built_with_cuda


def test_src_dir_path(relative_path: str) -> str:
    """Return where Bazel puts a file of TensorFlow's sources, under `TEST_SRCDIR`."""
    return os.path.join(os.environ["TEST_SRCDIR"], "org_tensorflow/tensorflow", relative_path)


def main(argv: list[str] | None = None, **options: Any) -> unittest.TestProgram:
    """Run the tests of the script, and exit. `options` go to `unittest.main`."""
    return unittest.main(argv=argv, **options)


declare_namespace(__name__)
