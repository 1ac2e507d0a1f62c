"""Functions from a GraphDef to a new GraphDef. None changes its argument.

`keep` names the tensors, outputs and inputs alike, that must keep their names and values. Nodes
that they do not need are dropped.
"""

from __future__ import annotations

from dfgraph.transforms.batch_norms import fold_batch_norms
from dfgraph.transforms.branches import remove_dead_branches
from dfgraph.transforms.capturing import freeze_tables, freeze_variables
from dfgraph.transforms.comparing import compare_outputs
from dfgraph.transforms.cutting import bind, cut, pipeline_ends
from dfgraph.transforms.folding import fold_constants
from dfgraph.transforms.freezing import freeze
from dfgraph.transforms.inlining import inline_functions
from dfgraph.transforms.pipeline import optimize, resolve
from dfgraph.transforms.pruning import prune, remove_training_nodes
from dfgraph.transforms.repairing import repair_ref_ops
from dfgraph.transforms.reshaping import change_shapes
from dfgraph.transforms.simplifying import drop_identities, merge_duplicates
from dfgraph.transforms.sizes import check_size
from dfgraph.transforms.states import expose_state
from dfgraph.transforms.stripping import strip_default_attributes, strip_devices
from dfgraph.transforms.tables import embed_tables

__all__ = [
    "bind",
    "change_shapes",
    "check_size",
    "compare_outputs",
    "cut",
    "drop_identities",
    "embed_tables",
    "expose_state",
    "fold_batch_norms",
    "fold_constants",
    "freeze",
    "freeze_tables",
    "freeze_variables",
    "inline_functions",
    "merge_duplicates",
    "optimize",
    "pipeline_ends",
    "prune",
    "remove_dead_branches",
    "remove_training_nodes",
    "repair_ref_ops",
    "resolve",
    "strip_default_attributes",
    "strip_devices",
]
