"""The op types, a package per family. Importing this package registers them all."""

from dfgraph.ops import (  # noqa: F401
    array,
    basic,
    flow,
    image,
    math,
    nn,
    random,
    sparse,
    state,
    strings,
    summary,
)
