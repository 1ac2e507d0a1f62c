"""The recurrent layers of cuDNN, on the CPU.

A layer's parameters are one vector, laid out as cuDNN does, since checkpoints hold it as it is: the
matrices of each layer and direction, and then all the biases.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from math import prod

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Context,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.nn.recurrent import sigmoid
from dfgraph_proto.limits import limits

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}
_SIZES = "num_layers:int32 num_units:int32 input_size:int32"
_INPUTS = "input:T input_h:T input_c:T params:T"
_OUTPUTS = "output:T output_h:T output_c:T reserve_space:T"

Shape = tuple[int, ...]


class CudnnOp(Op):
    T: DType = one_of(dtypes.FLOAT)
    rnn_mode: str = one_of(_GATES, "lstm")
    input_mode: str = one_of({"linear_input", "skip_input", "auto_select"}, "linear_input")
    direction: str = one_of({"unidirectional", "bidirectional"}, "unidirectional")
    dropout: float = 0.0
    seed: int = 0
    seed2: int = 0

    @property
    def directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    def layout(self, *sizes: Array | int) -> tuple[list[Shape], list[Shape]]:
        """Return the shapes of the canonical matrices, and those of the biases."""
        layers, units, depth = map(int, sizes)
        projected, gates = self.attrs.get("num_proj", 0), _GATES[self.rnn_mode]
        if min(layers, units, depth) < 1 or projected < 0:
            raise ValueError(f"the sizes must be positive, got {layers}, {units} and {depth}")
        if self.input_mode == "skip_input" or (self.input_mode == "auto_select" and depth == units):
            raise NotImplementedError("the input mode skip_input is not supported")
        limits.check("graph_nodes", layers * gates, "the stack of recurrent layers")
        matrices: list[Shape] = []
        for _ in range(layers):
            cell = [(units, depth)] * gates + [(units, projected or units)] * gates
            matrices += (cell + [(projected, units)] * bool(projected)) * self.directions
            depth = (projected or units) * self.directions
        return matrices, [(units,)] * (2 * gates * layers * self.directions)

    def canonical(self, params: Array, *sizes: Array | int) -> tuple[list[Array], list[Array]]:
        """Return the matrices and the biases in a vector of parameters."""
        matrices, biases = self.layout(*sizes)
        counts = list(map(prod, matrices + biases))
        if params.size != sum(counts):
            raise ValueError(f"expected {sum(counts)} parameters, got {params.size}")
        parts = np.split(params.ravel(), np.cumsum(counts[:-1]))
        return list(map(np.reshape, parts, matrices)), parts[len(matrices) :]


@op("CudnnRNNParamsSize", inputs=_SIZES, outputs="params_size:S")
class CudnnRNNParamsSize(CudnnOp):
    S: DType = one_of(dtypes.INDEX)
    num_proj: int = 0

    def infer_shape(self, *sizes: Tensor) -> Dims:
        return (1,)

    def kernel(self) -> Kernel:
        def count(*sizes: Array) -> Array:
            matrices, biases = self.layout(*sizes)
            return np.array([sum(map(prod, matrices + biases))], self.S.numpy)

        return count


@op("CudnnRNNParamsToCanonical", f"{_SIZES} params:T", "weights:num_params*T biases:num_params*T")
class CudnnRNNParamsToCanonical(CudnnOp):
    def kernel(self) -> Kernel:
        def split(layers: Array, units: Array, depth: Array, params: Array) -> list[Array]:
            matrices, biases = self.canonical(params, layers, units, depth)
            if (count := len(matrices) + len(biases)) != len(self.output_dtypes):
                raise ValueError(f"the layers have {count} parts, not {len(self.output_dtypes)}")
            return matrices + biases

        return split


_PARTS_V2 = "weights:num_params_weights*T biases:num_params_biases*T"


@op("CudnnRNNParamsToCanonicalV2", inputs=f"{_SIZES} params:T", outputs=_PARTS_V2)
class CudnnRNNParamsToCanonicalV2(CudnnRNNParamsToCanonical):
    num_proj: int = 0


@op("CudnnRNNCanonicalToParams", f"{_SIZES} weights:num_params*T biases:num_params*T", "params:T")
class CudnnRNNCanonicalToParams(CudnnOp):
    def infer_shape(self, *inputs: Tensor) -> Dims:
        return (None,)

    def kernel(self) -> Kernel:
        def join(layers: Array, units: Array, depth: Array, *parts: Array) -> Array:
            matrices, biases = self.layout(layers, units, depth)
            wanted, given = list(map(prod, matrices + biases)), [each.size for each in parts]
            if given != wanted:
                raise ValueError(f"expected weights and biases of sizes {wanted}, got {given}")
            return np.concatenate(parts, axis=None)

        return join


@op("CudnnRNNCanonicalToParamsV2", inputs=f"{_SIZES} {_PARTS_V2}", outputs="params:T")
class CudnnRNNCanonicalToParamsV2(CudnnRNNCanonicalToParams):
    num_proj: int = 0


@op("CudnnRNN", inputs=_INPUTS, outputs=_OUTPUTS)
class CudnnRNN(CudnnOp):
    is_training: bool = True

    stateful = True

    def infer_shape(self, x: Tensor, h: Tensor, c: Tensor, *_: Tensor) -> list[Dims]:
        leading, state = (
            dims.with_rank(x.dims, 3, "input")[:2],
            dims.with_rank(h.dims, 3, "input_h"),
        )
        output = (*leading, dims.product([state[2], self.directions]))
        memory = c.dims if self.rnn_mode == "lstm" else ()
        return [output, state, memory, None, None][: len(self.output_dtypes)]

    def bind(self, context: Context) -> Kernel:
        seeds = [self.seed % 2**64, self.seed2 % 2**64]
        generator = context.state(lambda: np.random.default_rng(seeds if any(seeds) else None))
        is_batch_major = not self.attrs.get("time_major", True)
        reserved = [np.empty(0, dtype.numpy) for dtype in self.output_dtypes[3:]]

        def run(x: Array, h: Array, c: Array, params: Array, *lengths: Array) -> list[Array]:
            dims.with_rank(x.shape, 3, "input"), dims.with_rank(h.shape, 3, "input_h")
            if self.rnn_mode != "lstm":
                c = h
            dims.merge(c.shape, (*h.shape[:2], None if self.attrs.get("num_proj") else h.shape[2]))
            states = [h, c]
            if is_batch_major:  # TensorFlow gives cuDNN the states' memory without transposing it.
                x = x.swapaxes(0, 1)
                states = [each.reshape(h.shape[1], h.shape[0], each.shape[2]) for each in states]
            y, last_h, last_c = self.stack(x, states, params, _running(x, *lengths), generator)
            return [
                (y.swapaxes(0, 1) if is_batch_major else y),
                last_h.reshape(h.shape),
                last_c.reshape(c.shape) if self.rnn_mode == "lstm" else np.zeros((), x.dtype),
                *reserved,
            ]

        return run

    def stack(
        self,
        x: Array,
        states: Sequence[Array],
        params: Array,
        running: Array,
        generator: np.random.Generator,
    ) -> tuple[Array, Array, Array]:
        """Run all layers over a time-major sequence."""
        h, c = (each.copy() for each in states)
        layers = len(h) // self.directions
        width = self.attrs.get("num_proj") or c.shape[2]
        dims.merge(h.shape, (layers * self.directions, x.shape[1], width))
        matrices, biases = map(iter, self.canonical(params, layers, c.shape[2], x.shape[2]))
        for layer in range(layers):
            if layer and self.is_training and self.dropout:
                kept = generator.random(x.shape) >= self.dropout
                x = np.where(kept, x / ((1 - self.dropout) or 1), 0)
            outputs = np.zeros((self.directions, len(x), *h.shape[1:]), x.dtype)
            for side, output in enumerate(outputs):
                at, order = layer * self.directions + side, slice(None, None, -1 if side else 1)
                self.scan(x[order], running[order], output[order], h[at], c[at], matrices, biases)
            x = np.concatenate(outputs, 2)
        return x, h, c

    def scan(
        self,
        x: Array,
        running: Array,
        output: Array,
        h: Array,
        c: Array,
        matrices: Iterator[Array],
        biases: Iterator[Array],
    ) -> None:
        """Fill `output` for one direction of one layer, and update `h` and `c`."""
        w, r, w_bias, r_bias = (
            np.concatenate(list(islice(parts, _GATES[self.rnn_mode]))).T
            for parts in (matrices, matrices, biases, biases)
        )
        projection = next(matrices).T if self.attrs.get("num_proj") else None
        for time, driven in enumerate(x @ w + w_bias):
            new_h, new_c = self.step(driven, h @ r + r_bias, h, c)
            new_h = new_h if projection is None else new_h @ projection
            for target, value in ((output[time], new_h), (h, new_h), (c, new_c)):
                np.copyto(target, value, where=running[time])

    def step(self, driven: Array, recurrent: Array, h: Array, c: Array) -> tuple[Array, Array]:
        units = c.shape[1]
        if self.rnn_mode == "gru":
            reset, keep = np.split(sigmoid(driven[:, :-units] + recurrent[:, :-units]), 2, 1)
            candidate = np.tanh(driven[:, -units:] + reset * recurrent[:, -units:])
            return keep * (h - candidate) + candidate, c
        logits = driven + recurrent
        if self.rnn_mode != "lstm":
            return np.tanh(logits) if self.rnn_mode == "rnn_tanh" else np.maximum(logits, 0), c
        i, f, candidate, o = np.split(logits, 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(candidate)
        return sigmoid(o) * np.tanh(c), c


def _running(x: Array, lengths: Array | None = None) -> Array:
    """Return whether each step is part of each sequence, with a last axis for the units."""
    if lengths is None:
        return np.ones((len(x), 1, 1), bool)
    if lengths.shape != x.shape[1:2] or ((lengths < 0) | (lengths > len(x))).any():
        raise ValueError(f"sequence_lengths must be {x.shape[1]} numbers in [0, {len(x)}]")
    running: Array = np.arange(len(x))[:, None, None] < lengths[:, None]
    return running


@op("CudnnRNNV2", inputs=_INPUTS, outputs=f"{_OUTPUTS} host_reserved:int8")
class CudnnRNNV2(CudnnRNN):
    pass


@op("CudnnRNNV3", f"{_INPUTS} sequence_lengths:int32", f"{_OUTPUTS} host_reserved:int8")
class CudnnRNNV3(CudnnRNN):
    num_proj: int = 0
    time_major: bool = True


@op("DeviceIndex", outputs="index:int32")
class DeviceIndex(Op):
    """Picks the CPU's variant of a Keras layer that has one for cuDNN too."""

    device_names: tuple[str, ...]

    stateful = True
    grad = no_gradient

    def infer_shape(self) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        index = np.int32([*self.device_names, "CPU"].index("CPU"))
        return lambda: index
