"""`python -m dfgraph_cli` is `dfg`."""

from __future__ import annotations

from dfgraph_cli.main import main

main(prog_name="dfg")
