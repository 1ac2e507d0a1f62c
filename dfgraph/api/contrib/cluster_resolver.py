"""`tf.contrib.cluster_resolver`, for programs that make a resolver even without a TPU."""

from __future__ import annotations

from typing import Any

from dfgraph.api.estimator.tpu import NO_TPU
from dfgraph.api.importing import declare_namespace

__all__ = ["TPUClusterResolver"]


class TPUClusterResolver:
    """Resolves only the local process: `tpu` must be None, "" or "local"."""

    def __init__(self, tpu: Any = None, *args: Any, **kwargs: Any) -> None:
        if tpu not in (None, "", "local", [None], [""]):
            raise NotImplementedError(NO_TPU)

    def master(self, *args: Any, **kwargs: Any) -> str:
        return ""

    get_master = master

    def cluster_spec(self) -> None:
        """There is no cluster."""


declare_namespace(__name__)
