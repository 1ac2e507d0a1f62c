"""Activations, convolution, pooling, normalisation and losses."""

__all__: list[str] = []
