"""Runs the one-line programs of the text files here, each of which is followed by its answer.

`python -m tests.api.answers.harness [NAME...]` writes the answers of TensorFlow 1.15 in those
files, or in all, so this module keeps to Python 3.7.
"""

import ast
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parent
FILES = sorted(FOLDER.glob("*.txt"))
MARK = "    => "


def is_program(line):
    return bool(line) and not line.startswith(("#", MARK))


def recorded():
    """Return the answer to each program."""
    lines = [line for path in FILES for line in path.read_text().splitlines()]
    return {x: lines[at + 1][len(MARK) :] for at, x in enumerate(lines) if is_program(x)}


def plain(value):
    """Return a value in built-in types, with floats rounded and messages as dicts."""
    if hasattr(value, "ListFields"):
        return {field.name: plain(each) for field, each in value.ListFields()}
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, float):
        return float(f"{value:.4g}")
    if value is None or isinstance(value, (int, str, bytes)):
        return value
    if isinstance(value, type):
        return value.__name__
    if hasattr(value, "keys"):
        return {key: plain(value[key]) for key in sorted(value)}
    if hasattr(value, "graph") or hasattr(value, "base_dtype"):
        return value.name
    if hasattr(value, "ndims"):
        return None if value.ndims is None else value.as_list()
    return value.value if hasattr(value, "merge_with") else [plain(each) for each in value]


def words(tf, session):
    """Return the names that a program may use."""

    def run(fetches):
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        session.run(tf.tables_initializer())
        return session.run(fetches)

    def within(context, function):
        with context as entered:
            return function(entered)

    def outcomes(function, *rows):
        """Call a function with each row, and give its result or the type of its error."""
        found = []
        for row in rows:
            try:
                found.append(function(*row))
            except Exception as error:
                found.append(type(error))
        return found

    def ask(subject, methods, *args):
        """Run each of some methods, named in one string, on the same arguments."""
        return run([getattr(subject, name)(*args) for name in methods.split()])

    def drain(dataset):
        """Return all the elements of a dataset."""
        iterator, found = tf.data.make_initializable_iterator(dataset), []
        element = iterator.get_next()
        run(iterator.initializer)
        with suppress(tf.errors.OutOfRangeError):
            while True:
                found.append(session.run(element))
        return found

    short = {"S": tf.TensorShape, "D": tf.Dimension, "c": tf.constant, "V": tf.Variable}
    short.update(ask=ask, drain=drain)
    return dict(short, tf=tf, np=np, session=session, run=run, within=within, outcomes=outcomes)


def answer(tf, program):
    """Return the value of a program's last expression as text. It may write in the folder."""
    tree = ast.parse(program)
    last = ast.Expression(tree.body.pop().value)
    with tf.Graph().as_default(), tf.Session() as session:
        names = words(tf, session)
        exec(compile(tree, program, "exec"), names)
        return repr(plain(eval(compile(last, program, "eval"), names)))


def record(tf, path):
    lines = []
    for line in path.read_text().splitlines():
        if is_program(line):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                lines += [line, MARK + answer(tf, line)]
                os.chdir(FOLDER)
        elif not line.startswith(MARK):
            lines.append(line)
    path.write_text("\n".join(lines) + "\n")


def main():
    import tensorflow as tf

    tf.logging.set_verbosity(tf.logging.ERROR)
    for path in [FOLDER / f"{name}.txt" for name in sys.argv[1:]] or FILES:
        record(tf, path)


if __name__ == "__main__":
    main()
