"""The rows of the table, a module for each family of ops. Importing this fills the table."""

from dfgraph.backends.onnx.rows import (  # noqa: F401
    activations,
    basic,
    calls,
    convolutions,
    elementwise,
    gathering,
    lists,
    losses,
    measuring,
    normalization,
    padding,
    pooling,
    products,
    reductions,
    reshaping,
    resizing,
    scattering,
    slicing,
    suppression,
)
