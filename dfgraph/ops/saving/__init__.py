"""The ops that write and read checkpoints. `tf.train.Saver` builds them."""

from dfgraph.ops.saving import checkpoints  # noqa: F401
