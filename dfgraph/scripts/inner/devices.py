"""`nccl_ops` and `framework.device`. The collectives are plain ops on each tensor's device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

import dfgraph as tf
from dfgraph.core.devices import DeviceSpec
from dfgraph.core.tensor import Tensor

DeviceSpecV1 = DeviceSpec


def canonical_name(device: str | DeviceSpec | None) -> str:
    spec = device if isinstance(device, DeviceSpec) else DeviceSpec.from_string(device or "")
    return spec.to_string()


def _all_reduce(combine: Callable[..., Tensor], tensors: Sequence[Tensor]) -> list[Tensor]:
    result, copies = reduce(combine, tensors), []
    for each in tensors:
        with tf.device(each.device):
            copies.append(tf.identity(result))
    return copies


all_sum, all_prod = partial(_all_reduce, tf.add), partial(_all_reduce, tf.multiply)
all_min, all_max = partial(_all_reduce, tf.minimum), partial(_all_reduce, tf.maximum)
reduce_sum, broadcast = tf.add_n, tf.identity
