"""Reverse-mode differentiation. Gradients are nodes like any others."""

from dfgraph.autodiff.overrides import NotDifferentiable, RegisterGradient, custom_gradient
from dfgraph.autodiff.public import AggregationMethod, UnconnectedGradients, gradients, hessians

__all__ = [
    "AggregationMethod",
    "NotDifferentiable",
    "RegisterGradient",
    "UnconnectedGradients",
    "custom_gradient",
    "gradients",
    "hessians",
]
