"""What a dataset tensor carries in a run, and what the ops that make one share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat, tee
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dfgraph.core import workers
from dfgraph.core.callees import with_callees
from dfgraph.core.library import Call
from dfgraph.ops.data import streams
from dfgraph.ops.data.captures import Following, captured_variables
from dfgraph.ops.data.seeds import Pair, Seeds
from dfgraph.ops.data.streams import Items, Opener
from dfgraph.ops.kit import (
    Array,
    Contents,
    Context,
    Dims,
    DType,
    Kernel,
    Op,
    Operation,
    Tensor,
    dtypes,
    no_gradient,
    op,
)
from dfgraph.ops.lists.elements import scalar_index
from dfgraph.ops.lists.variants import Variant
from dfgraph.ops.queues.handles import Poll
from dfgraph.ops.queues.rows import Element

INPUT = "input_dataset:variant"
CAPTURED = "other_arguments:Targuments..."
AUTOTUNE = -1
_READS_OF_STATE = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "IteratorGetNext")

_OpClass = TypeVar("_OpClass", bound=type[Op])


class Origin(NamedTuple):
    """How a dataset was made."""

    node: Operation
    make: Callable[[Sequence[Any]], Dataset]
    inputs: Sequence[Any]


class Dataset(Variant):
    """A sequence of elements, which can be read any number of times.

    With `columns`, `start` gives only row numbers of those arrays. They stay numbers through all
    that merely reorders them, so a batch of shuffled slices is one gather per array.
    """

    is_timely = False
    """Whether the elements depend on when they are made, so that none may be made early."""
    is_random = False
    """Whether it has seeds, or is made from a dataset that has."""
    origin: Origin | None = None
    is_copy = False

    def __init__(
        self, start: Opener, columns: Sequence[Array] = (), seeds: Seeds | None = None
    ) -> None:
        self.start = start
        self.columns = columns
        self.seeds = seeds

    def elements(self) -> Iterator[Element]:
        if not self.columns:
            return self.start()
        # `column[index, ...]` for each column, with no call of a Python function per element.
        keys = tee(zip(self.start(), repeat(...)), len(self.columns))
        pairs = zip(self.columns, keys, strict=True)
        return zip(*[map(column.__getitem__, each) for column, each in pairs], strict=True)

    def sources(self) -> list[Dataset]:
        return [x for x in (self.origin.inputs if self.origin else ()) if isinstance(x, Dataset)]

    def for_one_reader(self, pair_for: Callable[[Seeds], Pair] = lambda x: x.pair) -> Dataset:
        """Return a copy whose branches share their seeds, but no state.

        As in TensorFlow 1.15, all that read one shuffled dataset then get the same order.
        """
        if self.origin is None or self.is_copy:
            return self
        inputs = list(self.origin.inputs)
        for place, each in enumerate(inputs):
            if isinstance(each, Dataset):
                inputs[place] = each.for_one_reader(pair_for)
        copy = self.origin.make(inputs)
        copy.is_copy = True
        if self.seeds and copy.seeds:
            copy.seeds.pair = pair_for(self.seeds)
        return copy

    def with_separate_seeds(self) -> Dataset:
        """Return a copy in which each branch picks its own seeds, where none were given."""
        if self.origin is None or not self.is_random:
            return self
        return self.origin.make(
            [x.with_separate_seeds() if isinstance(x, Dataset) else x for x in self.origin.inputs]
        )

    def reordered(self, change: Callable[[Items], Items]) -> Dataset:
        """Return a dataset whose passes drop or move the items of this one's."""
        return Dataset(lambda: change(self.start()), self.columns)

    def repeated(self, count: int, poll: Poll) -> Dataset:
        return Dataset(lambda: streams.repeated(self.start, count, poll), self.columns)


def as_dataset(value: object) -> Dataset:
    """Return `value`, which a graph file could have wired to any variant."""
    if not isinstance(value, Dataset):
        raise ValueError("the input is not a dataset")
    return value


def positive(value: Array, what: str) -> int:
    if (number := scalar_index(value, what)) < 1:
        raise ValueError(f"{what} must be greater than zero, got {number}")
    return number


def kept(value: Any) -> Any:
    """Return a value that will not change, as a feed may once its run has ended."""
    return value.copy() if isinstance(value, np.ndarray) and value.flags.writeable else value


def has_timely(inputs: Sequence[Any]) -> bool:
    return any(isinstance(each, Dataset) and each.is_timely for each in inputs)


def calls_timely_ops(context: Context) -> bool:
    """Whether a node's functions draw seeded random numbers, or use state that runs may change."""

    def is_timely(spec: Op) -> bool:
        is_seeded = getattr(spec, "seed", 0) or getattr(spec, "seed2", 0)
        is_update = spec.mutates and not isinstance(spec, Call)
        return bool(is_seeded or is_update or spec.signature.type in _READS_OF_STATE)

    callees = with_callees([context.node])[1:]
    return bool(captured_variables(context.node)) or any(is_timely(each.spec) for each in callees)


def parallelism(setting: Array, what: str) -> int:
    return workers.cpu_allowance() if setting == AUTOTUNE else positive(setting, what)


class MakesDataset(Op):
    """An op whose output is a dataset."""

    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> Dims:
        return ()

    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        return [None]

    def make(self, *args: Any, **_: Any) -> Dataset:
        """Given `(context, *inputs)`, return the dataset. It reads nothing until it is started."""
        raise NotImplementedError

    def bind(self, context: Context) -> Kernel:
        transforms = self.signature.inputs[0].dtype is dtypes.variant
        is_timely, following = calls_timely_ops(context), Following(context)

        def make(inputs: Sequence[Any]) -> Dataset:
            source = as_dataset(inputs[0]) if transforms else None
            if (dataset := self.make(following, *inputs)) is not source:
                dataset.origin = Origin(context.node, again, inputs)
                dataset.is_timely = is_timely or has_timely(inputs)
                dataset.is_random = bool(dataset.seeds) or any(
                    each.is_random for each in dataset.sources()
                )
            return dataset

        def again(inputs: Sequence[Any]) -> Dataset:
            context.check_running()  # Branches that join again and again have very many copies.
            return make(inputs)

        return lambda *inputs: make(list(map(kept, following.followed(inputs))))


class Typed(MakesDataset):
    """One that states the types and shapes of its elements, as most do."""

    output_types: tuple[DType, ...]
    output_shapes: tuple[Dims, ...]


def dataset_op(**versions: str) -> Callable[[_OpClass], _OpClass]:
    """Register a class under each of some op types, given the inputs of each.

    Attributes that only tune TensorFlow's threads or label its statistics are in `ops/tuning.py`.
    """

    def register(cls: _OpClass) -> _OpClass:
        for op_type, inputs in versions.items():
            op(op_type, inputs, "handle:variant")(type(op_type, (cls,), {}))
        return cls

    return register
