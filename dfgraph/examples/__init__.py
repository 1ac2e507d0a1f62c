"""`tensorflow.examples`: the helpers that tutorials import."""

from dfgraph.examples import tutorials

__all__ = ["tutorials"]
