"""Finding the first node that makes a NaN or an infinity."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dfgraph.core import errors
from dfgraph.core.library import Call
from dfgraph.core.registry import Kernel
from dfgraph.inspection.observing import ObservedSession, output_arrays
from dfgraph.ops.state.variable_storage import VariableStorage
from dfgraph.runtime.ir import PlanNode


class NumericsChecker(ObservedSession):
    """A session whose runs raise `InvalidArgumentError` at the first NaN or infinity.

    Infinities that come from constants, as masks do, may pass.
    """

    def run(
        self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None, *args: Any, **kwargs: Any
    ) -> Any:
        for key, value in (feed_dict or {}).items():
            if faults := _faults(np.asarray(value) if isinstance(value, list | float) else value):
                name = getattr(key, "name", key)
                raise errors.InvalidArgumentError.of(f"The value fed to {name!r} has {faults}.")
        return super().run(fetches, feed_dict, *args, **kwargs)

    def observe(self, node: PlanNode, kernel: Kernel) -> Kernel:
        def check(*inputs: Any) -> Any:
            result = kernel(*inputs)
            if isinstance(result, VariableStorage) and (faults := _faults(result.value)):
                raise ValueError(f"The variable {result.name!r} has {faults}")
            for index, array in output_arrays(node, result).items():
                if faults := _faults(array):
                    _report(node, inputs, f"'{node.source.name}:{index}' has {faults}", array)
            return result

        return super().observe(node, kernel if isinstance(node.spec, Call) else check)


def _report(node: PlanNode, inputs: Sequence[Any], finding: str, output: Any) -> None:
    if not np.isnan(output).any() and any(map(_faults, inputs)):
        return  # An infinity that got this far came from a constant.
    for tensor, value in zip(node.source.inputs, inputs, strict=True):
        if faults := _faults(value):
            finding += f"\nits input {tensor.name!r} has {faults}"
        elif _is_inexact(value) and value.size and value.dtype.kind != "c":
            low, high = float(value.min()), float(value.max())
            span = f"{low:.4g}" if low == high else f"from {low:.4g} to {high:.4g}"
            finding += f"\nits input {tensor.name!r} is {span}"
    raise ValueError(finding)


def _is_inexact(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | np.generic)
    return is_array and (value.dtype.kind in "fc" or value.dtype.name == "bfloat16")


def _faults(value: Any) -> str:
    """Count the values that are not finite, in words. If there are none, that is ""."""
    if not _is_inexact(value) or np.isfinite(value).all():
        return ""
    counts = {"NaN": np.isnan(value).sum(), "infinite": np.isinf(value).sum()}
    found = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    return f"{found} of {value.size:,} values"
