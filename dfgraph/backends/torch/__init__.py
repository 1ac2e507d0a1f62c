"""The GPU back end: PyTorch kernels, and the pass that puts them into a plan graph.

No kernel changes a tensor that it did not make, not even that of a variable. So tensors are shared
freely between nodes, plans and threads, and what is derived from one can be cached by its identity.
"""

# Each of these modules adds its kernels to the table.
from dfgraph.backends.torch import (  # noqa: F401
    arrays,
    elementwise,
    indexing,
    layers,
    optimizers,
    reductions,
    variables,
    windows,
)
