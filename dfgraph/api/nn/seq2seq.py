"""`tf.nn.seq2seq`, the 0.x spelling of `tf.contrib.legacy_seq2seq`."""

from typing import Any

from dfgraph.api.contrib.legacy_seq2seq import *  # noqa: F403
from dfgraph.api.unsupported import refuse


def __getattr__(name: str) -> Any:
    refuse(__name__, name)
