"""Differentiation."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from dfgraph.autodiff import (
    AggregationMethod,
    NotDifferentiable,
    RegisterGradient,
    UnconnectedGradients,
    custom_gradient,
    gradients,
    hessians,
)
from dfgraph.core import nest
from dfgraph.core.default_graph import control_dependencies
from dfgraph.ops.basic import identity

NoGradient = no_gradient = NotDifferentiable

__all__ = [
    "AggregationMethod",
    "NoGradient",
    "NotDifferentiable",
    "RegisterGradient",
    "UnconnectedGradients",
    "custom_gradient",
    "grad_pass_through",
    "gradients",
    "hessians",
    "no_gradient",
    "recompute_grad",
]


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that computes `f`, and has the gradient of the identity."""

    def gradient(*upstream: Any, variables: Any = None) -> Any:
        return (upstream, [None] * len(variables)) if variables else upstream

    return custom_gradient(functools.wraps(f)(lambda *x, **options: (f(*x, **options), gradient)))


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function like `f` whose gradient calls `f` again, so its steps need not be kept."""

    @functools.wraps(f)
    def forward(*args: Any, **kwargs: Any) -> Any:
        def gradient(*upstream: Any, variables: Any = None) -> Any:
            with control_dependencies(upstream):  # No earlier than it is needed.
                again = list(map(identity, args))
            outputs = nest.flatten(f(*again, **kwargs))
            found = gradients(outputs, [*again, *(variables or ())], list(upstream))
            return (found[: len(args)], found[len(args) :]) if variables else found

        return f(*args, **kwargs), gradient

    return custom_gradient(forward)
