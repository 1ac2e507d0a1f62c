"""`tf.contrib.tfprof`: the old address of `tf.profiler`."""

from __future__ import annotations

import sys
from typing import Any

from dfgraph.api.profiler import ProfileOptionBuilder, profile

__all__ = [
    "FLOAT_OPS_OPTIONS",
    "PRINT_ALL_TIMING_MEMORY",
    "TRAINABLE_VARS_PARAMS_STAT_OPTIONS",
    "print_model_analysis",
]

model_analyzer = sys.modules[__name__]

FLOAT_OPS_OPTIONS = ProfileOptionBuilder.float_operation()
PRINT_ALL_TIMING_MEMORY = ProfileOptionBuilder.time_and_memory() | {"order_by": "name"}
TRAINABLE_VARS_PARAMS_STAT_OPTIONS = ProfileOptionBuilder.trainable_variables_parameter()


def print_model_analysis(
    graph: Any,
    run_meta: Any = None,
    op_log: Any = None,
    tfprof_cmd: str = "scope",
    tfprof_options: Any = None,
) -> Any:
    """`tf.profiler.profile`, with other names for its arguments."""
    if path := (tfprof_options or {}).get("dump_to_file"):  # The spelling of release 1.0.
        tfprof_options = ProfileOptionBuilder(tfprof_options).with_file_output(path).build()
    return profile(graph, run_meta, op_log, tfprof_cmd, tfprof_options)
