"""Random tensors on TensorFlow's Philox stream."""

__all__: list[str] = []
