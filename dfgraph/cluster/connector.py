"""The runtime's `Connector` for clusters. It loads Dask only once it knows that it is there."""

from __future__ import annotations

from collections.abc import Sequence

from dfgraph.cluster.extra import require_dask
from dfgraph.core.graph import Graph
from dfgraph.runtime.targets import Target
from dfgraph_proto import ConfigProto


def connect(address: str, graph: Graph, config: ConfigProto) -> Target:
    require_dask("A Session with a target")
    from dfgraph.cluster import masters

    return masters.connect(address, graph, config)


def reset(address: str, containers: Sequence[str]) -> None:
    require_dask("A Session with a target")
    from dfgraph.cluster import masters

    masters.reset(address, containers)
