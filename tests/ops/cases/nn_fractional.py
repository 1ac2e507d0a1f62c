from tests.ops.cases.nn_conv import differentiated
from tests.ops.harness import case, floats, ints

IMAGES, RATIO = floats(2, 10, 9, 2), [1, 1.44, 1.73, 1]


def pooled(kind, pseudo_random, overlapping, ratio=RATIO):
    return lambda tf, x: getattr(tf.nn, f"fractional_{kind}_pool")(
        x, ratio, pseudo_random, overlapping, deterministic=True, seed=3, seed2=4
    )


def with_gradient(kind, *flags):
    name = "_".join(map(str, (kind, *flags)))
    return differentiated(name, lambda tf, x: pooled(kind, *flags)(tf, x)[0], IMAGES, grad=False)


CASES = [
    *(
        with_gradient(kind, pseudo_random, overlapping)
        for kind in ("max", "avg")
        for pseudo_random in (False, True)
        for overlapping in (False, True)
    ),
    *(case(kind, pooled(kind, False, True), IMAGES) for kind in ("max", "avg")),
    case("integers", pooled("avg", False, True), ints(1, 7, 7, 1)),
    case("even_rows", pooled("max", False, False, [1, 2, 1.5, 1]), ints(1, 6, 8, 1)),
    case("even_pseudo_rows", pooled("max", True, False, [1, 2, 1.5, 1]), ints(1, 6, 8, 1)),
]
