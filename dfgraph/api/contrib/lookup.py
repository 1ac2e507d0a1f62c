"""`tf.contrib.lookup`, whose tables are those of `tf.lookup`."""

from dfgraph.api.lookup import *  # noqa: F403
