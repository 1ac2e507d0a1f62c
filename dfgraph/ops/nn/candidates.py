"""Drawing the classes that a sampled loss sets against the true ones."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Context,
    Dims,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply_op,
    dims,
    dtypes,
    no_gradient,
    op,
)
from dfgraph.ops.random.samplers import Sampler
from dfgraph.ops.random.seeds import Reserve, Seeded, get_seed
from dfgraph_proto.files import read_whole
from dfgraph_proto.limits import limits

_BLOCKS_PER_CANDIDATE = 512  # What TensorFlow sets aside, to leave room for repeats.
_SIGNATURE = {
    "inputs": "true_classes:int64",
    "outputs": "sampled_candidates:int64 true_expected_count:float32 "
    "sampled_expected_count:float32",
}


class Distribution(ABC):
    """Probabilities of the classes below `size`, of which `support` can be drawn."""

    def __init__(self, size: int) -> None:
        self.size = self.support = size

    @abstractmethod
    def draw(self, sampler: Sampler, count: int) -> Array:
        """Make `count` attempts at drawing a class."""

    @abstractmethod
    def probabilities(self, classes: Array) -> Any:
        """Return the chance of each of `classes` in one draw."""

    def observe(self, classes: Array) -> None:  # noqa: B027
        """Learn from the true classes of a run."""


def _below(sampler: Sampler, count: int, bound: int) -> Array:
    """Draw integers evenly, dropping the words that would favour the small ones."""
    words = sampler.words(count).astype(np.int64)
    return words[words >= (1 << 32) % bound] % bound


class Uniform(Distribution):
    def draw(self, sampler: Sampler, count: int) -> Array:
        return (sampler.bits(count, dtypes.uint64) % self.size).astype(np.int64)

    def probabilities(self, classes: Array) -> Any:
        return np.full(classes.shape, 1 / self.size)


class LogUniform(Distribution):
    def draw(self, sampler: Sampler, count: int) -> Any:
        exponents = sampler.uniform(count, dtypes.float64) * math.log1p(self.size)
        return (np.exp(exponents).astype(np.int64) - 1) % self.size

    def probabilities(self, classes: Array) -> Any:
        return np.log1p(1 / (classes + 1)) / math.log1p(self.size)


class Weighted(Distribution):
    def __init__(self, weights: Array) -> None:
        super().__init__(len(weights))
        self.weights, self.totals = weights, weights.cumsum()
        self.support = int(np.count_nonzero(weights))

    def draw(self, sampler: Sampler, count: int) -> Array:
        targets = sampler.uniform(count, dtypes.float64) * self.totals[-1]
        return np.asarray(self.totals.searchsorted(targets, "right"))

    def probabilities(self, classes: Array) -> Any:
        return self.weights[classes] / self.totals[-1]


class Learned(Weighted):
    def draw(self, sampler: Sampler, count: int) -> Array:
        totals = self.totals
        return totals.searchsorted(_below(sampler, count, int(totals[-1])), "right")

    def observe(self, classes: Array) -> None:
        np.add.at(self.weights, classes, 1)
        self.totals = self.weights.cumsum()


def _true_dims(true_classes: Dims, num_true: int) -> Dims:
    batch, columns = dims.with_rank(true_classes, 2, "true_classes")
    return batch, dims.merge_dim(columns, num_true, "num_true and the columns of true_classes")


class Candidates(Seeded):
    num_true: int
    num_sampled: int
    unique: bool

    allocates_outputs = True

    def infer_shape(self, true_classes: Tensor) -> list[Dims]:
        if min(self.num_true, self.num_sampled) < 1:
            raise ValueError("num_true and num_sampled must be at least 1")
        sampled = (self.num_sampled,)
        return [sampled, _true_dims(true_classes.dims, self.num_true), sampled]


@op("AllCandidateSampler", **_SIGNATURE)
class AllCandidateSampler(Candidates):
    def drawing(self, reserve: Reserve) -> Kernel:
        limits.check("tensor_bytes", 8 * self.num_sampled, "the candidates")

        def every_class(true_classes: Array) -> tuple[Array, Array, Array]:
            _true_dims(true_classes.shape, self.num_true)
            classes = np.arange(self.num_sampled, dtype=np.int64)
            return (
                classes,
                np.ones_like(true_classes, np.float32),
                np.ones_like(classes, np.float32),
            )

        return every_class


class RandomCandidates(Candidates):
    range_max: int

    def distribution(self) -> Distribution:
        raise NotImplementedError

    def bind(self, context: Context) -> Kernel:
        if self.range_max < 1:
            raise ValueError(f"range_max must be at least 1, got {self.range_max}")
        distribution = context.state(self.distribution, (context.node.name, Distribution))
        needed = self.num_sampled if self.unique else 1
        if distribution.support < needed:
            raise ValueError(f"cannot draw {needed} distinct classes from {distribution.support}")
        return partial(super().bind(context), distribution)

    def drawing(self, reserve: Reserve) -> Kernel:
        def sample(distribution: Distribution, true_classes: Array) -> list[Array]:
            _true_dims(true_classes.shape, self.num_true)
            if (wrong := true_classes[(true_classes < 0) | (true_classes >= self.range_max)]).size:
                raise ValueError(f"class {wrong[0]} is outside the range [0, {self.range_max})")
            sampler = reserve(self.num_sampled * _BLOCKS_PER_CANDIDATE)
            sampled, tries = self._draw(distribution, sampler)
            chances = map(distribution.probabilities, (true_classes, sampled))
            counts = [self._expected_count(each, tries) for each in chances]
            distribution.observe(true_classes)
            return [sampled, *counts]

        return sample

    def _draw(self, distribution: Distribution, sampler: Sampler) -> tuple[Array, int]:
        """Return the candidates, and how many draws it took to find them."""
        draws, attempts = np.empty(0, np.int64), self.num_sampled
        while True:
            attempts *= 2
            limits.check("tensor_bytes", 8 * attempts, "the draws for the candidates")
            # A seeded sampler starts again each time, so only the later draws are new.
            draws = np.concatenate([draws, distribution.draw(sampler, attempts)[len(draws) :]])
            usable = np.sort(np.unique(draws, True)[1]) if self.unique else np.arange(len(draws))
            if len(usable) >= self.num_sampled:
                chosen = usable[: self.num_sampled]
                return draws[chosen], int(chosen[-1]) + 1

    def _expected_count(self, chances: Array, tries: int) -> Any:
        if tries == self.num_sampled:
            return (chances * tries).astype(np.float32)
        return -np.expm1(tries * np.log1p(-chances)).astype(np.float32)


@op("UniformCandidateSampler", **_SIGNATURE)
class UniformCandidateSampler(RandomCandidates):
    def distribution(self) -> Distribution:
        return Uniform(self.range_max)


@op("LogUniformCandidateSampler", **_SIGNATURE)
class LogUniformCandidateSampler(RandomCandidates):
    def distribution(self) -> Distribution:
        return LogUniform(self.range_max)


@op("LearnedUnigramCandidateSampler", **_SIGNATURE)
class LearnedUnigramCandidateSampler(RandomCandidates):
    def distribution(self) -> Distribution:
        limits.check("tensor_bytes", 8 * self.range_max, "the counts of the classes")
        return Learned(np.ones(self.range_max, np.int64))


@op("FixedUnigramCandidateSampler", **_SIGNATURE)
class FixedUnigramCandidateSampler(RandomCandidates):
    vocab_file: str = ""
    distortion: float = 1.0
    num_reserved_ids: int = 0
    num_shards: int = 1
    shard: int = 0
    unigrams: tuple[float, ...] = ()

    def bind(self, context: Context) -> Kernel:
        if self.vocab_file:
            context.check_file(self.vocab_file)
        return super().bind(context)

    def distribution(self) -> Distribution:
        if bool(self.vocab_file) == bool(self.unigrams):
            raise ValueError("exactly one of vocab_file and unigrams must be given")
        if not 0 <= self.shard < self.num_shards:
            raise ValueError(f"shard must be in [0, {self.num_shards}), got {self.shard}")
        lines = read_whole(self.vocab_file).splitlines() if self.vocab_file else []
        counts = self.unigrams or [float(line.rpartition(b",")[2]) for line in lines if line]
        limits.check("tensor_bytes", 8 * self.num_reserved_ids, "the reserved classes")
        weights = np.pad(np.power(counts, self.distortion), (self.num_reserved_ids, 0))
        weights = weights[self.shard :: self.num_shards]
        if len(weights) != self.range_max:
            raise ValueError(f"range_max is {self.range_max}, but there are {len(weights)} weights")
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError("the weights of the classes must be finite and not negative")
        return Weighted(weights)


@op(
    "ComputeAccidentalHits",
    inputs="true_classes:int64 sampled_candidates:int64",
    outputs="indices:int32 ids:int64 weights:float32",
)
class ComputeAccidentalHits(Op):
    num_true: int
    seed: int = 0  # Nothing is drawn; TensorFlow only declares these.
    seed2: int = 0

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, true_classes: Tensor, sampled: Tensor) -> list[Dims]:
        _true_dims(true_classes.dims, self.num_true)
        dims.with_rank(sampled.dims, 1, "sampled_candidates")
        return [(None,)] * 3

    def kernel(self) -> Kernel:
        def hits(true_classes: Array, sampled: Array) -> tuple[Array, Array, Array]:
            _true_dims(true_classes.shape, self.num_true)
            dims.with_rank(sampled.shape, 1, "sampled_candidates")
            rows, columns = np.isin(true_classes, sampled).nonzero()
            order = sampled.argsort(kind="stable")  # Of repeated candidates, the last is reported.
            places = order[sampled[order].searchsorted(true_classes[rows, columns], "right") - 1]
            weights = np.full(len(rows), dtypes.float32.min, np.float32)
            return rows.astype(np.int32), places.astype(np.int64), weights

        return hits


class Sample(NamedTuple):
    """The drawn classes, and how often the true and the drawn ones are expected in a sample."""

    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


class Hits(NamedTuple):
    """The row and the place among the candidates of each hit, and a logit that cancels it."""

    indices: Tensor
    ids: Tensor
    weights: Tensor


def _sample(
    kind: type[Op],
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None,
    name: str | None,
    **attrs: Any,
) -> Sample:
    attrs |= {"num_true": num_true, "num_sampled": num_sampled, "unique": unique}
    attrs["seed"], attrs["seed2"] = get_seed(seed)
    return Sample(*apply_op(kind, true_classes, name=name, **attrs).outputs)


def uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Sample:
    """Draw classes below `range_max`, all equally likely."""
    arguments = true_classes, num_true, num_sampled, unique, seed, name
    return _sample(UniformCandidateSampler, *arguments, range_max=range_max)


def log_uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Sample:
    """Draw classes by Zipf's law, which suits a vocabulary sorted by falling frequency."""
    arguments = true_classes, num_true, num_sampled, unique, seed, name
    return _sample(LogUniformCandidateSampler, *arguments, range_max=range_max)


def learned_unigram_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Sample:
    """Draw classes as often as they have been true so far in the session."""
    arguments = true_classes, num_true, num_sampled, unique, seed, name
    return _sample(LearnedUnigramCandidateSampler, *arguments, range_max=range_max)


def fixed_unigram_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Sample:
    """Draw classes by `unigrams`, or the last column of a CSV file, to the power `distortion`."""
    arguments = true_classes, num_true, num_sampled, unique, seed, name
    return _sample(
        FixedUnigramCandidateSampler,
        *arguments,
        range_max=range_max,
        vocab_file=vocab_file,
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=unigrams,
    )


def all_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Sample:
    """Take every class below `num_sampled`, which turns a sampled loss into the full one."""
    return _sample(AllCandidateSampler, true_classes, num_true, num_sampled, unique, seed, name)


def compute_accidental_hits(
    true_classes: TensorLike,
    sampled_candidates: TensorLike,
    num_true: int,
    seed: int | None = None,
    name: str | None = None,
) -> Hits:
    """Find the true classes that are also among the candidates."""
    inputs = true_classes, sampled_candidates
    seed, seed2 = get_seed(seed)
    node = apply_op(
        ComputeAccidentalHits, *inputs, num_true=num_true, seed=seed, seed2=seed2, name=name
    )
    return Hits(*node.outputs)
