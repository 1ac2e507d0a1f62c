"""`StubOutForTesting`: replacing attributes for the length of a test."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Self
from unittest import mock


class StubOutForTesting:
    """`mock.patch.object`, for any number of attributes at once."""

    def __init__(self) -> None:
        self._patches = ExitStack()

    def Set(self, parent: object, child_name: str, new_child: object) -> None:
        self._patches.enter_context(mock.patch.object(parent, child_name, new_child))

    def SmartSet(self, obj: object, attr_name: str, new_attr: object) -> None:
        self.Set(obj, attr_name, new_attr)

    def CleanUp(self) -> None:
        self._patches.close()

    UnsetAll = SmartUnsetAll = CleanUp

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.CleanUp()
