"""dfgraph with compiled kernels for any plan, as a `--module` for the conformance runners."""

import os

import dfgraph
from dfgraph.backends import numba
from dfgraph.backends.numba import gemm

os.environ["DFGRAPH_FAST"] = "always"
gemm._LEAST_PRODUCTS, numba.trains = 0, lambda ir: True


def __getattr__(name):
    return getattr(dfgraph, name)
