"""The top-level names of `tf` that no op family provides, a module per topic."""
