"""Graph files, checkpoints and meta graphs."""

from dfgraph.api.train.warm_starting import VocabInfo, warm_start
from dfgraph.api.train.watching import checkpoints_iterator
from dfgraph.formats import write_graph
from dfgraph.formats.checkpoint_state import (
    checkpoint_exists,
    generate_checkpoint_state_proto,
    get_checkpoint_mtimes,
    get_checkpoint_state,
    latest_checkpoint,
    remove_checkpoint,
    update_checkpoint_state,
)
from dfgraph.formats.checkpoints import (
    init_from_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
)
from dfgraph.formats.meta_graphs import export_meta_graph
from dfgraph.formats.saver import Saver, import_meta_graph
from dfgraph.ops.saving.reading import CheckpointReader as NewCheckpointReader
from dfgraph_proto import CheckpointState, SaverDef

__all__ = [
    "CheckpointState",
    "NewCheckpointReader",
    "Saver",
    "SaverDef",
    "VocabInfo",
    "checkpoint_exists",
    "checkpoints_iterator",
    "export_meta_graph",
    "generate_checkpoint_state_proto",
    "get_checkpoint_mtimes",
    "get_checkpoint_state",
    "import_meta_graph",
    "init_from_checkpoint",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
    "remove_checkpoint",
    "update_checkpoint_state",
    "warm_start",
    "write_graph",
]
