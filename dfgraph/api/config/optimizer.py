"""`tf.config.optimizer`: fields of the default `ConfigProto` that tune TensorFlow's rewrites.

dfgraph keeps them, and rewrites each run in its own way whatever they say.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dfgraph.runtime.session import default_config
from dfgraph_proto import OptimizerOptions, RewriterConfig

__all__ = ["get_experimental_options", "get_jit", "set_experimental_options", "set_jit"]

_FIELDS = RewriterConfig.DESCRIPTOR.fields
_TOGGLES = [x.name for x in _FIELDS if x.enum_type and x.enum_type.name == "Toggle"]
_FLAGS = "disable_model_pruning", "disable_meta_optimizer"


def get_jit() -> bool:
    return bool(default_config.graph_options.optimizer_options.global_jit_level > 0)


def set_jit(enabled: bool) -> None:
    level = OptimizerOptions.ON_1 if enabled else OptimizerOptions.OFF
    default_config.graph_options.optimizer_options.global_jit_level = level


def get_experimental_options() -> dict[str, Any]:
    stored = default_config.graph_options.rewrite_options
    options = {x: getattr(stored, x) == stored.ON for x in _TOGGLES if getattr(stored, x)}
    least = {"min_graph_nodes": stored.min_graph_nodes} if stored.min_graph_nodes else {}
    return options | {name: getattr(stored, name) for name in _FLAGS} | least


def set_experimental_options(options: Mapping[str, Any]) -> None:
    stored = default_config.graph_options.rewrite_options
    for name, value in options.items():
        if name in _TOGGLES:
            setattr(stored, name, stored.ON if value else stored.OFF)
        elif name in (*_FLAGS, "min_graph_nodes"):
            setattr(stored, name, value)
