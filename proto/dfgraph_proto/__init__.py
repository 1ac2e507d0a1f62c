"""TensorFlow's wire formats: message classes, tensor encoding and byte codecs.

Most message classes are TensorBoard's copies, which match TensorFlow's field for field. Those that
it lacks are generated from proto/schemas, and load on first use. The other packages take them all
from here alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tensorboard.compat.proto import types_pb2 as types
from tensorboard.compat.proto.attr_value_pb2 import AttrValue, NameAttrList
from tensorboard.compat.proto.config_pb2 import (
    ConfigProto,
    GPUOptions,
    GraphOptions,
    OptimizerOptions,
    RunMetadata,
    RunOptions,
)
from tensorboard.compat.proto.event_pb2 import Event, LogMessage, SessionLog, TaggedRunMetadata
from tensorboard.compat.proto.function_pb2 import FunctionDef, FunctionDefLibrary
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.histogram_pb2 import HistogramProto
from tensorboard.compat.proto.meta_graph_pb2 import (
    AssetFileDef,
    CollectionDef,
    MetaGraphDef,
    SignatureDef,
    TensorInfo,
)
from tensorboard.compat.proto.node_def_pb2 import NodeDef
from tensorboard.compat.proto.op_def_pb2 import OpDef
from tensorboard.compat.proto.rewriter_config_pb2 import RewriterConfig
from tensorboard.compat.proto.saver_pb2 import SaverDef
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryDescription, SummaryMetadata
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.compat.proto.tensor_shape_pb2 import TensorShapeProto
from tensorboard.compat.proto.tfprof_log_pb2 import OpLogProto
from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph
from tensorboard.compat.proto.variable_pb2 import SaveSliceInfoDef, VariableDef
from tensorboard.compat.proto.versions_pb2 import VersionDef

if TYPE_CHECKING:
    from dfgraph_proto.generated.checkpoint_pb2 import (
        BundleEntryProto,
        BundleHeaderProto,
        CheckpointState,
        ReaderBaseState,
        SavedTensorSlices,
        TensorSliceProto,
    )
    from dfgraph_proto.generated.collections_pb2 import (
        CondContextDef,
        QueueRunnerDef,
        WhileContextDef,
    )
    from dfgraph_proto.generated.example_pb2 import (
        BytesList,
        Example,
        Feature,
        FeatureList,
        FeatureLists,
        Features,
        FloatList,
        Int64List,
        MergedFeatures,
        SequenceExample,
        ShallowExample,
    )
    from dfgraph_proto.generated.profile_pb2 import GraphNodeProto, MultiGraphNodeProto
    from dfgraph_proto.generated.saved_model_pb2 import SavedModel
    from dfgraph_proto.generated.server_pb2 import ServerDef
else:
    _SCHEMAS = "example", "checkpoint", "collections", "saved_model", "server", "profile"

    def __getattr__(name):
        if name in __all__:
            for schema in _SCHEMAS:
                module = import_module(f"dfgraph_proto.generated.{schema}_pb2")
                if name in module.DESCRIPTOR.message_types_by_name:
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "AssetFileDef",
    "AttrValue",
    "BundleEntryProto",
    "BundleHeaderProto",
    "BytesList",
    "CheckpointState",
    "CollectionDef",
    "CondContextDef",
    "ConfigProto",
    "Event",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "FunctionDef",
    "FunctionDefLibrary",
    "GPUOptions",
    "GraphDef",
    "GraphNodeProto",
    "GraphOptions",
    "HistogramProto",
    "Int64List",
    "LogMessage",
    "MergedFeatures",
    "MetaGraphDef",
    "MultiGraphNodeProto",
    "NameAttrList",
    "NodeDef",
    "OpDef",
    "OpLogProto",
    "OptimizerOptions",
    "QueueRunnerDef",
    "ReaderBaseState",
    "RewriterConfig",
    "RunMetadata",
    "RunOptions",
    "SaveSliceInfoDef",
    "SavedModel",
    "SavedTensorSlices",
    "SaverDef",
    "SequenceExample",
    "ServerDef",
    "SessionLog",
    "ShallowExample",
    "SignatureDef",
    "Summary",
    "SummaryDescription",
    "SummaryMetadata",
    "TaggedRunMetadata",
    "TensorInfo",
    "TensorProto",
    "TensorShapeProto",
    "TensorSliceProto",
    "TrackableObjectGraph",
    "VariableDef",
    "VersionDef",
    "WhileContextDef",
    "types",
]
