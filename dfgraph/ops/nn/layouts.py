"""Axes and sizes from one data format to another, as graphs that were tuned for a GPU need."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.kit import Array, Dims, DType, Kernel, Op, Tensor, index_type, op


class Relayout(Op):
    T: DType = index_type()
    src_format: str = "NHWC"
    dst_format: str = "NCHW"

    def infer_shape(self, x: Tensor) -> Dims:
        if sorted(self.src_format) != sorted(set(self.dst_format)):
            raise ValueError(f"{self.dst_format!r} is no permutation of {self.src_format!r}")
        return x.dims


@op("DataFormatDimMap", inputs="x:T", outputs="y:T")
class DataFormatDimMap(Relayout):
    def kernel(self) -> Kernel:
        places = np.array([self.dst_format.index(axis) for axis in self.src_format], self.T.numpy)
        return lambda x: places[x % len(places)]


@op("DataFormatVecPermute", inputs="x:T", outputs="y:T")
class DataFormatVecPermute(Relayout):
    def kernel(self) -> Kernel:
        def permute(x: Array) -> Array:
            rank = len(self.src_format)
            if x.ndim not in (1, 2) or len(x) not in (rank, rank - 2):
                raise ValueError(f"expected {rank} or {rank - 2} rows, got the shape {x.shape}")
            absent = "" if len(x) == rank else "NC"
            source = [axis for axis in self.src_format if axis not in absent]
            return x[[source.index(axis) for axis in self.dst_format if axis not in absent]]

        return permute
