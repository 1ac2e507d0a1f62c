"""`framework.test_util`, whose decorators choose the modes of a test. Only the graph's is run."""

from __future__ import annotations

from typing import Any

from dfgraph.api.test import TestCase as TensorFlowTestCase  # noqa: F401


def run_in_graph_and_eager_modes(func: Any = None, *options: object, **keywords: object) -> Any:
    """Return a test or a class of tests as it is. Without one, return such a decorator."""
    return func if callable(func) else run_in_graph_and_eager_modes


run_all_in_graph_and_eager_modes = run_deprecated_v1 = run_in_graph_and_eager_modes
deprecated_graph_mode_only = run_v1_only = run_in_graph_and_eager_modes
