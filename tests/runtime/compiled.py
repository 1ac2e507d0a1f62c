"""dfgraph with compiled kernels however small the work, as a `--module` for conformance runners."""

import os

import dfgraph
from dfgraph.backends.numba import products, programs

os.environ["DFGRAPH_FAST"] = "always"
products._LEAST_PRODUCTS = programs._LEAST_ELEMENTS = 0


def __getattr__(name):
    return getattr(dfgraph, name)
