"""Back ends of a few lines, which show what the interface asks of one."""

import numpy as np

from dfgraph.runtime import backend
from dfgraph.runtime.backend import RegionBackend


class Arithmetic(RegionBackend):
    name = "arithmetic"
    functions = {"AddV2": np.add, "Mul": np.multiply, "Neg": np.negative}  # noqa: RUF012

    @classmethod
    def attach(cls, ir, request):
        return cls()

    def supports(self, node):
        return node.type in self.functions

    def compile(self, region):
        calls = [(self.functions[x.type], list(x.inputs), x.outputs[0]) for x in region.nodes]

        def kernel(*arrays):
            values = dict(zip(region.inputs, arrays, strict=True))
            for function, inputs, output in calls:
                values[output] = function(*map(values.get, inputs))
            return [values[each] for each in region.outputs]

        return kernel


class Trigonometry(Arithmetic):
    name = "trigonometry"
    functions = {"Sin": np.sin, "Tanh": np.tanh, "Neg": np.negative}  # noqa: RUF012


class Refusing(Arithmetic):
    def compile(self, region):
        return None


class Failing(Arithmetic):
    def compile(self, region):
        return lambda *arrays: 1 / 0


def install(monkeypatch, *toys):
    paths = [f"{__name__}:{toy.__name__}" for toy in toys]
    monkeypatch.setattr(backend, "BACKENDS", paths + backend.BACKENDS)
