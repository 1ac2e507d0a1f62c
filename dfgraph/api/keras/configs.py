"""Finding Keras's objects by their names, and describing them as plain data."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


def serialize(instance: Any) -> Any:
    """Return the name of a function, or the class name and arguments of an object."""
    if hasattr(instance, "get_config"):
        return {"class_name": type(instance).__name__, "config": instance.get_config()}
    return None if instance is None else instance.__name__


@dataclass
class Catalog:
    """The public names of one module, such as the initializers."""

    kind: str
    names: Mapping[str, Any]

    def deserialize(self, config: Any, custom_objects: Mapping[str, Any] | None = None) -> Any:
        """The inverse of `serialize`."""
        name = config["class_name"] if isinstance(config, Mapping) else config
        known = {each: self.names[each] for each in self.names["__all__"]}
        found = (known | dict(custom_objects or {})).get(name)
        if found is None:
            raise ValueError(f"Unknown {self.kind}: {name}")
        if isinstance(config, Mapping):
            return found(**config["config"])
        # A function that needs no argument makes the object, as a class does.
        parameters = inspect.signature(found).parameters.values()
        is_maker = all(each.default is not each.empty for each in parameters)
        return found() if is_maker or isinstance(found, type) else found

    def get(self, identifier: Any) -> Any:
        """Return the object for a name or a description. A callable, or None, stays as it is."""
        if isinstance(identifier, str | Mapping):
            return self.deserialize(identifier)
        if identifier is None or callable(identifier):
            return identifier
        raise ValueError(f"Could not interpret {self.kind} identifier: {identifier!r}")
