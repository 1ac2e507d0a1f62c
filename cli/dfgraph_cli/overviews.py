"""The parts of a model's description that `dfg import` and `dfg info` share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from dfgraph.inspection import Overview, TensorFacts
from dfgraph_cli import printing
from dfgraph_cli.printing import count, say, say_table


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
