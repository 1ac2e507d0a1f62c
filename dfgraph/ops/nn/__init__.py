"""Activations, convolution, pooling, normalisation and losses. `tf.nn` has their functions."""

from dfgraph.ops.nn import (  # noqa: F401
    activations,
    batch_norm,
    bias,
    candidates,
    conv,
    conv3d,
    ctc,
    ctc_decoders,
    cudnn,
    depthwise,
    fractional,
    fused,
    layouts,
    losses,
    morphology,
    normalization,
    pool,
    pool_variants,
    ranking,
    recurrent,
    recurrent_gradients,
    softmax,
)
from dfgraph.ops.nn.patches import extract_image_patches, extract_volume_patches

__all__ = ["extract_image_patches", "extract_volume_patches"]
