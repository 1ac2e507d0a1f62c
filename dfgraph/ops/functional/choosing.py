"""Choices among many branches: `case` and `switch_case`."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from dfgraph.core import nest
from dfgraph.core.default_graph import control_dependencies
from dfgraph.ops.debugging.assertions import Assert
from dfgraph.ops.flow import cond
from dfgraph.ops.kit import Tensor, TensorLike, apply, convert_to_tensor, dtypes, name_scope
from dfgraph.ops.naming import named

Branch = Callable[[], Any]


def _first_true(pairs: Sequence[tuple[Tensor, Branch]], default: Branch, strict: bool) -> Any:
    choose = default
    for predicate, branch in reversed(pairs):
        choose = partial(cond, predicate, branch, choose, strict=strict)
    return choose()


def _check_branches(branches: Sequence[Any], default: Any) -> None:
    if not branches:
        raise ValueError("There must be at least one branch.")
    if not all(map(callable, branches)) or not (default is None or callable(default)):
        raise TypeError("Each branch, and the default, must be callable.")


def case(
    pred_fn_pairs: Any,
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """Return the result of the first function whose predicate holds, or else of `default`.

    With `exclusive`, a run fails if several hold. With no `default`, it fails if none does.
    """
    is_dict = isinstance(pred_fn_pairs, Mapping)
    pairs = list(pred_fn_pairs.items() if is_dict else pred_fn_pairs)
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise TypeError("Each entry in pred_fn_pairs must be a pair of a predicate and a function.")
    _check_branches([branch for _, branch in pairs], default)
    if not all(getattr(predicate, "dtype", None) == dtypes.bool for predicate, _ in pairs):
        raise TypeError("Each predicate must be a tensor of type bool.")
    if is_dict and not isinstance(pred_fn_pairs, OrderedDict):
        pairs.sort(key=lambda pair: pair[0].name)
    predicates = [predicate for predicate, _ in pairs]
    with name_scope(name, "case", predicates):
        checks = []
        if exclusive or default is None:
            held = apply("Pack", predicates)
            count = apply("Sum", apply("Cast", held, DstT=dtypes.int32), 0)
            if exclusive:
                checks.append(Assert(count <= 1, ["Several conditions hold:", held], len(pairs)))
            if default is None:
                checks.append(Assert(count >= 1, ["No condition holds, and there is no default."]))
        with control_dependencies(checks):
            last = default or pairs.pop()[1]
            # A lone function's result has to wait for the checks too.
            return _first_true(pairs or [(predicates[0], last)], last, strict)


def switch_case(
    branch_index: TensorLike,
    branch_fns: Any,
    default: Branch | None = None,
    name: str = "switch_case",
) -> Any:
    """Return the result of the function with this index, or else of `default` or the last."""
    given: list[Any] = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    numbered = list(enumerate(given)) if all(map(callable, given)) else given
    numbered.sort(key=lambda pair: pair[0])
    branches = [branch for _, branch in numbered]
    _check_branches(branches, default)
    if (keys := [key for key, _ in numbered]) != list(range(len(keys))):
        raise ValueError(f"The branch indices must be 0 to {len(keys) - 1}, got {keys}.")
    with name_scope(name, "switch_case", [branch_index]):
        index = convert_to_tensor(branch_index, name="branch_index")
        if not index.dtype.is_integer:
            raise TypeError(f"branch_index must be an integer, got {index.dtype.name}.")
        last = default or branches.pop()
        pairs = [(apply("Equal", index, key), branch) for key, branch in enumerate(branches)]
        return nest.map_structure(
            lambda x: named(x, "indexed_case/Identity") if isinstance(x, Tensor) else x,
            _first_true(pairs, last, strict=True),
        )
