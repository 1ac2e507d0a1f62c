import numpy as np

from tests.ops.harness import case, floats, ints, strings

INDICES = np.int64([[0, 1], [1, 0], [2, 2]])


def densified(name, *inputs, validate=True, raises=None):
    return case(name, lambda tf, *x: tf.sparse_to_dense(*x, validate), *inputs, raises=raises)


def refused(name, indices, shape, values=1, default=0, validate=True):
    inputs = indices, shape, values, default
    return densified(name, *inputs, validate=validate, raises="InvalidArgumentError")


def from_tensor(tf, values):
    return tf.sparse_tensor_to_dense(tf.SparseTensor(INDICES, values, [3, 4]))


CASES = [
    densified("matrix", INDICES, [3, 3], floats(3), floats()),
    densified("one_value", INDICES, [3, 3], floats(), floats(seed=1)),
    densified("vector", np.int32([1, 3]), np.int32([5]), ints(2), ints()),
    densified("scalar", 2, [4], True, False),
    densified("no_values", np.zeros((0, 2), np.int64), [2, 0], floats(0), floats()),
    densified("unvalidated", [3, 1, 3], [4], [7, 8, 9], 0, validate=False),
    case("string_scalars", lambda tf: tf.sparse_to_dense([1], [3], "a\0", "\0")),
    case("tensor", from_tensor, floats(3)),
    case("tensor_of_strings", from_tensor, strings("a", "b\0", "")),
    case("value", lambda tf: tf.sparse_tensor_to_dense(tf.SparseTensorValue([[1]], [2], [3]), 5)),
    case("not_sparse", lambda tf, x: tf.sparse_tensor_to_dense(x), ints(2), raises="TypeError"),
    refused("out_of_order", [2, 1], [3]),
    refused("repeated", [1, 1], [3]),
    refused("too_large", [[0, 3]], [3, 3], validate=False),
    refused("negative", [-1], [3], validate=False),
    refused("wrong_rank", INDICES, [9]),
    refused("too_few_values", INDICES, [3, 3], [1]),
    refused("vector_default", INDICES, [3, 3], 1, [0]),
]
