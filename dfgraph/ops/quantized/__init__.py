"""Quantization, real and simulated."""

__all__: list[str] = []
