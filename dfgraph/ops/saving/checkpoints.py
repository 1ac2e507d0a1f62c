"""The ops behind `Saver`. Those without a V2 in their name are for V1 checkpoints."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Context,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    constant_value,
    dims,
    dtypes,
    no_gradient,
    op,
    since_v2,
)
from dfgraph.ops.lists.variants import Encoded
from dfgraph.ops.saving.reading import CheckpointReader, checkpoint_errors
from dfgraph_proto import storage
from dfgraph_proto.paths import path_text

if TYPE_CHECKING:
    from dfgraph_proto.checkpoints import Saved


def _texts(value: Any, count: int, what: str) -> list[str]:
    items = np.asarray(value, object).ravel().tolist()
    if len(items) != count:
        raise ValueError(f"expected {count} {what}, got {len(items)}")
    return [item.decode() for item in items]


def _path(value: Any) -> str:
    return path_text(np.asarray(value, object).item())


def _stored(dtype: DType, value: Any) -> tuple[int, Array]:
    """An iterator's state is saved as a string, so that any reader of checkpoints can show it."""
    if isinstance(value, Encoded) and value.data is not None:
        dtype, value = dtypes.string, value.data
    return dtype.as_datatype_enum, np.asarray(value, dtype.numpy)


def _restored(reader: CheckpointReader, name: str, slice_spec: str, dtype: DType) -> Any:
    if dtype is not dtypes.variant:
        return reader.read(name, slice_spec, dtype)
    if reader.get_variable_to_dtype_map().get(name) is dtype:
        return Encoded(None)
    return Encoded(reader.read(name, slice_spec, dtypes.string).item())


def _to_save(names: Any, specs: Any, types: Sequence[DType], values: Sequence[Any]) -> list[Saved]:
    from dfgraph_proto.checkpoints import Saved, Slice

    count = len(values)
    parts = map(Slice.parse, _texts(specs, count, "slices"))
    return [
        Saved(name, *_stored(dtype, value), part)
        for name, dtype, value, part in zip(
            _texts(names, count, "names"), types, values, parts, strict=True
        )
    ]


def _sliced_dims(specs: Tensor, count: int) -> list[Dims]:
    """Return the shapes that constant slice specs give."""
    known = constant_value(specs)
    texts = [""] * count if known is None else _texts(known, count, "slices")
    if not any(texts):
        return [None] * count
    from dfgraph_proto.checkpoints import Slice

    return [part and part.shape for part in map(Slice.parse, texts)]


class CheckpointOp(Op):
    stateful = True
    grad = no_gradient


@op("SaveV2", inputs="prefix:string tensor_names:string shape_and_slices:string tensors:dtypes...")
class SaveV2(CheckpointOp):
    def infer_shape(self, prefix: Tensor, names: Tensor, specs: Tensor, *tensors: Tensor) -> Any:
        dims.with_rank(prefix.dims, 0, "prefix")
        for each in (names, specs):
            dims.merge(each.dims, (len(tensors),))
        return []

    def bind(self, context: Context) -> Kernel:
        from dfgraph_proto.checkpoints import write_bundle

        def save(prefix: Array, names: Array, specs: Array, *values: Array) -> None:
            context.check_file(path := _path(prefix), writing=True)
            write_bundle(path, _to_save(names, specs, self.input_dtypes[3:], values))

        return save


@op("SaveSlices", inputs="filename:string tensor_names:string shapes_and_slices:string data:T...")
class SaveSlices(CheckpointOp):
    def bind(self, context: Context) -> Kernel:
        from dfgraph_proto.checkpoints import write_v1

        def save(filename: Array, names: Array, specs: Array, *values: Array) -> None:
            context.check_file(path := _path(filename), writing=True)
            write_v1(path, _to_save(names, specs, self.attrs["T"], values))

        return save


@op("Save", inputs="filename:string tensor_names:string data:T...")
class Save(SaveSlices):
    def bind(self, context: Context) -> Kernel:
        save = super().bind(context)
        return lambda filename, names, *values: save(filename, names, [b""] * len(values), *values)


@op(
    "RestoreV2",
    inputs="prefix:string tensor_names:string shape_and_slices:string",
    outputs="tensors:dtypes...",
)
class RestoreV2(CheckpointOp):
    def infer_shape(self, prefix: Tensor, names: Tensor, specs: Tensor) -> list[Dims]:
        return _sliced_dims(specs, len(self.output_dtypes))

    def bind(self, context: Context) -> Kernel:
        types = self.output_dtypes

        def restore(prefix: Array, names: Array, specs: Array) -> list[Array]:
            read = partial(_restored, CheckpointReader(_path(prefix), context.check_file))
            wanted = _texts(names, len(types), "names"), _texts(specs, len(types), "slices")
            return list(map(read, *wanted, types))

        return restore


@op(
    "RestoreSlice",
    inputs="file_pattern:string tensor_name:string shape_and_slice:string",
    outputs="tensor:dt",
)
class RestoreSlice(RestoreV2):
    preferred_shard: int = -1  # Only a hint at where to look first.

    def infer_shape(self, pattern: Tensor, name: Tensor, spec: Tensor) -> Any:
        return _sliced_dims(spec, 1)[0]

    def bind(self, context: Context) -> Kernel:
        restore = super().bind(context)
        return lambda pattern, name, spec=b"": restore(pattern, name, spec)[0]


@op("Restore", inputs="file_pattern:string tensor_name:string", outputs="tensor:dt")
class Restore(RestoreSlice):
    def infer_shape(self, *inputs: Tensor) -> Any:
        return None


@op("MergeV2Checkpoints", inputs="checkpoint_prefixes:string destination_prefix:string")
class MergeV2Checkpoints(CheckpointOp):
    delete_old_dirs: bool = True
    allow_missing_files: bool = since_v2(False)

    def bind(self, context: Context) -> Kernel:
        from dfgraph_proto.checkpoints import index_path, merge_bundles

        def merge(prefixes: Array, destination: Array) -> None:
            sources, target = list(map(_path, np.ravel(prefixes))), _path(destination)
            for path in [*sources, target]:
                context.check_file(path, writing=True)
            if self.allow_missing_files:
                sources = [each for each in sources if storage.exists(index_path(each))]
            with checkpoint_errors():
                merge_bundles(sources, target)
            for source in sources if self.delete_old_dirs else ():
                with suppress(OSError):  # A folder that holds anything else stays.
                    storage.rmdir(os.path.dirname(source))

        return merge


class ShardName(Op):
    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> Dims:
        for each in inputs:
            dims.with_rank(each.dims, 0)
        return ()


@op(
    "ShardedFilename",
    inputs="basename:string shard:int32 num_shards:int32",
    outputs="filename:string",
)
class ShardedFilename(ShardName):
    def kernel(self) -> Kernel:
        return lambda base, shard, count: _suffixed(base, f"-{shard:05}-of-{count:05}")


@op("ShardedFilespec", inputs="basename:string num_shards:int32", outputs="filename:string")
class ShardedFilespec(ShardName):
    def kernel(self) -> Kernel:
        return lambda base, count: _suffixed(base, f"-?????-of-{count:05}")


def _suffixed(base: Array, suffix: str) -> Array:
    return np.array(np.asarray(base, object).item() + suffix.encode(), object)
