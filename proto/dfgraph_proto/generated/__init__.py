"""Written by proto/generate.py from proto/schemas. Import the classes from `dfgraph_proto`."""
