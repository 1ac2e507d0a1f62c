"""Every name that TensorFlow has: `tf.nn` is `api/nn`, and the rest of `tf` is `api/toplevel`."""
