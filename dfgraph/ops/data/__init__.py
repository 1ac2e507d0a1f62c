"""The op types of datasets and their iterators. `dfgraph.data` has the classes that build them."""

from dfgraph.ops.data import batches, choosing, iterators, mapping, ordering, sources, tables  # noqa: F401
