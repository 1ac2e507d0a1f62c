from itertools import count

from tests.converters.tflite.cases.values import given, result, whole
from tests.converters.tflite.writing import fed, made, op, options, state, stored
from tests.ops.harness import floats, ints

BATCH, DEPTH, UNITS, PROJECTED = 2, 3, 4, 5
STEP, SEQUENCE = fed(floats(BATCH, DEPTH)), fed(floats(BATCH, BATCH, DEPTH))
TANH = {"fusedActivationFunction": 4}
SEEDS = count()


def real(*shape):
    return floats(*shape, low=-1, high=1, seed=next(SEEDS))


def int8(*shape):
    return stored(whole("int8", *shape, seed=next(SEEDS)), 0.007)


def int16(*shape):
    return stored(whole("int16", *shape, seed=next(SEEDS)), 2**-15)


def int32(*shape):
    return stored(ints(*shape, low=-5000, high=5000, seed=next(SEEDS)), 1e-4)


def cell(matrix=real, bias=real, peephole=None, coupled=False, projects=False):
    """Return an LSTM's weights: for the input, the state, peepholes, biases and projection."""

    def gates(make, *shape, number=4):
        return [make(*shape) if make and (i or not coupled) else None for i in range(number)]

    return [
        *gates(matrix, UNITS, DEPTH),
        *gates(matrix, UNITS, PROJECTED if projects else UNITS),
        *gates(peephole, UNITS, number=3),
        *gates(bias, UNITS),
        *([matrix(PROJECTED, UNITS), bias(PROJECTED)] if projects else [None, None]),
    ]


def states(size=UNITS):
    return state((BATCH, size)), state((BATCH, UNITS))


def lstm(*inputs, out=None, intermediates=(), **fields):
    how = options("UnidirectionalSequenceLSTM", **TANH, **fields)
    return op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, out=out, how=how, intermediates=intermediates
    )


def integer_lstm(**features):
    output = state((BATCH, PROJECTED if "projects" in features else UNITS), "int8", 0.008, 2)
    return lstm(
        given("int8", BATCH, 3, DEPTH),
        *cell(int8, int32, **features),
        *[output, state((BATCH, UNITS), "int16", 2**-12), *[None] * 4],
        out=made("int8", 0.008, 2),
        intermediates=[*[made("int16", 2**-12) for _ in range(4)], made("int8", 0.008, 2)],
        cellClip=5,
    )


def rnn(matrix=real):
    return matrix(UNITS, DEPTH), matrix(UNITS, UNITS), real(UNITS), state((BATCH, UNITS))


def svdf(x, features, times, bias, memory, out=None):
    inputs = x, features(4, DEPTH), times(4, 3), bias(2), state((BATCH, 12), *memory)
    return op("SVDF", *inputs, out=out, how=options("SVDF", rank=2, fusedActivationFunction=1))


CASES = {
    "LSTM": op("LSTM", STEP, *cell(), *states(), how=options("LSTM", **TANH)),
    "normalized LSTM": op(
        "LSTM", STEP, *cell(), *states(), *real(4, UNITS), how=options("LSTM", **TANH)
    ),
    "basic LSTM": op(
        "LSTM",
        *[STEP, fed(real(BATCH, UNITS)), real(4 * UNITS, DEPTH + UNITS), real(4 * UNITS)],
        fed(real(BATCH, UNITS)),
        out=[made() for _ in range(4)],
        how=options("LSTM", **TANH, kernelType=1),
    )[:2],
    "sequence LSTM": lstm(SEQUENCE, *cell(), *states()),
    "sequence LSTM with everything": lstm(
        SEQUENCE,
        *cell(peephole=real, coupled=True, projects=True),
        *states(PROJECTED),
        timeMajor=True,
        cellClip=0.4,
        projClip=0.6,
    ),
    "dynamic-range LSTM": [
        lstm(SEQUENCE, *cell(int8), *states(), asymmetricQuantizeInputs=each)
        for each in (False, True)
    ],
    "int8 LSTM": integer_lstm(),
    "int8 LSTM with everything": integer_lstm(peephole=int16, coupled=True, projects=True),
    "bidirectional LSTM": op(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        *[SEQUENCE, *cell(), *cell(), *states(), *states(), *[None] * 9],
        out=[made(), made()],
        how=options("BidirectionalSequenceLSTM", **TANH, timeMajor=False),
    ),
    "RNN": [op("RNN", STEP, *rnn(each), how=options("RNN", **TANH)) for each in (real, int8)],
    "sequence RNN": op(
        "UNIDIRECTIONAL_SEQUENCE_RNN", SEQUENCE, *rnn(), how=options("SequenceRNN", **TANH)
    ),
    "bidirectional RNN": op(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        *[SEQUENCE, *rnn(), *rnn(), None, None, None],
        how=options("BidirectionalSequenceRNN", **TANH, timeMajor=True, mergeOutputs=True),
    ),
    "SVDF": [svdf(STEP, each, each, real, ()) for each in (real, int8)],
    "int8 SVDF": svdf(given("int8", 2, 3), int8, int16, int32, ("int16", 2e-4), result("int8")),
}
