"""Keeping the positions of iterators in checkpoints."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api.data.iterator import ITERATORS, Iterator
from dfgraph.api.train.supervision.hook import (
    SecondOrStepTimer,
    SessionRunContext,
    SessionRunValues,
    StepHook,
)
from dfgraph.formats.saveables import SaveSpec
from dfgraph.ops.data.iterators import DeserializeIterator, SerializeIterator
from dfgraph.ops.kit import Operation, Tensor, apply, apply_op

_STATE_FILE = "checkpoint_input"


class _SavedIterator:
    def __init__(self, handle: Tensor) -> None:
        self.op, self.name = handle, handle.name
        self.specs = [SaveSpec(apply(SerializeIterator, handle), "", f"{handle.name}-state")]

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Operation:
        with tf.colocate_with(self.op):
            return apply_op(DeserializeIterator, self.op, restored_tensors[0])


def make_saveable_from_iterator(iterator: Iterator) -> _SavedIterator:
    """Return what a `Saver` needs to save an iterator. Initialize that before restoring it."""
    return _SavedIterator(iterator._iterator_resource)


class CheckpointInputPipelineHook(StepHook):
    """Saves an estimator's iterators as often as its model, so that training resumes its input."""

    def __init__(self, estimator: Any) -> None:
        config, self._folder = estimator.config, estimator.model_dir
        self._timer = SecondOrStepTimer(config.save_checkpoints_secs, config.save_checkpoints_steps)

    def begin(self) -> None:
        super().begin()
        self._saver = tf.train.Saver(map(_SavedIterator, tf.get_collection(ITERATORS)))

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        self._timer.reset()

    def before_run(self, run_context: SessionRunContext) -> None:
        """The first run restores: another hook initializes the iterators, perhaps after this."""
        if self._timer.last_triggered_step() is None:
            session = run_context.session
            if state := tf.train.get_checkpoint_state(self._folder, _STATE_FILE):
                self._saver.restore(session, state.model_checkpoint_path)
                self._saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
            self._save(session)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer.should_trigger_for_step(self._step(run_context.session)):
            self._save(run_context.session)

    def end(self, session: tf.Session) -> None:
        if self._timer.last_triggered_step() not in (None, self._step(session)):
            self._save(session)

    def _save(self, session: tf.Session) -> None:
        self._timer.update_last_triggered_step(step := self._step(session))
        prefix = os.path.join(self._folder, "input.ckpt")
        self._saver.save(session, prefix, step, _STATE_FILE, write_meta_graph=False)
