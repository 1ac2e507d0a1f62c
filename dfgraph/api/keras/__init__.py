"""`tf.keras`: the small parts of it that graph code borrows. Layers and models are Keras's own."""

from dfgraph.api.importing import declare_namespace
from dfgraph.api.keras import activations, constraints, initializers, regularizers

__all__ = ["activations", "constraints", "initializers", "regularizers"]

declare_namespace(__name__)
