"""What TensorFlow's inner modules hold besides public names. `internals.py` says which has what."""
