"""The loss of connectionist temporal classification (Graves et al., 2006)."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph.core.composites import SparseTensor
from dfgraph.ops.checking import from_front
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.naming import named
from dfgraph.ops.nn.precision import Widening
from dfgraph.ops.nn.softmax import log_probabilities
from dfgraph.ops.sparse.partitions import coordinates


class OverFrames(Widening):
    """An op on logits of shape (time, batch, classes), and the length of each sequence."""

    T: DType = one_of({dtypes.float32, dtypes.float64}, dtypes.float32)

    def fit(self, logits: Dims, lengths: Dims) -> dims.Ranked:
        time, batch, classes = dims.with_rank(logits, 3, "inputs")
        (count,) = dims.with_rank(lengths, 1, "sequence_length")
        if classes == 0:
            raise ValueError("inputs must have at least one class")
        what = "the batch sizes of inputs and sequence_length"
        return time, dims.merge_dim(batch, count, what), classes

    def frames_in_use(self, logits: Array, lengths: Array) -> Array:
        """Return a mask of shape (time, batch)."""
        self.fit(logits.shape, lengths.shape)
        if (wrong := lengths[(lengths < 0) | (lengths > len(logits))]).size:
            raise ValueError(f"sequence_length {wrong[0]} is outside [0, {len(logits)}]")
        return np.arange(len(logits))[:, None] < lengths


def _arrivals(scores: Array, stays: Array, skips: Array) -> Array:
    """Return the log-probability of reaching each state a frame later, before it emits."""
    total = np.where(stays, scores, -np.inf)
    total[:, 1:] = np.logaddexp(total[:, 1:], scores[:, :-1])
    total[:, 2:] = np.logaddexp(total[:, 2:], np.where(skips, scores[:, :-2], -np.inf))
    return total


@op(
    "CTCLoss",
    inputs="inputs:T labels_indices:int64 labels_values:int32 sequence_length:int32",
    outputs="loss:T gradient:T",
)
class CTCLoss(OverFrames):
    preprocess_collapse_repeated: bool = False
    ctc_merge_repeated: bool = True
    ignore_longer_outputs_than_inputs: bool = False

    def infer_shape(
        self, inputs: Tensor, indices: Tensor, values: Tensor, lengths: Tensor
    ) -> list[Dims]:
        shape = self.fit(inputs.dims, lengths.dims)
        return [shape[1:2], shape]

    def _states(self, indices: Array, labels: Array, batch: int, blank: int) -> tuple[Array, Array]:
        """Return each row's labels with a blank around every one, and the number of labels."""
        dims.merge(indices.shape, (*dims.with_rank(labels.shape, 1, "labels_values"), 2))
        rows = indices[:, 0]
        if np.any(np.diff(rows, prepend=0, append=batch - 1) < 0) and len(rows):
            raise ValueError(f"labels_indices must be sorted, with rows in [0, {batch})")
        follows = np.diff(rows, prepend=-1) == 0
        if np.any(follows & (np.diff(indices[:, 1], prepend=0) <= 0)):
            raise ValueError("labels_indices must be sorted within each row, with no repeats")
        kept = labels < blank  # Higher labels may only pad the end of a row.
        if np.any(labels < 0) or np.any(kept & follows & ~np.roll(kept, 1)):
            raise ValueError(f"labels must be in [0, {blank}), as class {blank} is the blank")
        if self.preprocess_collapse_repeated:
            kept &= ~follows | (labels != np.roll(labels, 1))
        counts = np.bincount(rows[kept], minlength=batch)
        states = np.full((batch, 2 * counts.max(initial=0) + 1), blank)
        states[:, 1::2][coordinates(counts)] = labels[kept]
        return states, counts

    def compute(
        self, logits: Array, indices: Array, labels: Array, lengths: Array
    ) -> tuple[Array, Array]:
        in_use = self.frames_in_use(logits, lengths)
        _, batch, classes = logits.shape
        states, counts = self._states(indices, labels, batch, classes - 1)
        too_long = counts > lengths
        if too_long.any() and not self.ignore_longer_outputs_than_inputs:
            row = too_long.argmax()
            raise ValueError(
                f"Not enough time for target transition sequence: row {row} has "
                f"{counts[row]} labels and {lengths[row]} frames"
            )
        in_use &= ~too_long
        scores = log_probabilities(logits.astype(np.float64))
        emissions = np.take_along_axis(scores, states[None], 2)
        paths = self._paths_through(emissions, states, counts, lengths)
        total = np.logaddexp.reduce(paths[:1], (0, 2))
        gradient = np.exp(scores, order="C")
        shares = np.exp(paths - np.where(np.isfinite(total), total, 0)[:, None])
        rows = np.arange(len(gradient) * batch).reshape(len(gradient), batch, 1)
        places = rows * gradient.shape[2] + states  # `at` is far quicker with one index.
        np.subtract.at(gradient.reshape(-1), places.ravel(), shares.ravel())
        loss = np.where(in_use.any(0), -total, 0)
        gradient = np.where(in_use[..., None], gradient, 0)
        return loss.astype(logits.dtype), gradient.astype(logits.dtype)

    def _paths_through(
        self, emissions: Array, states: Array, counts: Array, lengths: Array
    ) -> Array:
        """Return the log-probability of the alignments that are in each state at each frame."""
        numbers = np.arange(states.shape[1])
        is_label = numbers % 2 == 1
        stays = ~is_label | self.ctc_merge_repeated
        skips = is_label[2:] & ((states[:, 2:] != states[:, :-2]) | (not self.ctc_merge_repeated))
        paths = np.empty_like(emissions)
        before = np.where(numbers < 2, 0, -np.inf)
        for time, emitted in enumerate(emissions):
            paths[time] = before + emitted
            before = _arrivals(paths[time], stays, skips)
        finals = np.where(np.isin(2 * counts[:, None] - numbers, (0, 1)), 0, -np.inf)
        after = np.full(states.shape, -np.inf)
        for time in reversed(range(len(emissions))):
            after = np.where(lengths[:, None] == time + 1, finals, after)
            paths[time] += after
            after = _arrivals((after + emissions[time])[:, ::-1], stays, skips[:, ::-1])[:, ::-1]
        return paths

    def grad(self, g: list[Tensor], out: list[Tensor], *_: Tensor) -> list[Tensor]:
        gradient = apply("PreventGradient", out[1], message="CTCLoss has no second derivative")
        return [apply("ExpandDims", g[0], -1) * gradient]


def ctc_loss(
    labels: SparseTensor,
    inputs: TensorLike = None,
    sequence_length: TensorLike = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: TensorLike = None,
) -> Tensor:
    """Return minus the log-probability of each row of `labels`. The last class is the blank."""
    inputs = renamed_argument("logits", logits, "inputs", inputs)
    if isinstance(inputs, SparseTensor):  # The order of 0.x.
        labels, inputs = inputs, labels
    if not isinstance(labels, SparseTensor):
        raise TypeError(f"labels must be a SparseTensor, got {labels!r}")
    return apply(
        CTCLoss,
        inputs if time_major else apply("Transpose", inputs, [1, 0, 2]),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )


def ctc_loss_v2(
    labels: Any,
    logits: TensorLike,
    label_length: TensorLike,
    logit_length: TensorLike,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `ctc_loss` with any class as the blank: by default 0, if `labels` is dense.

    `unique` only saves TensorFlow some work on accelerators, so it is not needed.
    """
    if isinstance(labels, SparseTensor) and blank_index is None:
        raise ValueError("blank_index must be given with sparse labels")
    is_sparse = isinstance(labels, SparseTensor)
    with name_scope(
        name, "ctc_loss" if is_sparse else "ctc_loss_dense", [logits, label_length, logit_length]
    ):
        logits = convert_to_tensor(logits, name="logits")
        if not isinstance(labels, SparseTensor):
            shape = apply("Shape", labels, out_type=dtypes.int64)
            lengths = apply("Cast", label_length, DstT=dtypes.int64)
            places = apply("Where", apply("Range", 0, shape[1], 1) < lengths[:, None])
            labels = SparseTensor(places, apply("GatherNd", labels, places), shape)
        blank = from_front(
            0 if blank_index is None else blank_index, apply("Shape", logits)[2], "blank_index"
        )
        parts = [logits[..., :blank], logits[..., blank + 1 :], logits[..., blank : blank + 1]]
        values = apply("Cast", labels.values, DstT=dtypes.int32)
        values = apply("Select", values < blank, values, values - 1)
        loss = ctc_loss(
            SparseTensor(labels.indices, values, labels.dense_shape),
            apply("ConcatV2", parts, 2),
            apply("Cast", logit_length, DstT=dtypes.int32),
            time_major=logits_time_major,
        )
        return loss if is_sparse else named(loss, "IdentityN")
