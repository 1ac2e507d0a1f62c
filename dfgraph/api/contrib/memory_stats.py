"""`tf.contrib.memory_stats`, which reads counts of bytes that no engine of dfgraph keeps."""

from typing import NoReturn

from dfgraph.core.errors import NotFoundError

__all__ = ["BytesInUse", "BytesLimit", "MaxBytesInUse"]


def _refuse() -> NoReturn:
    # What TensorFlow raises where it was built without these ops, so programs catch it.
    raise NotFoundError(None, None, "dfgraph does not count a device's bytes. Use `dfg profile`.")


BytesInUse = BytesLimit = MaxBytesInUse = _refuse
