"""`variables`, `variable_scope`, `resource_variable_ops` and `resources`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any

import dfgraph as tf
from dfgraph.core.tensor import Operation
from dfgraph.variables.partitioned import PartitionedVariable as PartitionedVariable
from dfgraph.variables.sharing import _store
from dfgraph.variables.variable import Variable

variable = VariableV1 = Variable
_pure_variable_scope = partial(tf.variable_scope, auxiliary_name_scope=False)


class _Kind(type):
    """dfgraph has one class of variable, which says what kind it is."""

    use_resource: bool

    def __call__(cls, *args: Any, **kwargs: Any) -> Variable:
        kwargs["use_resource"] = cls.use_resource
        return Variable(*args, **kwargs)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Variable) and value.is_resource == cls.use_resource


class RefVariable(metaclass=_Kind):
    use_resource = False


class ResourceVariable(metaclass=_Kind):
    use_resource = True


BaseResourceVariable = ResourceVariable


def _get_default_variable_store() -> SimpleNamespace:
    return SimpleNamespace(_vars=_store())


def is_resource_variable(var: object) -> bool:
    return isinstance(var, ResourceVariable)


def shared_resources() -> list[Any]:
    return tf.get_collection(tf.GraphKeys.RESOURCES)


def local_resources() -> list[Any]:
    return tf.get_collection(tf.GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: Iterable[Any], name: str = "init") -> Operation:
    return tf.group([each.create for each in resource_list], name=name)
