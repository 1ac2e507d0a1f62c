"""`SyncReplicasOptimizer`: workers take each step together, on the average of their gradients."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from dfgraph.api.train.averages import ExponentialMovingAverage
from dfgraph.api.train.coordinator import Coordinator
from dfgraph.api.train.optimizer import Gradient, Optimizer
from dfgraph.api.train.queue_runner import QueueRunner
from dfgraph.api.train.supervision.hook import SessionRunHook
from dfgraph.core import errors
from dfgraph.core.collections import GraphKeys
from dfgraph.core.composites import IndexedSlices
from dfgraph.core.default_graph import name_scope
from dfgraph.core.graph import get_default_graph
from dfgraph.core.tensor import Operation, Tensor, TensorLike
from dfgraph.ops import array, basic
from dfgraph.ops.queues import FIFOQueue
from dfgraph.ops.queues.accumulators import (
    ConditionalAccumulator,
    ConditionalAccumulatorBase,
    SparseConditionalAccumulator,
)
from dfgraph.runtime.session import Session
from dfgraph.variables.listing import report_uninitialized_variables
from dfgraph.variables.variable import Variable


class _Gathering(NamedTuple):
    """How the gradients of one variable come together."""

    accumulator: ConditionalAccumulatorBase
    hand_in: Operation
    average: Gradient
    variable: Variable


class SyncReplicasOptimizer(Optimizer):
    """Wraps an optimizer, to apply the average of `replicas_to_aggregate` gradients at a time.

    A worker's step hands in its gradients and waits for a token. A thread of the chief applies the
    averages and hands out the tokens. Gradients that come too late for their step are dropped.
    """

    def __init__(
        self,
        opt: Optimizer,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        variable_averages: ExponentialMovingAverage | None = None,
        variables_to_average: Sequence[Variable] | None = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        super().__init__(use_locking, name)
        self._opt = opt
        self._required = replicas_to_aggregate
        self._replicas = total_num_replicas or replicas_to_aggregate
        self._averages = variable_averages
        self._averaged = variables_to_average
        self._runner: QueueRunner | None = None

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Any:
        """Return what the wrapped optimizer does."""
        return self._opt.compute_gradients(*args, **kwargs)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[TensorLike, Variable]],
        global_step: Variable | Tensor | None = None,
        name: str | None = None,
    ) -> Operation:
        """Return one worker's step, which ends when enough workers have taken theirs."""
        pairs = list(grads_and_vars)
        if not pairs:
            raise ValueError("Must supply at least one variable")
        if global_step is None:
            raise ValueError("Global step is required to check staleness")
        graph, self._global_step = global_step.graph, global_step
        with graph.as_default():
            step_type = global_step.dtype.base_dtype
            with graph.device_of(basic.no_op()):  # Where this worker's own nodes go.
                local = [GraphKeys.LOCAL_VARIABLES]
                step = Variable(0, False, local, dtype=step_type, name="sync_rep_local_step")
            self.local_step_init_op = step.assign(global_step)
            shared = graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
            self.ready_for_local_init_op = report_uninitialized_variables(shared)
            with name_scope(name, self._name):
                gathered = [
                    self._gather(grad, var, step) for grad, var in pairs if grad is not None
                ]
                with graph.device_of(global_step):
                    self._tokens = FIFOQueue(-1, step_type, (), shared_name="sync_token_q")
                    self._add_chief_step([(each.average, each.variable) for each in gathered])
                    with graph.control_dependencies([each.hand_in for each in gathered]):
                        token = self._tokens.dequeue()
                train_op = graph.as_operation(step.assign(token))
                starts = [each.accumulator.set_global_step(global_step) for each in gathered]
                self.chief_init_op = basic.group(self.local_step_init_op, *starts)
        return train_op

    def _gather(self, grad: Gradient, var: Variable, step: Variable) -> _Gathering:
        shared_name = f"{var.name}/grad_accum"
        with var.graph.device_of(var):
            if isinstance(grad, IndexedSlices):
                rows = SparseConditionalAccumulator(var.dtype, var.shape, shared_name)
                hand_in = rows.apply_indexed_slices_grad(grad, step)
                return _Gathering(rows, hand_in, rows.take_indexed_slices_grad(self._required), var)
            dense = ConditionalAccumulator(var.dtype, var.shape, shared_name)
            hand_in = dense.apply_grad(grad, step)
            return _Gathering(dense, hand_in, dense.take_grad(self._required), var)

    def _add_chief_step(self, averages: list[tuple[Gradient, Variable]]) -> None:
        graph = get_default_graph()
        update: Any = self._opt.apply_gradients(averages, self._global_step)
        if self._averages is not None:
            with graph.control_dependencies([update]), name_scope(""):
                update = self._averages.apply(self._averaged)
        with graph.control_dependencies([update]):
            release = self._hand_out(max(self._replicas, self._required))
        ends = (errors.OutOfRangeError, errors.CancelledError)
        self._runner = _ChiefRunner(self._tokens, [release], queue_closed_exception_types=ends)

    def _hand_out(self, count: int) -> Operation:
        with self._global_step.graph.device_of(self._global_step):
            step = self._global_step
            now = step.read_value() if isinstance(step, Variable) else step
            return self._tokens.enqueue_many([array.fill([count], now)])

    def get_chief_queue_runner(self) -> QueueRunner:
        """Return the runner that applies the averages. Only the chief starts it."""
        if self._runner is None:
            raise ValueError("Call apply_gradients() or minimize() first.")
        return self._runner

    def get_init_tokens_op(self, num_tokens: int = -1) -> Operation:
        """Return what hands out the first tokens, which let a worker run that many steps ahead."""
        self.get_chief_queue_runner()
        needed = self._required - self._replicas
        if num_tokens == -1:
            num_tokens = self._required
        if num_tokens < needed:
            raise ValueError(f"The first step needs {needed} tokens, but got {num_tokens}.")
        with self._global_step.graph.as_default():
            return self._hand_out(num_tokens) if num_tokens > 0 else basic.no_op("no_init_tokens")

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> SessionRunHook:
        """Return the hook that sets all of this going in a monitored session."""
        return _StartingHook(self, is_chief, num_tokens)

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        return self._opt.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._opt.get_slot_names()

    def variables(self) -> list[Variable]:
        return self._opt.variables()


class _ChiefRunner(QueueRunner):
    """Nobody waits for its main thread, which may be blocked until the session closes.

    Stopping closes the queue of tokens, which ends the other workers' training too.
    """

    def create_threads(
        self,
        sess: Session,
        coord: Coordinator | None = None,
        daemon: bool = False,
        start: bool = False,
    ) -> list[threading.Thread]:
        with self._lock:
            if self._running.get(sess):
                return []
            self._running[sess] = 1
        applying = threading.Thread(target=self._fill, args=(sess, coord, *self.enqueue_ops))
        applying.daemon = True
        threads = []
        if coord is not None:
            closing = threading.Thread(target=self._cancel_on_stop, args=(sess, coord))
            closing.daemon = daemon
            coord.register_thread(closing)
            threads.append(closing)
        if not start:
            return [applying, *threads]
        for thread in (applying, *threads):
            thread.start()
        return threads


class _StartingHook(SessionRunHook):
    def __init__(self, optimizer: SyncReplicasOptimizer, is_chief: bool, num_tokens: int) -> None:
        self._optimizer = optimizer
        self._is_chief = is_chief
        self._num_tokens = num_tokens

    def begin(self) -> None:
        optimizer = self._optimizer
        self._runner = optimizer.get_chief_queue_runner()
        self._starts: list[Operation | Tensor] = [optimizer.local_step_init_op]
        if self._is_chief:
            self._starts = [optimizer.chief_init_op, optimizer.get_init_tokens_op(self._num_tokens)]

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        for start in self._starts:
            session.run(start)
        if self._is_chief:
            self._runner.create_threads(session, coord, daemon=True, start=True)
