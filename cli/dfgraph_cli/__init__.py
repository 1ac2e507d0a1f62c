"""The `dfg` command: arguments and printing only."""
