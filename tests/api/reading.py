"""Taking all that a pipeline gives."""

from contextlib import suppress

import numpy as np

import dfgraph as tf
from dfgraph.core import nest


def drain(session, element, feeds=None):
    """Return the value of `element`, as plain lists, in each run until the input ends."""
    found = []
    with suppress(tf.errors.OutOfRangeError):
        while True:
            value = session.run(element, feeds)
            found.append(nest.map_structure(lambda x: np.array(x, object).tolist(), value))
    return found


def elements_of(dataset):
    with tf.Session() as session:
        return drain(session, dataset.make_one_shot_iterator().get_next())


def from_runners(element):
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        coord = tf.train.Coordinator()
        tf.train.start_queue_runners(coord=coord)
        found = drain(session, element)
        coord.request_stop()
        coord.join()
    return found
