"""`tensorflow.examples`: the helpers that tutorials import."""

from dfgraph.api.examples import tutorials

__all__ = ["tutorials"]
