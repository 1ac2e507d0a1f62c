"""The names that public functions give their results and variables, for each line of calls.txt.

`python -m tests.api.names.harness` records those of TensorFlow 1.15, so this file keeps to
Python 3.7.
"""

import ast
import gzip
import inspect
import json
from functools import partial
from pathlib import Path

RECORDING = Path(__file__).parent / "recorded.json.gz"
PLACEHOLDERS = {
    "b": "bool",
    "c": "complex64",
    "d": "float64",
    "f": "float32",
    "i": "int32",
    "l": "int64",
    "s": "string",
    "u": "uint8",
}


def calls():
    lines = (Path(__file__).parent / "calls.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def evaluate(tf, call):
    """Return the function of a call, and its arguments, among which `f(2, 3)` is a placeholder."""

    def placeholder(dtype, *shape):
        return tf.placeholder(dtype, None if shape == (...,) else shape)

    def sparse(make, rank):
        return tf.SparseTensor(placeholder("int64", None, rank), make(None), [4] * rank)

    words = {letter: partial(placeholder, dtype) for letter, dtype in PLACEHOLDERS.items()}
    words.update(tf=tf, sparse=sparse, variable=lambda *shape: tf.Variable(tf.zeros(shape)))
    tree = ast.parse(f"tf.{call}", mode="eval")
    function = eval(compile(ast.Expression(tree.body.func), call, "eval"), words)
    tree.body.func = ast.copy_location(ast.Name("collect", ast.Load()), tree.body)
    words.update(collect=lambda *args, **keywords: (args, keywords))
    with tf.name_scope("given"):
        return (function, *eval(compile(tree, call, "eval"), words))


def names_in(result):
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result)]
    elif hasattr(result, "dense_shape"):
        result = [result.indices, result.values, result.dense_shape]
    if isinstance(result, (list, tuple)):
        return [name for item in result for name in names_in(item)]
    return [result.name] if hasattr(result, "graph") else []


def names(tf, call, keywords):
    """Make a call twice. Return the names of both results, and then of the variables."""
    with tf.Graph().as_default(), tf.variable_scope("", reuse=tf.AUTO_REUSE):
        found = []
        for _ in range(2):
            function, args, given = evaluate(tf, call)
            found.append(names_in(function(*args, **given, **keywords)))
        return [*found, sorted(names_in(tf.global_variables() + tf.local_variables()))]


def answers(tf, call):
    """Return the keywords and `names` of a call as it is, and of the call given a name."""
    with tf.Graph().as_default():
        parameters = inspect.signature(evaluate(tf, call)[0]).parameters
    optional = [key for key, each in parameters.items() if each.default is not each.empty]
    forms = [{}] + [{key: "mine"} for key in ("name", "scope") if key in optional]
    return [[keywords, names(tf, call, keywords)] for keywords in forms]


def main():
    import tensorflow as tf

    tf.logging.set_verbosity(tf.logging.ERROR)
    data = json.dumps({call: answers(tf, call) for call in calls()}).encode()
    with gzip.GzipFile(RECORDING, "wb", mtime=0) as file:
        file.write(data)


if __name__ == "__main__":
    main()
