"""The op types whose rows may give something else than dfgraph's own kernels, and why.

A session leaves such nodes to NumPy, unless a guard watches them. In an export, assertions.py
fails the run before a max pooling or a resize can give a wrong value.
"""

from __future__ import annotations

_REASONS = {
    "the row alone checks and prints nothing": "CheckNumerics CheckNumericsV2 EnsureShape Print",
    "its random numbers are other ones": """Multinomial RandomShuffle RandomStandardNormal
        RandomUniform RandomUniformInt TruncatedNormal""",
    "TensorFlow's own kernels disagree on NaN or infinity": """ApproxTopK CTCGreedyDecoder
        RFFT RFFT2D RFFT3D RGBToHSV TopK TopKV2""",
    "after a layer, a NaN hides what is before it in its window": "MaxPool MaxPool3D MaxPoolV2",
    "it gives NaN, as TensorFlow 2 does, for a matrix that 1.15 rejects": "BatchCholesky Cholesky",
    "NaN or infinity may reach one pixel further": "ResizeBilinear",
}
DEPARTURES = {op_type: reason for reason, names in _REASONS.items() for op_type in names.split()}
