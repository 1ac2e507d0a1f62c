"""The op types that keep a place in a dataset, and give its elements to runs."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from itertools import islice
from typing import Any
from weakref import WeakValueDictionary

from dfgraph.core import forks
from dfgraph.ops.data.base import as_dataset
from dfgraph.ops.data.positions import Pass, Position
from dfgraph.ops.kit import (
    Array,
    Contents,
    Context,
    Dims,
    DType,
    Function,
    Kernel,
    Tensor,
    errors,
    op,
    since_v2,
)
from dfgraph.ops.lists.elements import checked, declared_shapes
from dfgraph.ops.lists.variants import Encoded, Optional
from dfgraph.ops.queues.handles import (
    MakesResource,
    Poll,
    Resource,
    UsesResource,
    acquire,
    expect,
    holding,
)
from dfgraph.ops.queues.rows import Element
from dfgraph.ops.strings.elementwise import scalar_item

_ELEMENT = "components:output_types..."


class Iterator(Resource):
    """A place in a dataset. `factory` gives the dataset of one that needs no initializer."""

    def __init__(self, types: tuple[DType, ...], factory: Callable[[], Any] | None = None) -> None:
        self.types = types
        self.token = uuid.uuid4().hex.encode()
        self._factory = factory
        self._pass: Pass | None = None
        self._lock = forks.lock()

    def restart(self, dataset: Any) -> None:
        self._pass = Pass(as_dataset(dataset))

    def _current(self) -> Pass:
        if self._pass is None and self._factory:
            # TensorFlow builds a one-shot iterator's dataset anew for each of its uses.
            self.restart(as_dataset(*self._factory()).with_separate_seeds())
        if self._pass is None:
            raise errors.FailedPreconditionError.of(
                "The iterator has not been initialized. Run its initializer first."
            )
        return self._pass

    def advance(self, poll: Poll) -> Element | None:
        """Return the next element, or None at the end."""
        acquire(self._lock, poll)  # `holding` would add a tenth to the run of a small batch.
        try:
            return (self._pass or self._current()).advance(poll)
        finally:
            self._lock.release()

    def position(self, poll: Poll) -> Position:
        with holding(self._lock, poll):
            return self._current().position()

    def move_to(self, position: Position, poll: Poll) -> None:
        with holding(self._lock, poll):
            self._pass = Pass(self._current().dataset, position)


@op("Iterator", outputs="handle:resource")
class IteratorV1(MakesResource):
    output_types: tuple[DType, ...]
    output_shapes: tuple[Dims, ...]

    def create(self, context: Context) -> Iterator:
        return Iterator(self.output_types)


@op("IteratorV2", outputs="handle:resource")
class IteratorV2(IteratorV1):
    pass


@op("OneShotIterator", outputs="handle:resource")
class OneShotIterator(IteratorV1):
    dataset_factory: Function

    def create(self, context: Context) -> Iterator:
        return Iterator(self.output_types, context.function(self.dataset_factory))


@op("AnonymousIterator", outputs="handle:resource")
class AnonymousIterator(UsesResource):
    output_types: tuple[DType, ...]
    output_shapes: tuple[Dims, ...]

    def infer_shape(self) -> Any:
        return ()

    def kernel(self) -> Kernel:
        return lambda: Iterator(self.output_types)


@op("AnonymousIteratorV3", outputs="handle:resource")
class AnonymousIteratorV3(AnonymousIterator):
    pass


@op("AnonymousIteratorV2", outputs="handle:resource deleter:variant")
class AnonymousIteratorV2(AnonymousIterator):
    def infer_shape(self) -> Any:
        return [(), ()]

    def kernel(self) -> Kernel:
        return lambda: (Iterator(self.output_types), Optional(None))


@op("MakeIterator", inputs="dataset:variant iterator:resource")
class MakeIterator(UsesResource):
    def kernel(self) -> Kernel:
        return lambda dataset, iterator: expect(Iterator, iterator).restart(dataset)


class GivesElement(UsesResource):
    """An op whose outputs are the components of one element."""

    output_types: tuple[DType, ...]
    output_shapes: tuple[Dims, ...]

    def infer_shape(self, *inputs: Tensor) -> Any:
        return declared_shapes(self.output_shapes, len(self.output_types))

    def infer_contents(self, *inputs: Tensor) -> list[Contents]:
        return [None] * len(self.output_dtypes)

    def checked(self, element: Element) -> Element:
        return checked(element, self.output_types, self.output_shapes)


@op("IteratorGetNext", inputs="iterator:resource", outputs=_ELEMENT)
class IteratorGetNext(GivesElement):
    def bind(self, context: Context) -> Kernel:
        def get_next(iterator: Any) -> Element:
            if (element := expect(Iterator, iterator).advance(context.check_running)) is None:
                raise errors.OutOfRangeError.of("End of sequence")
            return self.checked(element)

        return get_next


@op("IteratorGetNextSync", inputs="iterator:resource", outputs=_ELEMENT)
class IteratorGetNextSync(IteratorGetNext):
    pass


@op("IteratorGetNextAsOptional", inputs="iterator:resource", outputs="optional:variant")
class IteratorGetNextAsOptional(GivesElement):
    def infer_shape(self, *inputs: Tensor) -> Any:
        return ()

    def bind(self, context: Context) -> Kernel:
        return lambda handle: Optional(expect(Iterator, handle).advance(context.check_running))


@op("DatasetToSingleElement", inputs="dataset:variant", outputs=_ELEMENT)
class DatasetToSingleElement(GivesElement):
    def kernel(self) -> Kernel:
        def only(dataset: Any) -> Element:
            found = list(islice(as_dataset(dataset).for_one_reader().elements(), 2))
            if len(found) != 1:
                raise ValueError(f"the dataset has {'several elements' if found else 'no element'}")
            return self.checked(found[0])

        return only


@op("SerializeIterator", inputs="resource_handle:resource", outputs="serialized:variant")
class SerializeIterator(UsesResource):
    external_state_policy: int = since_v2(0)  # Whatever it says, such state is refused.

    def infer_shape(self, handle: Tensor) -> Dims:
        return ()

    def bind(self, context: Context) -> Kernel:
        poll = context.check_running
        return lambda handle: Encoded(expect(Iterator, handle).position(poll).encode())


@op("DeserializeIterator", inputs="resource_handle:resource serialized:variant")
class DeserializeIterator(UsesResource):
    def bind(self, context: Context) -> Kernel:
        def restore(handle: Any, state: Any) -> None:
            if not isinstance(state, Encoded):
                raise ValueError("the input is not the state of an iterator")
            if state.data is None:
                raise NotImplementedError(
                    "TensorFlow saved this iterator, and only it can read that state. "
                    "To restore all else, use tf.train.Saver(tf.global_variables())"
                )
            expect(Iterator, handle).move_to(Position.decode(state.data), context.check_running)

        return restore


def _by_token(context: Context) -> WeakValueDictionary[bytes, Iterator]:
    return context.state(WeakValueDictionary, Iterator)


@op("IteratorToStringHandle", inputs="resource_handle:resource", outputs="string_handle:string")
class IteratorToStringHandle(UsesResource):
    def infer_shape(self, handle: Tensor) -> Dims:
        return ()

    def bind(self, context: Context) -> Kernel:
        iterators = _by_token(context)

        def name(handle: Any) -> bytes:
            iterator = expect(Iterator, handle)
            iterators[iterator.token] = iterator
            return iterator.token

        return name


@op("IteratorFromStringHandle", inputs="string_handle:string", outputs="resource_handle:resource")
class IteratorFromStringHandle(UsesResource):
    output_types: tuple[DType, ...] = ()
    output_shapes: tuple[Dims, ...] = ()

    def infer_shape(self, string_handle: Tensor) -> Dims:
        return ()

    def bind(self, context: Context) -> Kernel:
        iterators = _by_token(context)

        def find(string_handle: Array) -> Iterator:
            iterator = iterators.get(scalar_item(string_handle, "string_handle"))
            if iterator is None:
                raise ValueError("the string is not the handle of an iterator in this session")
            if self.output_types and self.output_types != iterator.types:
                raise ValueError(f"the iterator gives {iterator.types}, not {self.output_types}")
            return iterator

        return find


@op("IteratorFromStringHandleV2", inputs="string_handle:string", outputs="resource_handle:resource")
class IteratorFromStringHandleV2(IteratorFromStringHandle):
    pass
