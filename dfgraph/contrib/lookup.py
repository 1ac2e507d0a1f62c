"""`tf.contrib.lookup`, whose tables are those of `tf.lookup`."""

from dfgraph.lookup import *  # noqa: F403
