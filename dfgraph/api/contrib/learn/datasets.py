"""`tf.contrib.learn.datasets`: MNIST, from files that are there already."""

from typing import Any

from dfgraph.api.examples.tutorials.mnist import input_data as mnist

__all__ = ["load_dataset", "mnist"]


def load_dataset(name: str) -> Any:
    """Read MNIST from the folder `MNIST-data`."""
    if name != "mnist":
        raise ValueError(f"The only data set is 'mnist', got {name!r}.")
    return mnist.read_data_sets("MNIST-data")
