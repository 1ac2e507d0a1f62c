"""`tf.profiler`: the parameters, arithmetic, time and memory of a graph's nodes."""

from dfgraph.api.importing import declare_namespace
from dfgraph.api.profiler.options import ProfileOptionBuilder
from dfgraph.api.profiler.reports import Profiler, profile
from dfgraph_proto import GraphNodeProto, MultiGraphNodeProto, OpLogProto

__all__ = [
    "GraphNodeProto",
    "MultiGraphNodeProto",
    "OpLogProto",
    "ProfileOptionBuilder",
    "Profiler",
    "profile",
]

declare_namespace(__name__)
