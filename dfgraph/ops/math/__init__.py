"""Arithmetic, logic, reductions and linear algebra. `__all__` is what `tf` has at its top level."""

from dfgraph.ops.math.arithmetic import add, multiply, negative, subtract

# The 0.x spellings.
mul, sub, neg = multiply, subtract, negative

__all__ = ["add", "mul", "multiply", "neg", "negative", "sub", "subtract"]
