"""Python's operators on tensors and variables. The op families supply their meanings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from dfgraph.core.dtypes import DType
    from dfgraph.core.graph import Graph
    from dfgraph.core.tensor import Tensor

OVERLOADS: dict[str, Callable[..., Tensor]] = {}
"""The builder for each operator, keyed by its method's name without underscores."""


def _unary(name: str) -> Callable[[Operand], Tensor]:
    return lambda self: OVERLOADS[name](self)


def _binary(name: str) -> Callable[[Operand, Any], Tensor]:
    def method(self: Operand, other: Any) -> Any:
        try:
            return OVERLOADS[name](self, other)
        except TypeError:
            is_plain = hasattr(other, "__array__") or type(other).__module__ == "builtins"
            if is_plain or not hasattr(other, f"__r{name}__"):
                raise
            return NotImplemented  # Its own class knows the operator, as `SparseTensor` does.

    return method


def _reflected(name: str) -> Callable[[Operand, Any], Tensor]:
    return lambda self, other: OVERLOADS[name](other, self)


@dataclass(frozen=True)
class Reference:
    """A key for a tensor or a variable, in code that also runs where those cannot be hashed."""

    operand: Operand

    def deref(self) -> Operand:
        return self.operand


class Operand:
    """Something in a graph that stands for a dense tensor. `==` compares identity."""

    __slots__ = ()
    # Makes `array + tensor` call `__radd__` once, where NumPy would apply it to each element.
    __array_priority__ = 100

    if TYPE_CHECKING:

        @property
        def graph(self) -> Graph: ...
        @property
        def dtype(self) -> DType: ...

    def as_tensor(self, as_ref: bool = False) -> Tensor:
        """Return the tensor that ops read or, with `as_ref`, the one that they assign to."""
        raise NotImplementedError

    def experimental_ref(self) -> Reference:
        return Reference(self)

    __neg__ = _unary("neg")
    __abs__ = _unary("abs")
    __invert__ = _unary("invert")
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("truediv"), _reflected("truediv")
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _reflected("floordiv")
    __mod__, __rmod__ = _binary("mod"), _reflected("mod")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("and"), _reflected("and")
    __or__, __ror__ = _binary("or"), _reflected("or")
    __xor__, __rxor__ = _binary("xor"), _reflected("xor")
    __lt__ = _binary("lt")
    __le__ = _binary("le")
    __gt__ = _binary("gt")
    __ge__ = _binary("ge")
    __getitem__ = _binary("getitem")

    def __deepcopy__(self, memo: object) -> Operand:
        return self  # It stands for a place in its graph.

    def __iter__(self) -> NoReturn:
        raise TypeError("A tensor cannot be iterated while building. Use tf.unstack or tf.map_fn.")

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self!r} has no value until it is run, so it is no NumPy array.")
