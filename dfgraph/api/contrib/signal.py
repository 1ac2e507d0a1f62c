"""`tf.contrib.signal`, where `tf.signal` began."""

from dfgraph.api.signal import *  # noqa: F403
