import random

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.ops.lists.variants import TensorList

X = np.float32([[1, 2], [3, 4], [5, 6]])
GENERATIONS = [
    "TensorArray TensorArrayScatter TensorArrayWrite TensorArraySplit TensorArrayGrad"
    " TensorArrayRead TensorArrayGather TensorArraySize TensorArrayConcat TensorArrayClose",
    "TensorArrayV2 TensorArrayScatterV2 TensorArrayWriteV2 TensorArraySplitV2 TensorArrayGradV2"
    " TensorArrayReadV2 TensorArrayGatherV2 TensorArraySizeV2 TensorArrayConcatV2"
    " TensorArrayCloseV2",
]


@pytest.mark.parametrize("op_types", GENERATIONS, ids=["first", "second"])
def test_older_tensor_arrays(op_types):
    new, scatter, write, split, grad, read, gather, size, concat, close = (
        getattr(tf.raw_ops, op_type) for op_type in op_types.split()
    )
    x = tf.constant(X)
    a, b = ({"handle": new(size=4, dtype=x.dtype, clear_after_read=False)} for _ in range(2))
    flow = scatter(**a, indices=[0, 1, 2], value=x, flow_in=0.0)
    a["flow_in"] = write(**a, index=3, value=x[0], flow_in=flow)
    b["flow_in"] = split(**b, value=x, lengths=[1, 0, 1, 1], flow_in=0.0)
    gathered = gather(**a, indices=[1, 3], dtype=x.dtype)
    gradient = a | {"handle": grad(**a, source="mine")}
    fetches = [gathered, read(**gradient, index=3, dtype=x.dtype), size(**a)]
    fetches += [*concat(**b, dtype=x.dtype), *tf.gradients(gathered, x)]
    expected = [X[[1, 0]], [0, 0], 4, X, [1, 0, 1, 1], [[1, 1], [1, 1], [0, 0]]]
    np.testing.assert_equal(tf.Session().run(fetches), expected)
    with tf.control_dependencies([close(handle=a["handle"])]):
        late = size(**a)
    with pytest.raises(tf.errors.InvalidArgumentError, match="closed"):
        tf.Session().run(late)


def test_the_oldest_arrays_pack_and_unpack():
    x = tf.constant(X)
    handle = tf.raw_ops.TensorArray(size=3, dtype=x.dtype)
    flow = tf.raw_ops.TensorArrayUnpack(handle=handle, value=x, flow_in=0.0)
    y = tf.raw_ops.TensorArrayPack(handle=handle, flow_in=flow, dtype=x.dtype)
    np.testing.assert_equal(tf.Session().run([y, *tf.gradients(y * y, x)]), [X, 2 * X])


def test_every_version_of_a_list_keeps_its_elements():
    choose = random.Random(0)
    versions = [(TensorList.of(tf.int32, (), range(5)), list(range(5)))]
    for item in range(2000):
        version, model = versions[-1] if choose.random() < 0.95 else choose.choice(versions)
        index = choose.randrange(len(model) + 1)
        if model and choose.random() < 0.2:
            versions.append((version.changed(len(model) - 1, None, len(model) - 1), model[:-1]))
        else:
            model = [*model[:index], item, *model[index + 1 :]]
            versions.append((version.changed(index, item, len(model)), model))
        version, model = choose.choice(versions[-20:])
        assert [version.get(index) for index in range(version.length)] == model
    assert all(version.items() == model for version, model in versions)


def test_a_loop_of_pushes_copies_no_list():
    first = latest = TensorList.of(tf.int32, (), [])
    for index in range(1000):
        older, latest = latest, latest.changed(index, index, index + 1)
        assert older.get(index) is None
    assert latest._items is first._items
    assert first.items() == []
