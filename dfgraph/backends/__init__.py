"""Engines that take over parts of a plan from the NumPy kernels, a package each."""
