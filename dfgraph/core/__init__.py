"""Graphs, tensors, types, functions and the op registry, and the threads that kernels share.

It defines no op type and runs no graph. It names the few op types that give a graph its structure,
such as `Const`, `Placeholder` and those of loops.
"""
