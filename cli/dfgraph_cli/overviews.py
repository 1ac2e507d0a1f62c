"""The parts of a model's description that several commands share."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path

from dfgraph.inspection import Overview, TensorFacts
from dfgraph_cli import printing
from dfgraph_cli.printing import count, say, say_table
from dfgraph_proto import GraphDef
from dfgraph_proto.files import is_stream


def say_heading(path: Path, overview: Overview) -> None:
    facts = [overview.format, printing.file_size(overview.bytes), count(overview.nodes, "node")]
    if overview.functions:
        facts.append(count(overview.functions, "function"))
    say(f"{path}: {', '.join(facts)}")


def say_ends(
    signature: str | None, inputs: Sequence[TensorFacts], outputs: Sequence[TensorFacts]
) -> None:
    """Print the inputs and outputs of a signature, or else the inferred ones."""
    if signature is None:
        say_table("Inputs", list(map(tensor_row, inputs)))
        say_table("Likely outputs", list(map(tensor_row, outputs)))
        return
    for title, tensors in (("Inputs", inputs), ("Outputs", outputs)):
        say_table(f"{title} of {signature}", [[each.key, *tensor_row(each)] for each in tensors])


def say_gaps(overview: Overview) -> None:
    """Print what dfgraph or the file lacks."""
    say_table("Unsupported ops", count_rows(overview.unsupported_ops))
    if overview.left_out_constants:
        say_table("Constants left out", [[name] for name in overview.left_out_constants])


def tensor_row(tensor: TensorFacts) -> list[str]:
    return [tensor.name, tensor.dtype, printing.shape(tensor.shape), tensor.op]


def count_rows(counts: Mapping[str, int]) -> list[list[str]]:
    return [[name, count(number, "node")] for name, number in counts.items()]


def printing_beside(output: Path) -> AbstractContextManager[object]:
    """Keep a summary out of a graph that was written to a pipe, which may be standard output."""
    return redirect_stdout(sys.stderr if is_stream(output) else sys.stdout)


def written_size(output: Path, graph_def: GraphDef) -> int:
    return int(graph_def.ByteSize()) if is_stream(output) else output.stat().st_size
