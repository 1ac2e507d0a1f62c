"""Checkpoints that know a variable by the attributes that lead to it, and not by its name."""
