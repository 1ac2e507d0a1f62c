"""Quantization, real and simulated."""

from dfgraph.ops.quantized import arithmetic as arithmetic
from dfgraph.ops.quantized import quantize_dequantize as quantize_dequantize
from dfgraph.ops.quantized.conversion import dequantize, quantize, quantize_v2
from dfgraph.ops.quantized.fake_quant import (
    fake_quant_with_min_max_args,
    fake_quant_with_min_max_args_gradient,
    fake_quant_with_min_max_vars,
    fake_quant_with_min_max_vars_gradient,
    fake_quant_with_min_max_vars_per_channel,
    fake_quant_with_min_max_vars_per_channel_gradient,
)
from dfgraph.ops.quantized.layers import quantized_concat

__all__ = [
    "dequantize",
    "fake_quant_with_min_max_args",
    "fake_quant_with_min_max_args_gradient",
    "fake_quant_with_min_max_vars",
    "fake_quant_with_min_max_vars_gradient",
    "fake_quant_with_min_max_vars_per_channel",
    "fake_quant_with_min_max_vars_per_channel_gradient",
    "quantize",
    "quantize_v2",
    "quantized_concat",
]
