"""`tf.config.threading`: two fields of the default `ConfigProto`. Zero leaves the choice open."""

from dfgraph.runtime.session import default_config

__all__ = [
    "get_inter_op_parallelism_threads",
    "get_intra_op_parallelism_threads",
    "set_inter_op_parallelism_threads",
    "set_intra_op_parallelism_threads",
]


def get_inter_op_parallelism_threads() -> int:
    return int(default_config.inter_op_parallelism_threads)


def get_intra_op_parallelism_threads() -> int:
    return int(default_config.intra_op_parallelism_threads)


def set_inter_op_parallelism_threads(num_threads: int) -> None:
    default_config.inter_op_parallelism_threads = num_threads


def set_intra_op_parallelism_threads(num_threads: int) -> None:
    default_config.intra_op_parallelism_threads = num_threads
