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
    given = dict(zip(("x", "h_prev", "w_ru", "w_c", "b_ru", "b_c"), inputs, strict=True))
    r, u, c, h = tf.raw_ops.GRUBlockCell(**given)
    return r, u, c, h, tf.raw_ops.GRUBlockCellGrad(**given, r=r, u=u, c=c, d_h=tf.cos(h))


def lstm_gradient(stem, version, x, **attrs):
    def build(tf, *inputs):
        given = dict(zip(NAMES, inputs, strict=True)) | attrs
        *found, h = getattr(tf.raw_ops, stem + version)(**given)
        given |= zip(("i", "cs", "f", "o", "ci", "co"), found, strict=True)
        given |= {"h": h} if x.ndim == 3 else {}
        return getattr(tf.raw_ops, f"{stem}Grad{version}")(cs_grad=h, h_grad=tf.cos(h), **given)

    others = [floats(*shape, seed=seed) for seed, shape in enumerate(SHAPES)]
    name = f"{stem}Grad{version}_{attrs['use_peephole']}"
    return case(name, build, x, *others, tolerance=1e-4, grad=False)


CASES = [
    *(lstm_gradient("LSTMBlockCell", "", floats(2, 3), use_peephole=on) for on in (False, True)),
    lstm_gradient("BlockLSTM", "", floats(3, 2, 3), seq_len_max=3, use_peephole=True),
    lstm_gradient("BlockLSTM", "V2", floats(3, 2, 3), seq_len_max=3, use_peephole=False),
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

TESTED_IN = {"GatherTree": "api/test_nn.py"}
