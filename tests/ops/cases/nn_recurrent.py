from tests.ops.harness import case, floats

NAMES = ("x", "cs_prev", "h_prev", "w", "wci", "wcf", "wco", "b")
SHAPES = [(2, 4), (2, 4), (7, 16), (4,), (4,), (4,), (16,)]
OPTIONS = {"plain": {}, "peepholes": {"use_peephole": True, "cell_clip": 0.5}}


def lstm(name, op_type, x, pick=slice(None), **attrs):
    def build(tf, *inputs):
        return list(getattr(tf.raw_ops, op_type)(**dict(zip(NAMES, inputs, strict=True)), **attrs))[
            pick
        ]

    others = [floats(*shape, seed=seed) for seed, shape in enumerate(SHAPES)]
    return case(name, build, x, *others, grad=False)


def gru(tf, *inputs):
    names = ("x", "h_prev", "w_ru", "w_c", "b_ru", "b_c")
    return tf.raw_ops.GRUBlockCell(**dict(zip(names, inputs, strict=True)))


CASES = [
    *(
        lstm(f"cell_{name}", "LSTMBlockCell", floats(2, 3), forget_bias=0.5, **attrs)
        for name, attrs in OPTIONS.items()
    ),
    *(
        lstm(f"{op_type}_{name}", op_type, floats(3, 2, 3), seq_len_max=3, **attrs)
        for op_type in ("BlockLSTM", "BlockLSTMV2")
        for name, attrs in OPTIONS.items()
    ),
    # Past the last step, TensorFlow sets only the memory and the output.
    lstm("short", "BlockLSTM", floats(3, 2, 3), slice(1, None, 5), seq_len_max=2),
    case(
        "gru",
        gru,
        floats(2, 3),
        floats(2, 4),
        floats(7, 8),
        floats(7, 4),
        floats(8),
        floats(4),
        grad=False,
    ),
]
