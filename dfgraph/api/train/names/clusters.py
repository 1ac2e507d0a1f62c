"""Clusters and servers."""

from dfgraph.api.train.clusters import (
    ClusterDef,
    ClusterSpec,
    JobDef,
    Server,
    replica_device_setter,
)
from dfgraph.api.train.sync_replicas import SyncReplicasOptimizer

__all__ = [
    "ClusterDef",
    "ClusterSpec",
    "JobDef",
    "Server",
    "SyncReplicasOptimizer",
    "replica_device_setter",
]
