"""Graph files, checkpoints and meta graphs."""

from dfgraph.formats import write_graph

__all__ = ["write_graph"]
