"""dfgraph with compiled kernels however small the work, as a `--module` for conformance runners."""

import os

import dfgraph
from dfgraph.backends.numba import gemm, programs

os.environ["DFGRAPH_FAST"] = "always"
gemm._LEAST_PRODUCTS = programs._LEAST_ELEMENTS = 0


def __getattr__(name):
    return getattr(dfgraph, name)
