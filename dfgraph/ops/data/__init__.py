"""The op types of datasets and their iterators. `dfgraph.data` has the classes that build them."""

from dfgraph.ops.data import (  # noqa: F401
    batches,
    choosing,
    iterators,
    mapping,
    ordering,
    sources,
    statistics,
    tables,
)
