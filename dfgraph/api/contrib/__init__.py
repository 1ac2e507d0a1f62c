"""`tf.contrib`: the parts of it that are thin forms of the main API. Each loads on first use."""

from typing import TYPE_CHECKING

from dfgraph.api.importing import declare_namespace

if TYPE_CHECKING:
    from dfgraph.api.contrib import (
        cluster_resolver,
        crf,
        cudnn_rnn,
        data,
        distributions,
        estimator,
        framework,
        graph_editor,
        image,
        layers,
        learn,
        legacy_seq2seq,
        lookup,
        losses,
        memory_stats,
        metrics,
        opt,
        predictor,
        rnn,
        seq2seq,
        signal,
        slim,
        sparsemax,
        staging,
        summary,
        tensorboard,
        tfprof,
        tpu,
        training,
        util,
    )

__all__ = [
    "cluster_resolver",
    "crf",
    "cudnn_rnn",
    "data",
    "distributions",
    "estimator",
    "framework",
    "graph_editor",
    "image",
    "layers",
    "learn",
    "legacy_seq2seq",
    "lookup",
    "losses",
    "memory_stats",
    "metrics",
    "opt",
    "predictor",
    "rnn",
    "seq2seq",
    "signal",
    "slim",
    "sparsemax",
    "staging",
    "summary",
    "tensorboard",
    "tfprof",
    "tpu",
    "training",
    "util",
]

declare_namespace(__name__, lazy={name: f"{__name__}.{name}" for name in __all__})
