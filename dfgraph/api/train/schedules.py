"""Learning rates that change with the global step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import pi

from dfgraph.core import dtypes
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.default_graph import name_scope
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, math
from dfgraph.ops.random import random_normal


@contextmanager
def _schedule(
    name: str | None, default_name: str, rate: TensorLike, step: TensorLike, *others: TensorLike
) -> Iterator[tuple[str, list[Tensor]]]:
    """Open a schedule's scope, and yield it with the arguments in the type of the rate."""
    if step is None:
        raise ValueError(f"{default_name} needs a global_step.")
    with name_scope(name, default_name, [rate, step, *others]) as scope:
        rate = convert_to_tensor(rate, name="learning_rate", preferred_dtype=dtypes.float32)
        yield scope, [rate, *(math.cast(each, rate.dtype.base_dtype) for each in (step, *others))]


def _periods(step: Tensor, decay_steps: Tensor, staircase: bool) -> Tensor:
    return math.floor(step / decay_steps) if staircase else step / decay_steps


def _cosine(fraction: Tensor) -> Tensor:
    """Fall from 1 to 0 as `fraction` goes from 0 to 1."""
    return 0.5 * (1.0 + math.cos(pi * fraction))


def exponential_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return `learning_rate * decay_rate ** (global_step / decay_steps)`."""
    arguments = (learning_rate, global_step, decay_steps, decay_rate)
    with _schedule(name, "ExponentialDecay", *arguments) as (scope, (rate, step, length, decay)):
        return math.multiply(rate, decay ** _periods(step, length, staircase), scope)


def natural_exp_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return `learning_rate * exp(-decay_rate * global_step / decay_steps)`."""
    arguments = (learning_rate, global_step, decay_steps, decay_rate)
    with _schedule(name, "ExponentialDecay", *arguments) as (scope, (rate, step, length, decay)):
        return math.multiply(rate, math.exp(-decay * _periods(step, length, staircase)), scope)


def inverse_time_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return `learning_rate / (1 + decay_rate * global_step / decay_steps)`."""
    arguments = (learning_rate, global_step, decay_steps, decay_rate)
    with _schedule(name, "InverseTimeDecay", *arguments) as (scope, (rate, step, length, decay)):
        return math.realdiv(rate, 1 + decay * _periods(step, length, staircase), scope)


def polynomial_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    end_learning_rate: TensorLike = 0.0001,
    power: TensorLike = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Fall to `end_learning_rate` at `decay_steps` or, with `cycle`, at each multiple of it."""
    arguments = (learning_rate, global_step, decay_steps, end_learning_rate, power)
    with _schedule(name, "PolynomialDecay", *arguments) as (scope, values):
        rate, step, length, end, exponent = values
        if cycle:
            length *= math.maximum(math.ceil(step / length), 1)
        left = 1 - math.minimum(step, length) / length
        return math.add((rate - end) * left**exponent, end, scope)


def cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """Fall along half a cosine wave to `alpha * learning_rate`."""
    arguments = (learning_rate, global_step, decay_steps, alpha)
    with _schedule(name, "CosineDecay", *arguments) as (_, (rate, step, length, floor)):
        wave = _cosine(math.minimum(step, length) / length)
        return math.multiply(rate, (1 - floor) * wave + floor, "Mul_3")


def cosine_decay_restarts(
    learning_rate: TensorLike,
    global_step: TensorLike,
    first_decay_steps: TensorLike,
    t_mul: TensorLike = 2.0,
    m_mul: TensorLike = 1.0,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """Repeat a cosine decay, each time `t_mul` times as long and `m_mul` times as high."""
    arguments = (learning_rate, global_step, first_decay_steps, t_mul, m_mul, alpha)
    with _schedule(name, "SGDRDecay", *arguments) as (scope, values):
        rate, step, length, stretch, height, floor = values
        elapsed, is_even = step / length, math.equal(stretch, 1)
        geometric = math.log(1 - elapsed * (1 - stretch)) / math.log(stretch)
        restarts = math.floor(array.where(is_even, elapsed, geometric))
        began = array.where(is_even, restarts, (1 - stretch**restarts) / (1 - stretch))
        wave = height**restarts * _cosine((elapsed - began) / stretch**restarts)
        return math.multiply(rate, (1 - floor) * wave + floor, scope)


def linear_cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    num_periods: TensorLike = 0.5,
    alpha: TensorLike = 0.0,
    beta: TensorLike = 0.001,
    name: str | None = None,
) -> Tensor:
    """Scale `learning_rate` by a cosine wave under a falling line, plus `beta`."""
    arguments = (learning_rate, global_step, decay_steps, num_periods, alpha, beta)
    with _schedule(name, "LinearCosineDecay", *arguments) as (scope, values):
        return _linear_cosine(scope, *values)


def noisy_linear_cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    initial_variance: TensorLike = 1.0,
    variance_decay: TensorLike = 0.55,
    num_periods: TensorLike = 0.5,
    alpha: TensorLike = 0.0,
    beta: TensorLike = 0.001,
    name: str | None = None,
) -> Tensor:
    """Like `linear_cosine_decay`, with fading Gaussian noise on the line."""
    arguments = (learning_rate, global_step, decay_steps, num_periods, alpha, beta)
    noise = (initial_variance, variance_decay)
    with _schedule(name, "NoisyLinearCosineDecay", *arguments, *noise) as (scope, values):
        rate, step, length, periods, lift, floor, variance, fading = values
        stddev = math.sqrt(variance / (1 + math.minimum(step, length)) ** fading)
        lift += random_normal([], stddev=stddev, dtype=stddev.dtype)
        return _linear_cosine(scope, rate, step, length, periods, lift, floor)


def _linear_cosine(scope: str, *values: Tensor) -> Tensor:
    rate, step, length, periods, lift, floor = values
    done = math.minimum(step, length) / length
    return math.multiply(rate, (lift + (1 - done)) * _cosine(2 * periods * done) + floor, scope)


def piecewise_constant(
    x: TensorLike,
    boundaries: Sequence[TensorLike],
    values: Sequence[TensorLike],
    name: str | None = None,
) -> Tensor:
    """Return `values[i]`, where `i` is the number of the rising `boundaries` that `x` exceeds."""
    if len(values) != len(boundaries) + 1:
        raise ValueError(
            f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, got {len(values)}."
        )
    with name_scope(name, "PiecewiseConstant", [x, boundaries, values]):
        x = convert_to_tensor(x)
        limits = convert_to_tensor(list(boundaries), preferred_dtype=x.dtype, name="boundaries")
        if limits.dtype.is_integer != x.dtype.base_dtype.is_integer:
            raise ValueError(f"The boundaries are {limits.dtype.name}, but x is {x.dtype.name}.")
        passed = math.count_nonzero(x > math.cast(limits, x.dtype.base_dtype))
        return array.gather(list(values), passed, name="case/cond/Merge")


piecewise_constant_decay = piecewise_constant
