"""Seeded random graphs with branches, loops, calls, variables and control edges."""

import random
from functools import partial

import numpy as np

import dfgraph as tf
from dfgraph.core.building import apply, apply_op
from dfgraph.core.function_builder import trace

SHAPE = (2, 4)
FLAGS = ("p", "q")


class Builder:
    """Every tensor in a pool is a float32 of `SHAPE`, so that any fits anywhere."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.values = np.random.default_rng(seed)
        self.flags = [tf.placeholder(tf.bool, (), name=name) for name in FLAGS]
        self.variables = [
            tf.Variable(self.array(SHAPE), use_resource=use_resource)
            for use_resource in (False, True)
        ]
        self.reference, self.handle = self.variables[0], self.variables[1].handle

    def array(self, shape):
        return self.values.uniform(-1, 1, shape).astype(np.float32)

    def grow(self, pool, steps, depth):
        """Add tensors to a copy of the pool, and return that."""
        pool = list(pool)
        plain = [self.constant, self.arithmetic, self.arithmetic, self.identity, self.twins]
        plain += [self.layer, self.waiting, self.pieces, self.measured, self.read]
        nesting = [self.cond, self.cond, self.loop, self.call, self.functional_if]
        nesting += [self.functional_while]
        for _ in range(steps):
            make = self.random.choice(plain + (nesting if depth else []))
            pool.append(make(pool, depth - 1))
        return pool

    def pick(self, pool):
        return self.random.choice(pool[-3:] if self.random.random() < 0.7 else pool)

    def block(self, pool, depth):
        return self.grow(pool, self.random.randint(0, 3), depth)[-1]

    def constant(self, pool, depth):
        return tf.constant(self.random.choice([0.5, 0.25]), shape=SHAPE)

    def arithmetic(self, pool, depth):
        combine = self.random.choice([tf.add, tf.subtract, tf.multiply, tf.maximum])
        return tf.sin(combine(self.pick(pool), self.pick(pool)))

    def identity(self, pool, depth):
        return self.random.choice([tf.identity, tf.stop_gradient])(self.pick(pool))

    def twins(self, pool, depth):
        x = self.pick(pool)
        return tf.cos(x) * tf.cos(x)

    def layer(self, pool, depth):
        x = tf.matmul(self.pick(pool), self.array((4, 4)), transpose_b=self.random.random() < 0.5)
        for _ in range(self.random.randint(1, 3)):
            combine = self.random.choice([tf.add, tf.subtract, tf.multiply, tf.multiply])
            operand = self.array(self.random.choice([(), (4,), (1, 4), (2, 1)]))
            x = combine(*self.random.choice([(x, operand), (x, operand), (operand, x)]))
        return tf.tanh(x)

    def waiting(self, pool, depth):
        awaited = [tf.identity(self.pick(pool)) for _ in range(self.random.choice([1, 1, 6]))]
        with tf.control_dependencies(self.random.choice([awaited, [tf.group(awaited)]])):
            return self.random.choice([self.constant, self.identity, self.layer])(pool, depth)

    def pieces(self, pool, depth):
        return tf.stack(tf.unstack(tf.reshape(self.pick(pool), SHAPE))[::-1])

    def measured(self, pool, depth):
        return self.pick(pool) / tf.cast(tf.shape(self.pick(pool))[0], tf.float32)

    def read(self, pool, depth):
        if self.reference is not None and self.random.random() < 0.5:
            return tf.gather(self.reference, [1, 0]) + tf.identity(self.reference.as_tensor(True))
        rows = apply("ResourceGather", self.handle, [1, 0], dtype=tf.float32)
        return rows + apply("ReadVariableOp", self.handle, dtype=tf.float32)

    def predicate(self, pool):
        choice = self.random.randrange(4)
        if choice == 0:
            return tf.reduce_sum(self.pick(pool)) > 0
        return tf.constant(self.random.random() < 0.5) if choice == 1 else self.flags[choice - 2]

    def cond(self, pool, depth):
        branch = partial(self.block, pool, depth)
        return tf.cond(self.predicate(pool), branch, branch)

    def loop(self, pool, depth):
        turns = self.random.randint(0, 2)
        return tf.while_loop(
            lambda i, _: i < turns,
            lambda i, x: (i + 1, tf.reshape(self.block([*pool, x], depth), SHAPE)),
            [0, tf.reshape(self.pick(pool), SHAPE)],
        )[1]

    def traced(self, fn, *arguments):
        """Return `fn` as a library function that also takes the flags and the resource."""
        outer = self.flags, self.reference, self.handle
        extra = [*self.flags, self.handle]

        def body(*inner):
            *own, p, q, handle = inner
            handle.contents = ((tf.float32, SHAPE),)
            self.flags, self.reference, self.handle = [p, q], None, handle
            return fn(own, [p, q, handle])

        inputs = [*arguments, *extra]
        function = trace(body, [(each.dtype, each.dims) for each in inputs], "f").function
        self.flags, self.reference, self.handle = outer
        return function, inputs

    def call(self, pool, depth):
        function, inputs = self.traced(
            lambda own, _: [self.block(own, depth), self.block(own, 0)], self.pick(pool)
        )
        call = apply_op("StatefulPartitionedCall", inputs, f=function, Tout=[tf.float32] * 2)
        return tf.reshape(self.random.choice(call.outputs), SHAPE)

    def functional_if(self, pool, depth):
        x, predicate = self.pick(pool), self.predicate(pool)
        then, inputs = self.traced(lambda own, _: self.block(own, depth), x)
        other, _ = self.traced(lambda own, _: self.block(own, depth), x)
        attrs = {"then_branch": then, "else_branch": other, "Tout": [tf.float32]}
        return tf.reshape(apply_op("If", predicate, inputs, **attrs).outputs[0], SHAPE)

    def functional_while(self, pool, depth):
        start = tf.constant(0), self.pick(pool)
        cond, inputs = self.traced(lambda own, _: own[0] < 2, *start)
        body, _ = self.traced(
            lambda own, rest: [own[0] + 1, self.block(own[1:], depth), *rest], *start
        )
        return tf.reshape(apply_op("While", inputs, cond=cond, body=body).outputs[1], SHAPE)


def build(seed):
    """Return a graph with the inputs x, p and q, the outputs y and z, and its initializer."""
    with tf.Graph().as_default() as graph:
        builder = Builder(seed)
        start = [tf.placeholder(tf.float32, SHAPE, name="x"), builder.constant((), 0)]
        pool = builder.grow(start, 10, depth=2)
        tf.add_n(pool[-4:], name="y")
        tf.identity(builder.pick(pool), name="z")
        tf.variables_initializer(builder.variables, name="init")
    return graph
