"""`Scaffold`: the operations with which a model is initialized, checked, logged and saved."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Self

from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import add_to_collection, get_collection
from dfgraph.core.graph import get_default_graph
from dfgraph.core.tensor import Operation
from dfgraph.formats.saver import Saver
from dfgraph.ops.basic import group
from dfgraph.ops.lookup import tables_initializer
from dfgraph.ops.summary.merging import merge_all
from dfgraph.variables import listing


class Scaffold:
    """Holds the pieces it is given; `finalize` finds the others in collections, or builds them.

    `init_fn(scaffold, session)` is called after `init_op`, when there is no checkpoint.
    """

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Scaffold, Any], object] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Saver | None = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError(f"copy_from_scaffold must be a Scaffold, got {copy_from_scaffold!r}.")

        def piece(name: str, given: Any) -> Any:
            return getattr(copy_from_scaffold, name, None) if given is None else given

        self.init_op = piece("init_op", init_op)
        self.init_feed_dict = piece("init_feed_dict", init_feed_dict)
        self.ready_op = piece("ready_op", ready_op)
        self.ready_for_local_init_op = piece("ready_for_local_init_op", ready_for_local_init_op)
        self.local_init_op = piece("local_init_op", local_init_op)
        self.summary_op = piece("summary_op", summary_op)
        self.saver = piece("saver", saver)
        self._init_fn = piece("_init_fn", init_fn)

    @property
    def init_fn(self) -> Callable[[Any], object] | None:
        return (lambda session: self._init_fn(self, session)) if self._init_fn else None

    def finalize(self) -> Self:
        """Fill in the missing pieces, and finalize the default graph."""
        for name, (key, build) in DEFAULTS.items():
            if getattr(self, name) is None:
                setattr(self, name, self.get_or_default(name, key, build))
        self.saver.build()
        get_default_graph().finalize()
        return self

    @staticmethod
    def get_or_default(
        arg_name: str, collection_key: Hashable, default_constructor: Callable[[], Any]
    ) -> Any:
        """Return the one item of a collection, building and adding it if there is none."""
        found = get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f"The collection {collection_key!r} has several items. Pass one as {arg_name}."
            )
        if found:
            return found[0]
        if (built := default_constructor()) is not None:
            add_to_collection(collection_key, built)
        return built

    @staticmethod
    def default_local_init_op() -> Operation:
        """Return an operation that initializes the local variables and the tables."""
        return group(listing.local_variables_initializer(), tables_initializer())


DEFAULTS: dict[str, tuple[str, Callable[[], Any]]] = {
    "init_op": (GraphKeys.INIT_OP, listing.global_variables_initializer),
    "ready_op": (GraphKeys.READY_OP, listing.report_uninitialized_variables),
    "ready_for_local_init_op": (
        GraphKeys.READY_FOR_LOCAL_INIT_OP,
        lambda: listing.report_uninitialized_variables(listing.global_variables()),
    ),
    "local_init_op": (GraphKeys.LOCAL_INIT_OP, Scaffold.default_local_init_op),
    "summary_op": (GraphKeys.SUMMARY_OP, merge_all),
    "saver": (GraphKeys.SAVERS, lambda: Saver(allow_empty=True)),
}
"""For each piece: the collection that may hold it, and how it is built otherwise."""
