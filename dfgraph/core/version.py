"""The version of dfgraph, which the build reads from here too."""

VERSION = "1.0.0"
