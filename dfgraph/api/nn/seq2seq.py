"""`tf.nn.seq2seq`, the 0.x spelling of `tf.contrib.legacy_seq2seq`."""

from dfgraph.api.contrib.legacy_seq2seq import *  # noqa: F403
from dfgraph.api.importing import declare_namespace as _declare_namespace

_declare_namespace(__name__)
