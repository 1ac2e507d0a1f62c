"""The dict that says what a profile counts and shows."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, Self

Options = dict[str, Any]
Patterns = Iterable[str] | None

TRAINABLE = "_trainable_variables"
"""A second type that each trainable variable has."""

DEFAULTS: Options = {
    **{f"min_{x}": 0 for x in ("bytes", "micros", "params", "float_ops", "occurrence")},
    **{f"{x}_regexes": [".*"] for x in ("account_type", "start_name", "show_name")},
    **{f"{x}_regexes": [] for x in ("trim_name", "hide_name")},
    "account_displayed_op_only": False,
    "max_depth": 100,
    "order_by": "name",
    "output": "stdout",
    "select": ["micros"],
    "step": -1,
}


def _preset(*select: str, **options: Any) -> Options:
    shared = {"max_depth": 10000, "account_displayed_op_only": True, "select": list(select)}
    return copy.deepcopy(DEFAULTS) | shared | options


class ProfileOptionBuilder:
    """Builds options, from the defaults or from those that one of the static methods returns."""

    def __init__(self, options: Options | None = None) -> None:
        self._options = copy.deepcopy(DEFAULTS if options is None else options)

    @staticmethod
    def trainable_variables_parameter() -> Options:
        return _preset("params", account_type_regexes=[TRAINABLE])

    @staticmethod
    def float_operation() -> Options:
        return _preset("float_ops", min_float_ops=1, order_by="float_ops")

    @staticmethod
    def time_and_memory(min_micros: int = 1, min_bytes: int = 1) -> Options:
        least = {"min_micros": min_micros, "min_bytes": min_bytes}
        return _preset("micros", "bytes", order_by="micros", **least)

    def build(self) -> Options:
        return copy.deepcopy(self._options)

    def _with(self, **options: Any) -> Self:
        self._options |= options
        return self

    def with_max_depth(self, max_depth: int) -> Self:
        return self._with(max_depth=max_depth)

    def with_min_memory(self, min_bytes: int = 0) -> Self:
        return self._with(min_bytes=min_bytes)

    def with_min_execution_time(self, min_micros: int = 0) -> Self:
        return self._with(min_micros=min_micros)

    def with_min_parameters(self, min_params: int) -> Self:
        return self._with(min_params=min_params)

    def with_min_float_operations(self, min_float_ops: int) -> Self:
        return self._with(min_float_ops=min_float_ops)

    def with_accounted_types(self, account_type_regexes: Iterable[str]) -> Self:
        return self._with(account_type_regexes=list(account_type_regexes))

    def with_node_names(
        self,
        start_name_regexes: Patterns = None,
        show_name_regexes: Patterns = None,
        hide_name_regexes: Patterns = None,
        trim_name_regexes: Patterns = None,
    ) -> Self:
        given = start_name_regexes, show_name_regexes, hide_name_regexes, trim_name_regexes
        pairs = zip(("start", "show", "hide", "trim"), given, strict=True)
        return self._with(**{f"{key}_name_regexes": list(x) for key, x in pairs if x is not None})

    def account_displayed_op_only(self, is_true: bool) -> Self:
        return self._with(account_displayed_op_only=is_true)

    def with_empty_output(self) -> Self:
        return self._with(output="none")

    def with_stdout_output(self) -> Self:
        return self._with(output="stdout")

    def with_file_output(self, outfile: str) -> Self:
        return self._with(output=f"file:outfile={outfile}")

    def order_by(self, attribute: str) -> Self:
        return self._with(order_by=attribute)

    def select(self, attributes: Iterable[str]) -> Self:
        return self._with(select=list(attributes))

    def with_step(self, step: int) -> Self:
        return self._with(step=step)
