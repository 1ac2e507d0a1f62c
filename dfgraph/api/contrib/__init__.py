"""`tf.contrib`: the parts of it that are thin forms of the main API. Each loads on first use."""

from typing import TYPE_CHECKING

from dfgraph.api.importing import declare_namespace

if TYPE_CHECKING:
    from dfgraph.api.contrib import (
        data,
        distributions,
        framework,
        layers,
        legacy_seq2seq,
        lookup,
        losses,
        rnn,
        seq2seq,
        slim,
        tensorboard,
        training,
        util,
    )

__all__ = [
    "data",
    "distributions",
    "framework",
    "layers",
    "legacy_seq2seq",
    "lookup",
    "losses",
    "rnn",
    "seq2seq",
    "slim",
    "tensorboard",
    "training",
    "util",
]

declare_namespace(__name__, lazy={name: f"{__name__}.{name}" for name in __all__})
