"""What goes wrong with a file, reported as TensorFlow does."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from dfgraph.core import errors
from dfgraph_proto.limits import LimitError
from dfgraph_proto.paths import AnyPath, path_text
from dfgraph_proto.records import RecordError


@contextmanager
def as_op_errors(path: AnyPath = "") -> Iterator[None]:
    """Raise `tf.errors`. The message names `path`, unless the error knows its own file."""
    try:
        yield
    except (RecordError, zlib.error) as error:
        raise errors.DataLossError.of(_said(error, path)) from None
    except (LimitError, OSError) as error:
        raise errors.error_class(error).of(_said(error, path)) from None


def _said(error: Exception, path: AnyPath) -> str:
    name = os.fsdecode(getattr(error, "filename", None) or path)
    problem = getattr(error, "strerror", None) or str(error)
    return f"{name}: {problem}" if name else problem


@as_op_errors()
def resolved(path: AnyPath) -> str:
    """Like `path_text`, but a URL that nothing serves raises `UnimplementedError`."""
    return path_text(path)
