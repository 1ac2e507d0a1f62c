"""The names of `tf.train`, a module per subject."""
