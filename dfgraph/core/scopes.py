"""The `with` blocks that decide the name, device and dependencies of each new operation."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from dfgraph.core import forks
from dfgraph.core.attributes import as_str
from dfgraph.core.devices import DeviceSpec, merge_devices
from dfgraph.core.registry import Op
from dfgraph.core.tensor import Operation, Tensor
from dfgraph_proto import AttrValue

_TOP_LEVEL_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/>]*")
_NESTED_NAME = re.compile(r"[A-Za-z0-9_.\-/>]*")
_STRICTLY_NESTED = ("devices", "variable_scope")

DeviceRule = str | Callable[[Operation], Any]


class FlowContext(Protocol):
    """A branch or loop body under construction."""

    loop: object
    """The innermost loop that it is or is in, if any. Its tensors have no value outside that."""

    def adopt(
        self, spec: Op, inputs: Sequence[Tensor], control_inputs: Sequence[Operation]
    ) -> tuple[Sequence[Tensor], Sequence[Operation]]:
        """Return the edges of a new node, with those from outside led into this context."""


class ScopeState(threading.local):
    """The scopes that one thread has open in one graph."""

    def __init__(self) -> None:
        self.prefix = ""
        self.control_inputs: tuple[Operation, ...] = ()
        self.devices: tuple[DeviceRule, ...] = ()
        self.leaders: tuple[Operation, ...] = ()
        self.container = ""
        self.gradient_overrides: Mapping[str, str] = {}
        self.flow_context: FlowContext | None = None
        self.variable_scope: Any = None
        self.variable_creators: tuple[Callable[..., Any], ...] = ()


class Scopes:
    """The part of `Graph` that keeps scopes and hands out names."""

    def __init__(self) -> None:
        self.scope_state = ScopeState()
        self._name_counts: dict[str, int] = {}
        self._naming = forks.lock()

    def as_operation(self, item: Any) -> Operation:
        raise NotImplementedError

    @contextmanager
    def setting(self, **scopes: Any) -> Iterator[None]:
        """Give fields of `scope_state` new values for the length of a block."""
        fields = vars(self.scope_state)
        outer = {name: fields[name] for name in scopes}
        fields.update(scopes)
        try:
            yield
            if any(fields[name] is not scopes[name] for name in _STRICTLY_NESTED if name in scopes):
                outer.clear()  # The inner one can then still be left.
                raise RuntimeError("A scope was left while one that is inside it was still open.")
        finally:
            fields.update(outer)

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """Return `name` in the current scope, numbered if it is taken. Case does not count."""
        return self.unique_full_name(self.scope_state.prefix + name, mark_as_used)

    def unique_full_name(self, name: str, mark_as_used: bool = True) -> str:
        key, counts = name.lower(), self._name_counts
        with self._naming:
            number = counts.get(key, 0)
            if number:
                while f"{key}_{number}" in counts:
                    number += 1
                name = f"{name}_{number}"
            if mark_as_used:
                counts[key] = number + 1
                if number:
                    counts[f"{key}_{number}"] = 1
        return name

    def reserve_names(self, names: Iterable[str]) -> None:
        """Keep `unique_name` from returning any of these full names."""
        counts = self._name_counts
        for name in names:
            counts.setdefault(name.lower(), 1)

    def claim_name(self, name: str | bytes) -> str:
        """Return the full name for a node or scope. One that ends in `/` is full already."""
        name = name if type(name) is str else as_str(name)
        prefix = self.scope_state.prefix
        if not (_NESTED_NAME if prefix else _TOP_LEVEL_NAME).fullmatch(name):
            raise ValueError(f"{name!r} is not a valid scope name")
        return name[:-1] if name.endswith("/") else self.unique_full_name(prefix + name)

    def get_name_scope(self) -> str:
        return self.scope_state.prefix.removesuffix("/")

    @contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Prefix new names with `name`. None or "" goes to the top; a yielded scope re-enters."""
        scope_state = self.scope_state
        outer = scope_state.prefix
        scope = f"{self.claim_name(name)}/" if name else ""
        scope_state.prefix = "" if scope == "/" else scope
        try:
            yield scope
        finally:
            scope_state.prefix = outer

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> AbstractContextManager[None]:
        """Make new operations wait for these. None clears them, and leaves any loop or branch."""
        if control_inputs is None:
            return self.setting(control_inputs=(), flow_context=None)
        waits = (*self.scope_state.control_inputs, *map(self.as_operation, control_inputs))
        return self.setting(control_inputs=tuple(dict.fromkeys(waits)))

    def device(
        self, device_name_or_function: DeviceRule | DeviceSpec | None
    ) -> AbstractContextManager[None]:
        """Place new operations on a device, or where a function of each says. None clears it."""
        rule = device_name_or_function
        if rule is None:
            return self.setting(devices=())
        if not callable(rule):
            rule = rule.to_string() if isinstance(rule, DeviceSpec) else merge_devices("", rule)
        return self.setting(devices=(*self.scope_state.devices, rule))

    def device_of(self, op: Any) -> AbstractContextManager[None]:
        """Place new operations on the device of `op`."""
        device = self.as_operation(op).device
        return self.setting(devices=(device,) if device else ())

    def colocate_with(self, op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
        """Like `device_of`, and record the tie in each node. None undoes the ties around it."""
        if op is None and not ignore_existing:
            raise ValueError("To colocate with nothing, set ignore_existing.")
        outer = () if ignore_existing else self.scope_state.leaders
        inner = () if op is None else (self.as_operation(op),)
        return self.setting(devices=(), leaders=(*inner, *outer))

    def switch_to_thread_local(self) -> None:
        """Do nothing, since each thread always has scopes of its own."""

    @contextmanager
    def container(self, container_name: str) -> Iterator[str]:
        """Keep new variables, queues and tables in a container, which `Session.reset` can empty."""
        with self.setting(container=container_name):
            yield container_name

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> AbstractContextManager[None]:
        """Differentiate new operations of some types with the gradient of another name."""
        return self.setting(
            gradient_overrides={**self.scope_state.gradient_overrides, **op_type_map}
        )

    def place(self, operation: Operation) -> None:
        """Apply the open device scopes to an operation. Inner scopes win."""
        for rule in reversed(self.scope_state.devices):
            if isinstance(rule, str):
                operation.device = merge_devices(rule, operation.device)
            else:
                chosen = rule(operation) or ""
                name = chosen.to_string() if isinstance(chosen, DeviceSpec) else chosen
                operation.device = merge_devices("", name)

    def tie(self, operation: Operation) -> None:
        """Apply the open `colocate_with` scopes to an operation. They win over device scopes."""
        leaders = self.scope_state.leaders
        operation.device = next((x.device for x in leaders if x.device), operation.device)
        groups = {group for each in leaders for group in each.colocation_groups()}
        operation.annotate("_class", AttrValue(list={"s": sorted(groups)}))
