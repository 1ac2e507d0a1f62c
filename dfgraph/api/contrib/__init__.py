"""`tf.contrib`: the parts of it that are thin forms of the main API. Each loads on first use."""

from types import ModuleType

from dfgraph.api.unsupported import load_namespace


def __getattr__(name: str) -> ModuleType:
    return load_namespace(__name__, name)
