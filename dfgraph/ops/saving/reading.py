"""Reading a checkpoint's values, with TensorFlow's errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dfgraph.core.spelling import did_you_mean
from dfgraph.ops.files.failures import as_op_errors
from dfgraph.ops.kit import Array, DType, dtypes, errors
from dfgraph.ops.saving.migration import stored_key
from dfgraph_proto.files import StrPath
from dfgraph_proto.tensors import type_name


@contextmanager
def checkpoint_errors() -> Iterator[None]:
    """Report a missing or damaged checkpoint as TensorFlow does."""
    from dfgraph_proto.checkpoints import CorruptCheckpointError

    try:
        yield
    except CorruptCheckpointError as error:
        raise errors.DataLossError.of(str(error)) from None
    except FileNotFoundError as error:
        missing = f"The checkpoint file {error.filename} is missing" if error.filename else error
        raise errors.NotFoundError.of(str(missing)) from None
    except OSError:
        with as_op_errors():
            raise


class CheckpointReader:
    """The tensors of a V1 or V2 checkpoint, by name. `check_file` may refuse a path."""

    def __init__(
        self, filepattern: StrPath | bytes, check_file: Callable[[str], None] = lambda path: None
    ) -> None:
        from dfgraph_proto.checkpoints import open_checkpoint

        with checkpoint_errors():
            self._checkpoint = open_checkpoint(filepattern, check_file)
        self._tensors = self._checkpoint.tensors

    def has_tensor(self, name: str | bytes) -> bool:
        return _text(name) in self._tensors

    def get_tensor(self, name: str | bytes) -> Any:
        """Return a tensor's value; that of a scalar is a NumPy scalar, or bytes."""
        return np.array(self.read(_text(name)))[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(stored.shape) for name, stored in self._tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: dtypes.from_enum(stored.data_type) for name, stored in self._tensors.items()}

    def checksums(self, name: str) -> tuple[int, ...]:
        """Return the checksum of each part of a tensor, without reading it. V1 files have none."""
        return tuple(getattr(place, "crc32c", 0) for place in self._tensors[name].parts.values())

    def debug_string(self) -> bytes:
        """Return a line for each tensor, with its name, type and shape."""
        return "".join(
            f"{name} ({type_name(stored.data_type)}) [{','.join(map(str, stored.shape))}]\n"
            for name, stored in self._tensors.items()
        ).encode()

    def read(self, name: str, slice_spec: str = "", dtype: DType | None = None) -> Array:
        """Return a tensor or a slice of it, which must be of `dtype`. It may be read-only."""
        from dfgraph_proto.checkpoints import Slice

        name = stored_key(name, self._tensors)
        if name not in self._tensors:
            hint = did_you_mean(name, self._tensors)
            raise errors.NotFoundError.of(
                f"Key {name} not found in checkpoint {self._checkpoint.path}.{hint}"
            )
        stored = dtypes.from_enum(self._tensors[name].data_type)
        if dtype is not None and dtype is not stored:
            raise ValueError(f"{name!r} is {stored.name} in the checkpoint, not {dtype.name}")
        with checkpoint_errors():
            return self._checkpoint.read(name, Slice.parse(slice_spec))


def _text(name: str | bytes) -> str:
    return name.decode() if isinstance(name, bytes) else name
