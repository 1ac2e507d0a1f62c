"""Optimizers that run outside the graph, on all variables as one vector."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import optimize

import dfgraph as tf
from dfgraph.api import logging
from dfgraph.core.tensor import Tensor
from dfgraph.variables.variable import Variable

Function = Callable[[Any], Any]


class ExternalOptimizerInterface:
    """The base of such optimizers. A subclass gives `_minimize`.

    Each of `equalities` is to be zero, and each of `inequalities` at least zero.
    """

    def __init__(
        self,
        loss: Tensor,
        var_list: Iterable[Variable] | None = None,
        equalities: Sequence[Tensor] | None = None,
        inequalities: Sequence[Tensor] | None = None,
        var_to_bounds: Mapping[Variable, tuple[Any, Any]] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._vars = tf.trainable_variables() if var_list is None else list(var_list)
        self._shapes: list[Any] = [each.shape.as_list() for each in self._vars]
        self._loss = loss, self._gradient(loss)
        self._equalities = [(each, self._gradient(each)) for each in equalities or ()]
        self._inequalities = [(each, self._gradient(each)) for each in inequalities or ()]
        self._packed_bounds = None if var_to_bounds is None else self._bounds(var_to_bounds)
        self._values = [tf.placeholder(each.dtype.base_dtype) for each in self._vars]
        self._updates = tf.group(*map(tf.assign, self._vars, self._values))

    def _gradient(self, y: Tensor) -> Tensor:
        pairs = zip(tf.gradients(y, self._vars), self._vars, strict=True)
        parts = [tf.zeros_like(var) if grad is None else grad for grad, var in pairs]
        return tf.concat([tf.reshape(each, [-1]) for each in parts], 0)

    def _bounds(self, given: Mapping[Variable, tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        bounds: list[tuple[Any, Any]] = []
        for var, shape in zip(self._vars, self._shapes, strict=True):
            low, high = (np.broadcast_to(x, shape).flat for x in given.get(var, (-np.inf, np.inf)))
            bounds += zip(low, high, strict=True)
        return bounds

    def _feeds(self, targets: Sequence[Any], vector: Any) -> dict[Any, Any]:
        parts = np.split(vector, np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes]))
        return dict(zip(targets, map(np.reshape, parts, self._shapes), strict=True))

    def minimize(
        self,
        session: tf.Session | None = None,
        feed_dict: Mapping[Any, Any] | None = None,
        fetches: Sequence[Any] | None = None,
        step_callback: Function | None = None,
        loss_callback: Callable[..., object] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Set the variables to a minimum of the loss.

        `step_callback` gets the vector after each step, and `loss_callback` gets the values of
        `fetches` whenever the loss is computed.
        """
        runner: Any = session or tf.get_default_session()
        if runner is None:
            raise ValueError("Give minimize a session, or call it with a default one.")

        def function_of(tensors: Any, callback: Callable[..., object] | None = None) -> Function:
            def evaluate(vector: Any) -> Any:
                feeds = self._feeds(self._vars, vector) | dict(feed_dict or {})
                values, extras = runner.run((tensors, (fetches or []) if callback else []), feeds)
                if callback:
                    callback(*extras)
                return values

            return evaluate

        best = self._minimize(
            initial_val=np.concatenate(runner.run(self._vars), axis=None),
            loss_grad_func=function_of(self._loss, loss_callback),
            equality_funcs=[function_of(value) for value, _ in self._equalities],
            equality_grad_funcs=[function_of(grad) for _, grad in self._equalities],
            inequality_funcs=[function_of(value) for value, _ in self._inequalities],
            inequality_grad_funcs=[function_of(grad) for _, grad in self._inequalities],
            packed_bounds=self._packed_bounds,
            step_callback=step_callback or (lambda vector: None),
            optimizer_kwargs=self.optimizer_kwargs,
        )
        runner.run(self._updates, self._feeds(self._values, best), **run_kwargs)

    def _minimize(self, **problem: Any) -> Any:
        """Return the best vector. `minimize` shows the arguments."""
        raise NotImplementedError(f"{type(self).__name__} must define _minimize.")


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    """Minimizes with `scipy.optimize.minimize`, which gets the keywords. By default, L-BFGS-B."""

    def _minimize(self, **problem: Any) -> Any:
        def in_doubles(function: Function) -> Function:
            return lambda vector: np.asarray(function(vector), np.float64)

        def loss_and_gradient(vector: Any) -> tuple[float, Any]:
            loss, gradient = problem["loss_grad_func"](vector)
            return loss.item(), gradient.astype(np.float64)

        constraints = [
            {"type": kind, "fun": in_doubles(value), "jac": in_doubles(gradient)}
            for kind, name in (("eq", "equality"), ("ineq", "inequality"))
            for value, gradient in zip(
                problem[f"{name}_funcs"], problem[f"{name}_grad_funcs"], strict=True
            )
        ]
        result = optimize.minimize(
            loss_and_gradient,
            problem["initial_val"].astype(np.float64),
            jac=True,
            callback=problem["step_callback"],
            constraints=constraints,
            bounds=problem["packed_bounds"],
            **{"method": "L-BFGS-B"} | problem["optimizer_kwargs"],
        )
        logging.info("Optimization ended at the loss %g: %s", result.fun, result.message)
        return result.x
