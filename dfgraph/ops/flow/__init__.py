"""Branches and loops."""

from dfgraph.ops.flow import stacks as stacks
from dfgraph.ops.flow.branching import cond
from dfgraph.ops.flow.looping import while_loop

__all__ = ["cond", "while_loop"]
