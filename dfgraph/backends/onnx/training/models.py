"""Models of a few ops, which the whole process shares."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from dfgraph.backends.onnx import engine
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.graph import Wire
from dfgraph.backends.onnx.serializing import to_model
from dfgraph.core import dtypes, forks
from dfgraph_proto.tensors import Array


class Model:
    """A function of two float32 arrays. `define` gets a builder, their wires and the settings."""

    def __init__(self, define: Callable[..., Wire], *settings: Any, threads: int = 1) -> None:
        out = OnnxBuilder()
        a, b = out.input(dtypes.float32, None), out.input(dtypes.float32, None)
        out.graph.outputs.append(define(out, a, b, *settings))
        model = to_model(out.graph, ["a", "b"], ["y"]).SerializeToString()
        with forks.postponed:
            self._session = engine.steady_session(model, {}, threads, keeps_memory=False)
        forks.mended(self, Model._abandon)

    def __call__(self, a: Array, b: Array) -> Array:
        result: Array = self._session.run(None, {"a": a, "b": b})[0]
        return result

    def _abandon(self) -> None:
        """A forked child builds its models anew."""
        engine.abandon(self._session)
        model.cache_clear()


model = lru_cache(256)(Model)
