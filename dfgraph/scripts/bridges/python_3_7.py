"""What the standard library has lost since Python 3.7, the last that TensorFlow 1 ran on."""

from __future__ import annotations

import base64
import collections.abc
import inspect
import math
import random
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def as_argspec(full: inspect.FullArgSpec) -> ArgSpec:
    return ArgSpec(full.args, full.varargs, full.varkw, full.defaults)


def _sample(population: Any, k: int, **options: Any) -> list[Any]:
    is_set = isinstance(population, collections.abc.Set)
    return random.sample(tuple(population) if is_set else population, k, **options)


def _whole(draw: Callable[..., int]) -> Callable[..., int]:
    """Let a function of integers take floats without a fraction, such as `1e6`."""

    def call(*args: Any, **kwargs: Any) -> int:
        return draw(*(int(x) if isinstance(x, float) and x % 1 == 0 else x for x in args), **kwargs)

    return call


BASE64 = {"encodestring": base64.encodebytes, "decodestring": base64.decodebytes}
COLLECTIONS = {
    name: getattr(collections.abc, name) for name in collections.abc.__all__ if name != "ByteString"
}
FRACTIONS = {"gcd": math.gcd}
INSPECT = {"ArgSpec": ArgSpec, "getargspec": lambda func: as_argspec(inspect.getfullargspec(func))}
RANDOM = {
    "sample": _sample,
    "randint": _whole(random.randint),
    "randrange": _whole(random.randrange),
}
TIME = {"clock": time.process_time}
