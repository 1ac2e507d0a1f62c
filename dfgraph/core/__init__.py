"""Graphs, tensors, types and the op registry. Knows no one op, and nothing of running or files."""
