"""The op types of datasets and their iterators. `dfgraph.data` has the classes that build them."""

from dfgraph.ops.data import batches, iterators, mapping, ordering, sources  # noqa: F401
