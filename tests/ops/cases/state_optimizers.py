"""`tf.train`'s optimizers, schedules and averages, and clipping."""

import numpy as np

from tests.ops.harness import Steps, case, floats

OPTIMIZERS = {
    "descent": lambda train: train.GradientDescentOptimizer(0.1),
    "proximal": lambda train: train.ProximalGradientDescentOptimizer(0.1, 0.5, 0.2),
    "nesterov": lambda train: train.MomentumOptimizer(0.05, 0.9, use_nesterov=True),
    "adam": lambda train: train.AdamOptimizer(0.1),
    "rmsprop": lambda train: train.RMSPropOptimizer(0.1, momentum=0.5),
    "centered": lambda train: train.RMSPropOptimizer(0.1, centered=True),
    "adagrad": lambda train: train.AdagradOptimizer(0.5),
    "proximal_adagrad": lambda train: train.ProximalAdagradOptimizer(0.5, 0.2, 0.3, 0.1),
    "dual_averaging": lambda train: train.AdagradDAOptimizer(0.5, train.get_global_step(), 1, 0.1),
    "adadelta": lambda train: train.AdadeltaOptimizer(1.0, epsilon=1e-3),
    "ftrl": lambda train: train.FtrlOptimizer(0.5, -0.5, 0.1, 0.2, 0.3),
    "shrinkage": lambda train: train.FtrlOptimizer(0.5, l2_shrinkage_regularization_strength=0.2),
}
SCHEDULES = {
    "exponential_decay": (4, 0.5, True),
    "natural_exp_decay": (3, 0.5),
    "inverse_time_decay": (2, 0.5, True),
    "polynomial_decay": (4, 0.01, 2.0, True),
    "cosine_decay": (6, 0.1),
    "cosine_decay_restarts": (2, 2.0, 0.5, 0.1),
    "linear_cosine_decay": (8, 1.5, 0.1),
    "noisy_linear_cosine_decay": (8, 0.0),
}
TIMES = (0, 1, 3, 4, 5, 9, 20)


def by_name(tf):
    variables = tf.global_variables()
    return [tf.constant([v.name for v in variables]), *(v.value() for v in variables)]


def trained(make, resource):
    def build(tf, start):
        dense, table = (tf.Variable(start, use_resource=resource) for _ in range(2))
        rows = tf.gather(table, [2, 0, 2])
        loss = tf.reduce_sum(tf.square(rows - 1) + tf.square(dense) * rows)
        count = tf.train.create_global_step()
        step = make(tf.train).minimize(loss, count)
        return Steps([tf.global_variables_initializer(), step, step, step, by_name(tf)])

    return build


def schedule(name, *arguments):
    return lambda tf: [getattr(tf.train, name)(0.1, time, *arguments) for time in TIMES]


def piecewise(tf):
    times = [tf.constant(time, tf.int64) for time in TIMES]
    return [tf.train.piecewise_constant(time, [1, 5], [1.0, 0.5, 0.1]) for time in times]


def averaged(zero_debias):
    def build(tf, x):
        v = tf.Variable(x, name="v")
        ema = tf.train.ExponentialMovingAverage(0.9, 20, zero_debias)
        update = ema.apply([v, tf.square(x, name="square")])
        change = tf.assign(v, -x)
        return Steps([tf.global_variables_initializer(), update, change, update, by_name(tf)])

    return build


def clipped(tf, x, y):
    slices = tf.IndexedSlices(x, tf.constant([1, 0]), tf.constant([4, 3]))
    return [
        tf.clip_by_norm(x, 2.0, axes=[1]),
        tf.clip_by_norm(y, 100.0),
        tf.clip_by_norm(y * 0, 1.0),
        tf.clip_by_average_norm(x, 0.1),
        tf.clip_by_global_norm([slices, None, y], 1.0),
        tf.clip_by_global_norm([y], 1.0, use_norm=tf.constant(4.0))[0],
    ]


CASES = [
    *(
        case(f"{name}_{kind}", trained(make, kind == "resource"), floats(3, 2), grad=False)
        for name, make in OPTIMIZERS.items()
        for kind in ("ref", "resource")
    ),
    case("double", trained(OPTIMIZERS["adam"], False), floats(3, 2, dtype=np.float64), grad=False),
    *(case(name, schedule(name, *arguments)) for name, arguments in SCHEDULES.items()),
    case("even_restarts", schedule("cosine_decay_restarts", 4, 1.0)),
    case("polynomial_once", schedule("polynomial_decay", 4)),
    case("piecewise", piecewise),
    case("average", averaged(False), floats(2), grad=False),
    case("debiased_average", averaged(True), floats(2), grad=False),
    case("clipping", clipped, floats(2, 3), floats(4), grad=False),
]
