"""Matrix products on the engine's threads, which share the work without handing over the GIL."""

from __future__ import annotations

from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.graph import Wire
from dfgraph.backends.onnx.training.models import model
from dfgraph.core import workers
from dfgraph.ops.math import blas
from dfgraph_proto.tensors import Array

_LEAST_MULTIPLICATIONS = 1 << 21
_LEAST_SIDE = 16


def _gemm(out: OnnxBuilder, a: Wire, b: Wire, flip_a: bool, flip_b: bool) -> Wire:
    return out.add("Gemm", a, b, transA=flip_a, transB=flip_b)


def product(a: Array, b: Array, epilogue: blas.Epilogue | None = None) -> Array:
    """Return `a @ b` for two float32 matrices."""
    if len(a) * b.size < _LEAST_MULTIPLICATIONS or min(len(a), *b.shape) < _LEAST_SIDE:
        return blas.product(a, b, epilogue)
    flip_a, flip_b = a.flags.f_contiguous, b.flags.f_contiguous
    threads = min(workers.thread_count(), workers.cpu_allowance())
    out = model(_gemm, flip_a, flip_b, threads=threads)(a.T if flip_a else a, b.T if flip_b else b)
    if epilogue:
        epilogue(out, blas.ALL)
    return out
