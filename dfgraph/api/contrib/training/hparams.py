"""`HParams`: a set of typed settings."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any

_ASSIGNMENT = re.compile(
    r"\s*(?P<name>[A-Za-z][\w.]*)\s*(\[\s*(?P<index>\d+)\s*\])?\s*=\s*"
    r"(\[(?P<items>[^\]]*)\]|(?P<item>[^,\[]*))\s*(,|$)"
)
_TRUTHS = {"true": True, "True": True, "1": True, "false": False, "False": False, "0": False}


class HParams:
    """Settings as attributes. Each keeps the type of its first value, or of that list's items."""

    def __init__(self, hparam_def: None = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("HParams reads no HParamDef. Use parse_json.")
        self._kinds: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        """Add a setting under a new name."""
        if getattr(self, name, None) is not None:
            raise ValueError(f"The name {name!r} is taken.")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"The list {name!r} is empty, so its type is unknown.")
        self._kinds[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        """Change a setting to a value of its type."""
        setattr(self, name, self._checked(name, value))

    def del_hparam(self, name: str) -> None:
        """Remove a setting, if it is there."""
        if self._kinds.pop(name, None):
            delattr(self, name)

    def _checked(self, name: str, value: Any) -> Any:
        kind, is_list = self._kinds[name]
        if isinstance(value, list) != is_list:
            raise ValueError(f"{name!r} takes {'a list' if is_list else 'no list'}, got {value!r}.")
        return [_cast(name, kind, x) for x in value] if is_list else _cast(name, kind, value)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> HParams:
        """Change several settings or, if a value is wrong, none."""
        vars(self).update({name: self._checked(name, x) for name, x in values_dict.items()})
        return self

    def parse(self, values: str) -> HParams:
        """Change the settings in a text such as `rate=0.1,sizes=[8,4],drops[1]=0.5`."""
        changes: dict[str, Any] = {}
        assigned: set[tuple[str, str | None]] = set()
        position, end = 0, len(values.rstrip())
        while position < end:
            found = _ASSIGNMENT.match(values, position)
            if not found or (found["index"] and found["item"] is None):
                raise ValueError(f"Expected name=value, got {values[position:]!r}.")
            name, index, position = found["name"], found["index"], found.end()
            if name not in self._kinds:
                raise ValueError(f"There is no hyperparameter {name!r}.")
            if assigned & {(name, index), (name, None)} or (name in changes and not index):
                raise ValueError(f"{name!r} is assigned twice in {values!r}.")
            assigned.add((name, index))
            changes[name] = self._parsed(found, changes.get(name, getattr(self, name)))
        return self.override_from_dict(changes)

    def _parsed(self, found: re.Match[str], before: Any) -> Any:
        name = found["name"]
        kind, is_list = self._kinds[name]
        if found["item"] is None:
            return [_read(name, kind, x) for x in re.findall(r"[^,\s]+", found["items"])]
        value = _read(name, kind, found["item"].strip())
        if not found["index"]:
            return value
        index = int(found["index"])
        if not is_list or index >= len(before):
            raise ValueError(f"{name!r} has no item {index}.")
        return [*before[:index], value, *before[index + 1 :]]

    def parse_json(self, values_json: str) -> HParams:
        """Change the settings in a JSON object."""
        return self.override_from_dict(json.loads(values_json))

    def to_json(
        self,
        indent: int | None = None,
        separators: tuple[str, str] | None = None,
        sort_keys: bool = False,
    ) -> str:
        """Return the settings as a JSON object."""
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        """Return the settings by name."""
        return {name: getattr(self, name) for name in self._kinds}

    def get(self, key: str, default: Any = None) -> Any:
        """Return a setting, or `default` if there is none of that name."""
        return getattr(self, key) if key in self else default

    def get_model_structure(self) -> Any:
        return self._model_structure

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._kinds

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in sorted(self.values().items()))

    def __repr__(self) -> str:
        return f"HParams({sorted(self.values().items())})"


def _read(name: str, kind: type, text: str) -> Any:
    try:
        return _TRUTHS[text] if kind is bool else kind(text)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"{name!r} takes {kind.__name__}, got {text!r}.") from None


def _cast(name: str, kind: Any, value: Any) -> Any:
    if kind is type(None) or type(value) is kind:
        return value
    family = next((x for x in (numbers.Integral, numbers.Real) if issubclass(kind, x)), kind)
    if bool in (kind, type(value)) or not isinstance(value, family):
        raise ValueError(f"{name!r} takes {kind.__name__}, got {value!r}.")
    return value if family is kind else kind(value)
