"""The sizes past which dfgraph refuses its input. Assign to a field of `limits` to change one."""

from __future__ import annotations

from dataclasses import dataclass


class LimitError(ValueError):
    """Something is larger than a stated limit allows."""


@dataclass(slots=True)
class Limits:
    """Upper bounds, each well above what real models need."""

    tensor_bytes: int = 8 << 30
    file_bytes: int = (2 << 30) - 1  # Protobuf parses nothing larger.
    record_bytes: int = (2 << 30) - 1
    expanded_bytes: int = 1 << 29  # What one op makes of far less. TensorFlow stops JPEGs there.
    graph_nodes: int = 5_000_000  # A node counts once for each of its outputs.
    text_nesting: int = 100  # Protobuf reads no deeper in binary.
    loop_nesting: int = 16  # Python compiles at most 20 nested blocks.
    function_nesting: int = 48  # Also what refuses a recursive function.
    function_attribute_bytes: int = 1 << 20

    def check(self, limit: str, size: int, what: str) -> None:
        """Raise `LimitError` if `size`, a measure of `what`, is past the named limit."""
        allowed = getattr(self, limit)
        if size > allowed:
            raise LimitError(
                f"{what} is too large: {size:,} exceeds the limit "
                f"dfgraph.limits.{limit} = {allowed:,}"
            )


limits = Limits()
