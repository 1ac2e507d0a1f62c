import numpy as np

from tests.ops.harness import Steps, case, floats, ints

SEED = np.int32([-7, 11])
KEY = np.uint64([2**63 + 9])
COUNTER = np.uint64([2**64 - 2, 2**64 - 1])  # The third block carries through both halves.
FLOATS = ("float16", "bfloat16", "float32", "float64")


def by_seed(op_type, dtype, **bounds):
    def build(tf, seed):
        return getattr(tf.raw_ops, op_type)(shape=[3, 7], seed=seed, **typed(tf, dtype, bounds))

    return case(f"{op_type}_{dtype}", build, SEED)


def by_key(op_type, dtype, **bounds):
    def build(tf, key, counter):
        rest = typed(tf, dtype, bounds)
        return getattr(tf.raw_ops, op_type)(shape=[3, 7], key=key, counter=counter, alg=1, **rest)

    return case(f"{op_type}_{dtype}", build, KEY, COUNTER)


def typed(tf, dtype, bounds):
    return {name: tf.constant(value, dtype) for name, value in bounds.items()} or {"dtype": dtype}


def uniform_v2(alg):
    return lambda tf, key, counter: tf.raw_ops.StatelessRandomUniformV2(
        shape=[2], key=key, counter=counter, alg=alg
    )


def public(tf, seed, logits):
    return [
        tf.random.stateless_uniform([3], seed, -1, 4),
        tf.random.stateless_uniform([3], seed, -1, 40, tf.int64),
        tf.random.stateless_normal([3], seed, 1, 2),
        tf.random.stateless_truncated_normal([3], seed, 1, 2),
        tf.random.stateless_categorical(logits, 5, seed, tf.int32),
        tf.random.stateless_multinomial(logits, 5, seed),
    ]


def generator(tf):
    raw, state = tf.raw_ops, tf.Variable(np.int64([-300, 4, 9]), use_resource=True)
    before = raw.RngReadAndSkip(resource=state.handle, alg=1, delta=np.uint64(2))
    skip = raw.RngSkip(resource=state.handle, algorithm=1, delta=3)
    return Steps([state.initializer, before, skip, before])


CASES = [
    case("generator", generator),
    *(
        make(f"Stateless{name}{version}", dtype)
        for make, version in ((by_seed, ""), (by_key, "V2"))
        for name in ("RandomUniform", "RandomNormal", "TruncatedNormal")
        for dtype in FLOATS
    ),
    *(by_seed("StatelessRandomUniformInt", t, minval=-4, maxval=9) for t in ("int32", "int64")),
    *(by_key("StatelessRandomUniformIntV2", t, minval=-4, maxval=9) for t in ("int32", "int64")),
    *(by_seed("StatelessRandomUniformFullInt", t) for t in ("int32", "uint64")),
    *(by_key("StatelessRandomUniformFullIntV2", t) for t in ("uint32", "int64")),
    case("public", public, [2**40, -1], floats(2, 4), grad=False),
    case(
        "shuffle",
        lambda tf, x, k, c: tf.raw_ops.StatelessShuffle(value=x, key=k, counter=c, alg=1),
        *(ints(12, 2), KEY, COUNTER),
    ),
    case("key_counter", lambda tf, s: tf.raw_ops.StatelessRandomGetKeyCounter(seed=s), SEED),
    case("key_counter_alg", lambda tf, s: tf.raw_ops.StatelessRandomGetKeyCounterAlg(seed=s), SEED),
    case("alg", lambda tf: tf.raw_ops.StatelessRandomGetAlg()),
    case("automatic_alg", uniform_v2(3), KEY, COUNTER),
    case("unknown_alg", uniform_v2(9), KEY, COUNTER, raises="InvalidArgumentError"),
    case("short_counter", uniform_v2(1), KEY, KEY, raises="InvalidArgumentError"),
    case("long_seed", lambda tf: tf.random.stateless_normal([2], [1, 2, 3]), raises="ValueError"),
]
