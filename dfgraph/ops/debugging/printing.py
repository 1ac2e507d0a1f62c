"""Printing tensors during a run, and reading the clock."""

from __future__ import annotations

import builtins
import itertools
import pprint
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import numpy as np

from dfgraph.core import nest
from dfgraph.core.composites import SparseTensor
from dfgraph.core.operators import Operand
from dfgraph.ops.basic import Forwarding
from dfgraph.ops.kit import (
    Array,
    Context,
    Dims,
    Kernel,
    Op,
    Operation,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    dtypes,
    name_scope,
    op,
)
from dfgraph.ops.strings.formatting import show_tensor, string_format
from dfgraph_proto.text import printable

_LOG_STREAMS = ("stderr", "log(info)", "log(warning)", "log(error)")
_MARK = "\0"


def _write(text: str, stream: TextIO) -> None:
    """The text can come from a stranger's graph, which must not steer the terminal."""
    builtins.print(printable(text, keep="\n\r\t"), end="", file=stream, flush=True)


def summarized(value: Array, count: int) -> str:
    """Return the first `count` elements, or all if it is negative, with rows in brackets."""
    remaining = value.size if count < 0 else count

    def show(part: Array) -> Iterator[str]:
        nonlocal remaining
        for index in range(len(part)):
            if not remaining:
                yield "..." if part.ndim == 1 else ""
                return
            if part.ndim > 1:
                yield f"[{''.join(show(part[index]))}]"
                continue
            remaining -= 1
            text = show_tensor(part[index], -1).decode(errors="backslashreplace")
            yield " " * bool(index) + (text[1:-1] if part.dtype.hasobject else text)

    is_cut = value.ndim > 1 and remaining < value.size
    return "".join(show(np.atleast_1d(value))) + "..." * is_cut


@op("Print", inputs="input:T data:U...", outputs="output:T")
class PrintV1(Forwarding):
    message: str = ""
    first_n: int = -1
    summarize: int = 3

    stateful = True
    is_identity = False

    def infer_shape(self, input: Tensor, *data: Tensor) -> Dims:
        return input.dims

    def bind(self, context: Context) -> Kernel:
        calls = context.state(itertools.count)

        def show(input: Array, *data: Array) -> Array:
            if self.first_n < 0 or next(calls) < self.first_n:
                shown = "".join(f"[{summarized(each, self.summarize)}]" for each in data)
                _write(f"{self.message}{shown}\n", sys.stderr)
            return input

        return show

    def grad(self, g: Tensor, out: Tensor, input: Tensor, *data: Tensor) -> list[Tensor]:
        return [g]


def Print(
    input_: TensorLike,
    data: Sequence[TensorLike],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `input_`, and print `data` to standard error whenever it is computed."""
    attrs = {"message": message, "first_n": first_n, "summarize": summarize}
    return apply(PrintV1, input_, data, name=name, **attrs)


@op("PrintV2", inputs="input:string")
class PrintV2(Op):
    output_stream: str = "stderr"
    end: str = "\n"

    stateful = True

    def kernel(self) -> Kernel:
        if self.output_stream not in ("stdout", *_LOG_STREAMS):
            raise NotImplementedError(f"printing to {self.output_stream!r} is not supported")

        def show(input: Array) -> None:
            dims.with_rank(input.shape, 0, "the text to print")
            stream = sys.stdout if self.output_stream == "stdout" else sys.stderr
            text = input.item().decode(errors="backslashreplace")
            _write(text + self.end, stream)

        return show


class _Slot:
    """Stands for a tensor while the structure around it is formatted."""

    def __repr__(self) -> str:
        return _MARK


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int | None = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    """Return an operation that prints tensors, Python values, and nested structures of both."""
    if output_stream is None or output_stream is sys.stderr or output_stream is sys.stdout:
        output_stream = "stdout" if output_stream is sys.stdout else "stderr"
    if not isinstance(output_stream, str):
        raise ValueError(f"output_stream must be sys.stdout or sys.stderr, got {output_stream!r}.")
    tensors: list[TensorLike] = []

    def marked(leaf: Any) -> Any:
        if isinstance(leaf, SparseTensor):
            tensors.extend(leaf.components())
            return [_Slot(), _Slot(), _Slot()]
        if not isinstance(leaf, Operand):
            return leaf
        tensors.append(leaf)
        return _Slot()

    template = sep.join(
        each if isinstance(each, str) else pprint.pformat(nest.map_structure(marked, each))
        for each in inputs
    )
    with name_scope(name, "print", tensors):
        is_text = template == _MARK and tensors[0].dtype.base_dtype is dtypes.string
        if is_text and tensors[0].shape.ndims == 0:
            text = tensors[0]
        else:
            text = string_format(template, tensors, _MARK, 3 if summarize is None else summarize)
        return apply_op(PrintV2, text, output_stream=output_stream, end=end)


@op("Timestamp", outputs="ts:float64")
class Timestamp(Op):
    stateful = True

    def infer_shape(self) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda: np.float64(time.time())


def timestamp(name: str | None = None) -> Tensor:
    """Return the seconds since the epoch at the moment that the op runs."""
    return apply(Timestamp, name=name)
