"""Running graphs: the planner, the code generator and `Session`."""
