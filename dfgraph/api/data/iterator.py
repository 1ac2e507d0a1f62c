"""`Iterator`: the tensors that give a dataset's next element in each run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dfgraph.api.data import structure
from dfgraph.api.data.structure import HasElements, Structure
from dfgraph.ops.data import iterators
from dfgraph.ops.kit import Operation, Tensor, TensorLike, apply, apply_op, dims

if TYPE_CHECKING:
    from dfgraph.api.data.dataset import Dataset


ITERATORS = "iterators"
"""The collection of every iterator's handle."""


def _with_aggregator(dataset: Dataset) -> Dataset:
    settings = vars(dataset.options().experimental_stats)
    if not (aggregator := settings.get("aggregator")):
        return dataset
    if settings.get("latency_all_edges"):
        raise NotImplementedError(
            "latency_all_edges is not supported. Apply latency_stats instead."
        )
    prefixes = (settings.get(name) or "" for name in ("prefix", "counter_prefix"))
    return dataset.derive("SetStatsAggregatorDataset", aggregator._resource, *prefixes)


class Iterator(HasElements):
    """A place in a dataset. Each session has its own."""

    def __init__(self, resource: Tensor, element_spec: Structure) -> None:
        self.element_spec = element_spec
        self._iterator_resource = resource
        self._initializer: Operation | None = None
        # Made now, so that it can be asked for once the graph is finalized.
        self._string_handle = apply(iterators.IteratorToStringHandle, resource)
        resource.graph.add_to_collection(ITERATORS, resource)

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: str | None = None,
        output_classes: Any = None,
    ) -> Iterator:
        """Return an iterator that `make_initializer` can point at any dataset of this form."""
        spec = structure.declared(output_types, output_shapes, output_classes)
        attrs = structure.attrs(spec)
        return Iterator(apply(iterators.IteratorV2, shared_name=shared_name, **attrs), spec)

    @staticmethod
    def from_string_handle(
        string_handle: TensorLike,
        output_types: Any,
        output_shapes: Any = None,
        output_classes: Any = None,
    ) -> Iterator:
        """Return an iterator that is, in each run, the one whose `string_handle` is fed."""
        spec = structure.declared(output_types, output_shapes, output_classes)
        attrs = structure.attrs(spec)
        return Iterator(apply(iterators.IteratorFromStringHandleV2, string_handle, **attrs), spec)

    @property
    def initializer(self) -> Operation:
        """The operation that starts the dataset from its beginning."""
        if self._initializer is None:
            raise ValueError("Iterator does not have an initializer.")
        return self._initializer

    def make_initializer(self, dataset: Dataset, name: str | None = None) -> Operation:
        """Return an operation that starts this iterator on `dataset`."""
        structure.relaxed(self.element_spec, dataset.element_spec)
        ours, theirs = map(structure.leaves, (self.element_spec, dataset.element_spec))
        if not all(dims.compatible(a.dims, b.dims) for a, b in zip(ours, theirs, strict=True)):
            raise TypeError(
                f"Expected output shapes compatible with {self.output_shapes} "
                f"but got dataset with output shapes {dataset.output_shapes}."
            )
        handle = _with_aggregator(dataset)._variant_tensor
        return apply_op(
            iterators.MakeIterator, handle, self._iterator_resource, name=name or "make_initializer"
        )

    def get_next(self, name: str | None = None) -> Any:
        """Return the next element. After the last, a run raises `OutOfRangeError`."""
        attrs = structure.attrs(self.element_spec)
        operation = apply_op(iterators.IteratorGetNext, self._iterator_resource, name=name, **attrs)
        return structure.decode(self.element_spec, operation.outputs)

    def string_handle(self, name: str | None = None) -> Tensor:
        """Return a string that stands for this iterator in `from_string_handle`."""
        if name is None:
            return self._string_handle
        return apply(iterators.IteratorToStringHandle, self._iterator_resource, name=name)
