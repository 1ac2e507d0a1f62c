"""`eager.context` and its kin, which say what mode is in force. It is always the graph's."""

from __future__ import annotations

from contextlib import nullcontext
from types import SimpleNamespace


def _no(*about: object) -> bool:
    return False


def in_graph_mode() -> bool:
    return True


def context() -> SimpleNamespace:
    return SimpleNamespace(executing_eagerly=_no, in_eager_mode=_no, in_graph_mode=in_graph_mode)


def get_tpu_context() -> SimpleNamespace:
    return SimpleNamespace(number_of_shards=None)


graph_mode = nullcontext
executing_eagerly = in_eager_mode = enabled = _no
GraphOrParentsInXlaContext = IsInXLAContext = is_xla_enabled = IsMklEnabled = _no
EnableControlFlowV2 = has_strategy = has_distribution_strategy = in_cross_replica_context = _no


def GetContainingXLAContext(ctxt: object) -> None:
    return None
