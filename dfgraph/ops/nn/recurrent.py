"""Ops of sequence models: steps of an LSTM or a GRU, and the end of a beam search."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from dfgraph.ops.kit import (
    Array,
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

LSTM_INPUTS = "x:T cs_prev:T h_prev:T w:T wci:T wcf:T wco:T b:T"
_LSTM_OUTPUTS = "i:T cs:T f:T o:T ci:T co:T h:T"


def sigmoid(x: Array) -> Array:
    result: Array = np.tanh(x * 0.5) * 0.5 + 0.5
    return result


def _state_dims(x: Dims, state: Dims, weights: Dims, gates: int) -> dims.Ranked:
    """Return the shape of the state, having checked the input and the weights against it."""
    (batch, depth), (rows, units) = dims.with_rank(x, 2, "x"), dims.with_rank(state, 2, "the state")
    dims.merge(weights, (dims.total([depth, units]), dims.product([gates, units])))
    return dims.merge_dim(batch, rows, "the batch sizes"), units


class BlockLSTMOp(Op):
    """Outputs the three gates, the memory, the candidate, the squashed memory and the output."""

    cell_clip: float = 3.0
    use_peephole: bool = False
    T: DType = one_of(dtypes.FLOAT)

    gate_order: ClassVar[str] = "icfo"

    def step(self, logits: Array, memory: Array, wci: Array, wcf: Array, wco: Array) -> list[Array]:
        gates = dict(zip(self.gate_order, np.split(logits, 4, 1), strict=True))
        i, f, o = gates["i"], gates["f"] + self.attrs.get("forget_bias", 0), gates["o"]
        if self.use_peephole:
            i, f = i + memory * wci, f + memory * wcf
        i, f, candidate = sigmoid(i), sigmoid(f), np.tanh(gates["c"])
        memory = candidate * i + memory * f
        if self.cell_clip > 0:
            np.clip(memory, -self.cell_clip, self.cell_clip, memory)
        o, squashed = sigmoid(o + memory * wco if self.use_peephole else o), np.tanh(memory)
        return [i, memory, f, o, candidate, squashed, squashed * o]


@op("LSTMBlockCell", inputs=LSTM_INPUTS, outputs=_LSTM_OUTPUTS)
class LSTMBlockCell(BlockLSTMOp):
    forget_bias: float = 1.0

    def infer_shape(self, x: Tensor, c: Tensor, h: Tensor, w: Tensor, *_: Tensor) -> list[Dims]:
        return [_state_dims(x.dims, dims.merge(c.dims, h.dims), w.dims, 4)] * 7

    def kernel(self) -> Kernel:
        def run(x: Array, c: Array, h: Array, w: Array, *vectors: Array) -> list[Array]:
            *peepholes, b = vectors
            _state_dims(x.shape, dims.merge(c.shape, h.shape), w.shape, 4)
            return self.step(np.concatenate([x, h], 1) @ w + b, c, *peepholes)

        return run


class SequenceLSTM(BlockLSTMOp):
    """All the steps of a time-major sequence. Those from `seq_len_max` on are zeros."""

    @staticmethod
    def _output_dims(x: Dims, c: Dims, h: Dims, w: Dims) -> dims.Ranked:
        sizes = dims.with_rank(x, 3, "x")
        return sizes[0], *_state_dims(sizes[1:], dims.merge(c, h), w, 4)

    def infer_shape(self, steps: Tensor, *inputs: Tensor) -> list[Dims]:
        return [self._output_dims(*(each.dims for each in inputs[:4]))] * 7

    def kernel(self) -> Kernel:
        def run(
            steps: Array, x: Array, c: Array, h: Array, w: Array, *vectors: Array
        ) -> list[Array]:
            *peepholes, b = vectors
            self._output_dims(x.shape, c.shape, h.shape, w.shape)
            if not 0 <= steps <= len(x):
                raise ValueError(f"seq_len_max must be in [0, {len(x)}], got {steps}")
            depth, outputs = x.shape[2], np.zeros((7, len(x), *c.shape), x.dtype)
            for time, driven in enumerate(x[: int(steps)] @ w[:depth] + b):
                outputs[:, time] = self.step(driven + h @ w[depth:], c, *peepholes)
                c, h = outputs[1, time], outputs[6, time]
            return list(outputs)

        return run


@op("BlockLSTM", inputs=f"seq_len_max:int64 {LSTM_INPUTS}", outputs=_LSTM_OUTPUTS)
class BlockLSTM(SequenceLSTM):
    forget_bias: float = 1.0


@op("BlockLSTMV2", inputs=f"seq_len_max:int64 {LSTM_INPUTS}", outputs=_LSTM_OUTPUTS)
class BlockLSTMV2(SequenceLSTM):
    cell_clip: float = 0.0

    gate_order: ClassVar[str] = "ifco"


@op("GRUBlockCell", inputs="x:T h_prev:T w_ru:T w_c:T b_ru:T b_c:T", outputs="r:T u:T c:T h:T")
class GRUBlockCell(Op):
    T: DType = one_of(dtypes.FLOAT)

    def infer_shape(self, x: Tensor, h: Tensor, w_ru: Tensor, *_: Tensor) -> list[Dims]:
        return [_state_dims(x.dims, h.dims, w_ru.dims, 2)] * 4

    def kernel(self) -> Kernel:
        def run(
            x: Array, h: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array
        ) -> list[Array]:
            _state_dims(x.shape, h.shape, w_c.shape, 1)
            reset, keep = np.split(sigmoid(np.concatenate([x, h], 1) @ w_ru + b_ru), 2, 1)
            candidate = np.tanh(np.concatenate([x, h * reset], 1) @ w_c + b_c)
            return [reset, keep, candidate, keep * (h - candidate) + candidate]

        return run


@op(
    "GatherTree",
    inputs="step_ids:T parent_ids:T max_sequence_lengths:int32 end_token:T",
    outputs="beams:T",
)
class GatherTree(Op):
    """Follows each beam of a search back from its last step, and blanks what is after its end."""

    T: DType = one_of({dtypes.int32})

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, step_ids: Tensor, parent_ids: Tensor, *_: Tensor) -> Dims:
        return dims.with_rank(dims.merge(step_ids.dims, parent_ids.dims), 3, "step_ids")

    def kernel(self) -> Kernel:
        def trace(ids: Array, parents: Array, lengths: Array, end: Array) -> Array:
            dims.with_rank(dims.merge(ids.shape, parents.shape), 3, "step_ids")
            steps, batch, width = ids.shape
            dims.merge(lengths.shape, (batch,))
            beams, rows = np.full(ids.shape, end, ids.dtype), np.arange(batch)[:, None]
            chosen = np.broadcast_to(np.arange(width), (batch, width))
            for time in reversed(range(steps)):
                if ((chosen < 0) | (chosen >= width)).any():
                    raise ValueError(f"the parent ids at step {time + 1} must be in [0, {width})")
                is_running = time < lengths[:, None]
                np.copyto(beams[time], ids[time, rows, chosen], where=is_running)
                chosen = np.where(is_running, parents[time, rows, chosen], chosen)
            beams[np.logical_or.accumulate(beams == end)] = end
            return beams

        return trace
