"""Fourier transforms and signals. `__all__` is what `tf` has at its top level."""

from __future__ import annotations

from dfgraph.ops.fourier.transforms import fft, fft2d, fft3d, ifft, ifft2d, ifft3d

# The 0.x spellings.
batch_fft = fft
batch_fft2d = fft2d
batch_fft3d = fft3d
batch_ifft = ifft
batch_ifft2d = ifft2d
batch_ifft3d = ifft3d

__all__ = [
    "batch_fft",
    "batch_fft2d",
    "batch_fft3d",
    "batch_ifft",
    "batch_ifft2d",
    "batch_ifft3d",
    "fft",
    "fft2d",
    "fft3d",
    "ifft",
    "ifft2d",
    "ifft3d",
]
