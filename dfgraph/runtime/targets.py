"""Where a session's runs happen: in this process, or in a cluster."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from dfgraph.core.graph import Graph
from dfgraph.runtime.ir import prune
from dfgraph.runtime.placement import DeviceAttributes, list_devices, place
from dfgraph.runtime.plan import Observer, Plan
from dfgraph.runtime.requests import Feeds, Fetches
from dfgraph.runtime.state import SessionState
from dfgraph.runtime.tracing import recording
from dfgraph_proto import ConfigProto, RunMetadata

_CLUSTER = "dfgraph.cluster.connector"
"""The `Connector` for every address. It lies above the runtime, and needs an optional extra."""


class Executable(Protocol):
    """As much of a `Plan` as a session uses."""

    @property
    def owned(self) -> Sequence[bool]:
        """For each fetch, whether the caller may have its array without a copy."""

    def __call__(self, *feeds: Any) -> Sequence[Any]: ...


class Target(Protocol):
    """Plans the runs of one session, and holds its state."""

    @property
    def state(self) -> SessionState: ...

    def plan(self, feeds: Feeds, fetches: Fetches, observer: Observer | None) -> Executable: ...

    def recording(self, run_metadata: RunMetadata) -> AbstractContextManager[None]:
        """Fill `run_metadata` with the profile of the traced run that the block makes."""

    def list_devices(self) -> list[DeviceAttributes]: ...

    def restrict_files(self, folders: list[Path], only_imported: bool) -> None: ...

    def close(self) -> None: ...


class Connector(Protocol):
    """Reaches the targets of one kind by their addresses."""

    def connect(self, address: str, graph: Graph, config: ConfigProto) -> Target:
        """Return the target of a new session."""

    def reset(self, address: str, containers: Sequence[str]) -> None:
        """End the sessions at `address`, and drop the state that outlives them in `containers`."""


def connector_for(address: str) -> Connector:
    return importlib.import_module(_CLUSTER) if address else LocalTarget


class LocalTarget:
    """The target whose address is empty: this process, with state of the session's own."""

    def __init__(self, config: ConfigProto) -> None:
        self.state = SessionState(config)
        self._config = config

    @classmethod
    def connect(cls, address: str, graph: Graph, config: ConfigProto) -> Target:
        return cls(config)

    @staticmethod
    def reset(address: str, containers: Sequence[str]) -> None:
        """There is nothing to do, for no state outlives its session."""

    def plan(self, feeds: Feeds, fetches: Fetches, observer: Observer | None) -> Executable:
        ir = prune(feeds.tensors, fetches.tensors, fetches.targets)
        place(ir, self._config)
        return Plan(ir, self.state, observer)

    def recording(self, run_metadata: RunMetadata) -> AbstractContextManager[None]:
        return recording(run_metadata)

    def list_devices(self) -> list[DeviceAttributes]:
        return list_devices(self._config)

    def restrict_files(self, folders: list[Path], only_imported: bool) -> None:
        self.state.readable_folders, self.state.restricts_only_imported = folders, only_imported

    def close(self) -> None:
        self.state.close()
