"""Attributes that only tune TensorFlow's threads and devices, or label its logs and statistics.

No value of theirs changes a result, so no kernel reads them. They are declared so that programs
may set them, and so that `strip_default_attributes` removes them.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from dfgraph.core import registry
from dfgraph.core.attributes import Attribute, since_v2

_MAPS = "MapDataset ParallelMapDataset ParallelMapDatasetV2"
_INTERLEAVES = "ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4"
_LABELLED = f"""
    {_MAPS} {_INTERLEAVES} BatchDataset BatchDatasetV2 CacheDataset CacheDatasetV2
    ConcatenateDataset DatasetToSingleElement FilterDataset FixedLengthRecordDataset
    FixedLengthRecordDatasetV2 FlatMapDataset GeneratorDataset GroupByWindowDataset
    InterleaveDataset MapAndBatchDataset OptionsDataset PaddedBatchDataset PaddedBatchDatasetV2
    ParallelBatchDataset ParallelInterleaveDataset ParallelInterleaveDatasetV2 PrefetchDataset
    RangeDataset ReduceDataset RepeatDataset ScanDataset ShardDataset ShuffleAndRepeatDataset
    ShuffleAndRepeatDatasetV2 ShuffleDataset ShuffleDatasetV3 SkipDataset TFRecordDataset
    TakeDataset TakeWhileDataset TensorDataset TensorSliceDataset TextLineDataset UnbatchDataset
    WindowDataset ZipDataset RandomDataset UniqueDataset
"""

# The kind, the default and the op types of each.
_HINTS: dict[str, tuple[str, Any, str]] = {
    "algorithm": ("int", 0, "ModelDataset"),
    "allowed_devices": ("tuple[bytes, ...]", (), "VarHandleOp"),
    "batch_padding_policy": ("str", "PAD_UP", "BatchFunction"),
    "buffer_size_min": ("int", 0, "PrefetchDataset"),
    "cpu_budget": ("int", 0, "ModelDataset"),
    "debug_name": ("bytes", b"", "VarHandleOp"),
    "deterministic": (
        "str",
        "default",
        f"ParallelBatchDataset ParallelMapDatasetV2 {_INTERLEAVES}",
    ),
    "enable_batching_task_lazy_cancellation": ("bool", False, "BatchFunction"),
    "enable_large_batch_splitting": ("bool", False, "BatchFunction"),
    "enable_priority_aware_batch_scheduler": ("bool", False, "BatchFunction"),
    "enable_priority_aware_batch_scheduler_resplit": ("bool", False, "BatchFunction"),
    "force_synchronous": ("bool", False, "MapDataset"),
    "grad_a": ("bool", False, "MatMul"),
    "grad_b": ("bool", False, "MatMul"),
    "grad_x": ("bool", False, "BatchMatMul BatchMatMulV2 BatchMatMulV3"),
    "grad_y": ("bool", False, "BatchMatMul BatchMatMulV2 BatchMatMulV3"),
    "has_captured_ref": ("bool", False, "FinalizeDataset"),
    "is_files": ("bool", False, "TensorSliceDataset"),
    "legacy_autotune": ("bool", True, "PrefetchDataset"),
    "log_warning": ("bool", False, "IgnoreErrorsDataset ExperimentalIgnoreErrorsDataset"),
    "low_priority_allowed_batch_sizes": ("tuple[int, ...]", (), "BatchFunction"),
    "low_priority_batch_timeout_micros": ("int", 0, "BatchFunction"),
    "low_priority_max_batch_size": ("int", 0, "BatchFunction"),
    "low_priority_max_enqueued_batches": ("int", 0, "BatchFunction"),
    "metadata": ("bytes", b"", _LABELLED),
    "mixed_priority_policy": ("str", "low_priority_padding_with_max_batch_size", "BatchFunction"),
    "num_host_args": ("int", 0, "_FusedConv2D"),
    "num_warmup_batch_threads": ("int", 0, "BatchFunction"),
    "optimization_configs": ("tuple[bytes, ...]", (), "OptimizeDataset OptimizeDatasetV2"),
    "parallel_copy": ("bool", False, "BatchDatasetV2 PaddedBatchDatasetV2 ParallelBatchDataset"),
    "per_criticality_batch_timeout_micros": ("tuple[int, ...]", (), "BatchFunction"),
    "ram_budget": ("int", 0, "ModelDataset"),
    "replicate_on_split": ("bool", False, "RangeDataset TensorSliceDataset"),
    "slack_period": ("int", 0, "PrefetchDataset"),
    "sloppy": ("bool", False, "ParallelMapDataset ParallelInterleaveDatasetV2"),
    "use_cudnn_on_gpu": ("bool", True, "_FusedConv2D"),
    "use_default_device": ("bool", True, "ScanDataset"),
    "use_inter_op_parallelism": ("bool", True, f"{_MAPS} ReduceDataset"),
    "use_unbounded_threadpool": ("bool", False, "ParallelMapDatasetV2"),
}


@cache
def hints_of(op_type: str) -> list[str]:
    return [name for name, (_, _, op_types) in _HINTS.items() if op_type in op_types.split()]


def declare_hints() -> None:
    """Add the attributes to their op types, which must all be registered."""
    for name, (kind, default, op_types) in _HINTS.items():
        attribute = Attribute(name, kind, since_v2(default))
        for op_type in op_types.split():
            registry.lookup(op_type).signature.attributes[name] = attribute
