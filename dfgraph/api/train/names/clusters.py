"""Clusters and servers."""

from dfgraph.api.train.clusters import ClusterSpec, Server, replica_device_setter
from dfgraph.api.train.sync_replicas import SyncReplicasOptimizer

__all__ = ["ClusterSpec", "Server", "SyncReplicasOptimizer", "replica_device_setter"]
