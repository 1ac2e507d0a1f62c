"""Clusters and servers."""

from dfgraph.api.train.clusters import (
    ClusterDef,
    ClusterSpec,
    JobDef,
    Server,
    replica_device_setter,
)
from dfgraph.api.train.sync_replicas import SyncReplicasOptimizer
from dfgraph_proto import ServerDef

__all__ = [
    "ClusterDef",
    "ClusterSpec",
    "JobDef",
    "Server",
    "ServerDef",
    "SyncReplicasOptimizer",
    "replica_device_setter",
]
