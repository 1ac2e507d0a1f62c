from tests.ops.harness import case, floats, ints, strings


def nested_map(tf, x, y):
    def fn(row):
        return tf.reduce_sum(row["x"]) * row["y"], [tf.argmax(row["x"])]

    return tf.map_fn(fn, {"x": x, "y": y}, dtype=(tf.float32, [tf.int64]))


def map_gradient(tf, x):
    y = tf.map_fn(lambda row: tf.map_fn(lambda item: item * item * row[0], row), x)
    return tf.gradients(y, x), tf.gradients(y * y, x)


def scans(tf, x):
    def step(total, row):
        return total * 0.5 + row

    return [
        tf.scan(step, x, initializer, reverse=reverse)
        for initializer in (None, tf.ones([2]))
        for reverse in (False, True)
    ]


def nested_scan(tf, x):
    return tf.scan(lambda a, row: (a[1] * row[0], a[0] + row[1]), [x, x * x], (1.0, 2.0))


def folds(tf, x):
    def step(total, row):
        return total * 2 - row

    return [fold(step, x, first) for fold in (tf.foldl, tf.foldr) for first in (None, x[1])]


def choose(**options):
    def build(tf, x):
        default = {"default": lambda: x * 100} if options.get("default") else {}
        pairs = [(x < 0, lambda: -x), (x < 10, lambda: x + 1)]
        return tf.case(pairs, **options | default)

    return build


def switch(tf, index):
    branches = [lambda: (index + 10, index), lambda: (index + 20, index)]
    by_key = {1: branches[0], 0: branches[1]}
    return tf.switch_case(index, branches), tf.switch_case(index, by_key, lambda: (-index, index))


def number(value):
    return ints(low=value, high=value + 1)


FAILS = {"raises": "InvalidArgumentError"}
CASES = [
    case("map", lambda tf, x: tf.map_fn(lambda row: row * row[0], x), floats(3, 2)),
    case("map_strings", lambda tf, x: tf.map_fn(lambda text: text + "!", x), strings("a", "")),
    case("map_nothing", lambda tf, x: tf.map_fn(lambda row: row + 1, x), ints(0, 2)),
    case("map_nested", nested_map, floats(3, 2), floats(3)),
    case("map_gradient", map_gradient, floats(3, 2), grad=False),
    case("map_scalar", lambda tf, x: tf.map_fn(abs, x), ints(), raises="ValueError"),
    case("map_misfit", lambda tf, x: tf.map_fn(lambda a: (a, a), x), ints(2), raises="ValueError"),
    case("scans", scans, floats(3, 2)),
    case("scan_nested", nested_scan, floats(3)),
    case("folds", folds, floats(3, 2)),
    *(case(f"case_{x}", choose(default=True), number(x)) for x in (-3, 4, 20)),
    case("case_last", choose(exclusive=True), number(4)),
    case("case_none", choose(), number(20), **FAILS),
    case("case_several", choose(exclusive=True, default=True), number(-3), **FAILS),
    *(case(f"switch_{x}", switch, number(x)) for x in (-1, 0, 1, 2)),
]
