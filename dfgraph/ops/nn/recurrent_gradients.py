"""The gradient ops that stored training graphs hold for the block LSTM and GRU ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from dfgraph.ops.kit import Array, Dims, DType, Kernel, Op, Tensor, dims, dtypes, one_of, op
from dfgraph.ops.nn.recurrent import LSTM_INPUTS

_ACTIVATIONS = "i:T cs:T f:T o:T ci:T co:T"
_PEEPHOLE_GRADS = "wci_grad:T wcf_grad:T wco_grad:T"


class LSTMGradient(Op):
    """As in TensorFlow, the gradient passes through a clipped memory unchanged."""

    use_peephole: bool
    T: DType = one_of(dtypes.FLOAT)

    gate_order: ClassVar[str] = "icfo"

    def step(
        self, before: Array, peepholes: Sequence[Array], activations: Sequence[Array], *g: Array
    ) -> list[Any]:
        """Return the gradients of the earlier memory, of the logits and of each peephole."""
        (i, memory, f, o, candidate, squashed), (of_memory, of_h) = activations, g
        wci, wcf, wco = (each * self.use_peephole for each in peepholes)
        of_o = of_h * squashed * o * (1 - o)
        of_memory = of_memory + of_h * o * (1 - squashed * squashed) + of_o * wco
        of_i, of_f = of_memory * candidate * i * (1 - i), of_memory * before * f * (1 - f)
        of = {"i": of_i, "f": of_f, "o": of_o, "c": of_memory * i * (1 - candidate * candidate)}
        seen = of_i * before, of_f * before, of_o * memory
        return [
            of_memory * f + of_i * wci + of_f * wcf,
            np.concatenate([of[gate] for gate in self.gate_order], 1),
            *(each.sum(0) * self.use_peephole for each in seen),
        ]


@op(
    "LSTMBlockCellGrad",
    inputs=f"{LSTM_INPUTS} {_ACTIVATIONS} cs_grad:T h_grad:T",
    outputs=f"cs_prev_grad:T dicfo:T {_PEEPHOLE_GRADS}",
)
class LSTMBlockCellGrad(LSTMGradient):
    def infer_shape(self, x: Tensor, c: Tensor, *_: Tensor) -> list[Dims]:
        batch, units = dims.with_rank(c.dims, 2, "the state")
        return [(batch, units), (batch, dims.product([4, units])), *[(units,)] * 3]

    def kernel(self) -> Kernel:
        return lambda x, c, h, w, *rest: self.step(c, rest[:3], rest[4:10], *rest[10:])


class SequenceLSTMGradient(LSTMGradient):
    def infer_shape(self, steps: Tensor, *inputs: Tensor) -> list[Dims]:
        return [each.dims for each in inputs[:8]]

    def kernel(self) -> Kernel:
        def run(steps: Array, x: Array, c: Array, h: Array, w: Array, *rest: Array) -> list[Array]:
            *peepholes, b = rest[:4]
            *activations, outputs, of_memories, of_outputs = rest[4:]
            if not 0 <= steps <= len(x):
                raise ValueError(f"seq_len_max must be in [0, {len(x)}], got {steps}")
            of_x, of_c, of_h, of_w, of_b = map(np.zeros_like, (x, c, h, w, b))
            of_peepholes = np.zeros_like(peepholes)
            for time in reversed(range(int(steps))):
                before = (activations[1][time - 1], outputs[time - 1]) if time else (c, h)
                now = [each[time] for each in activations]
                g = of_c + of_memories[time], of_h + of_outputs[time]
                of_c, of_logits, *seen = self.step(before[0], peepholes, now, *g)
                of_x[time], of_h = np.split(of_logits @ w.T, [x.shape[2]], 1)
                of_w += np.concatenate([x[time], before[1]], 1).T @ of_logits
                of_b += of_logits.sum(0)
                of_peepholes += seen
            return [of_x, of_c, of_h, of_w, *of_peepholes, of_b]

        return run


_SEQUENCE_INPUTS = f"seq_len_max:int64 {LSTM_INPUTS} {_ACTIVATIONS} h:T cs_grad:T h_grad:T"
_SEQUENCE_OUTPUTS = f"x_grad:T cs_prev_grad:T h_prev_grad:T w_grad:T {_PEEPHOLE_GRADS} b_grad:T"


@op("BlockLSTMGrad", inputs=_SEQUENCE_INPUTS, outputs=_SEQUENCE_OUTPUTS)
class BlockLSTMGrad(SequenceLSTMGradient):
    pass


@op("BlockLSTMGradV2", inputs=_SEQUENCE_INPUTS, outputs=_SEQUENCE_OUTPUTS)
class BlockLSTMGradV2(SequenceLSTMGradient):
    gate_order = "ifco"


@op(
    "GRUBlockCellGrad",
    inputs="x:T h_prev:T w_ru:T w_c:T b_ru:T b_c:T r:T u:T c:T d_h:T",
    outputs="d_x:T d_h_prev:T d_c_bar:T d_r_bar_u_bar:T",
)
class GRUBlockCellGrad(Op):
    T: DType = one_of(dtypes.FLOAT)

    def infer_shape(self, x: Tensor, h: Tensor, *_: Tensor) -> list[Dims]:
        batch, units = dims.with_rank(h.dims, 2, "the state")
        return [x.dims, (batch, units), (batch, units), (batch, dims.product([2, units]))]

    def kernel(self) -> Kernel:
        def run(x: Array, h: Array, w_ru: Array, w_c: Array, *rest: Array) -> list[Array]:
            reset, keep, candidate, g = rest[2:]
            of_candidate = g * (1 - keep) * (1 - candidate * candidate)
            of_x, of_reset_h = np.split(of_candidate @ w_c.T, [x.shape[1]], 1)
            gates = of_reset_h * h * reset * (1 - reset), g * (h - candidate) * keep * (1 - keep)
            of_gates = np.concatenate(gates, 1)
            more_of_x, of_h = np.split(of_gates @ w_ru.T, [x.shape[1]], 1)
            return [of_x + more_of_x, of_h + of_reset_h * reset + g * keep, of_candidate, of_gates]

        return run
