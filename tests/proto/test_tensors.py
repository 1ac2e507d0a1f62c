import numpy as np
import pytest

from dfgraph_proto import TensorProto, types
from dfgraph_proto.files import replacing
from dfgraph_proto.limits import LimitError
from dfgraph_proto.tensors import (
    decode_tensor,
    encode_shape,
    encode_tensor,
    encode_varint,
    numpy_dtype,
    read_varint,
)

NUMERIC = "FLOAT DOUBLE HALF BFLOAT16 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"


def message(data_type, shape, **values):
    return TensorProto(dtype=data_type, tensor_shape=encode_shape(shape), **values)


@pytest.mark.parametrize("name", [*NUMERIC.split(), "COMPLEX64", "COMPLEX128", "BOOL", "QINT8"])
@pytest.mark.parametrize("shape", [(), (1,), (0, 2), (2, 3)])
def test_round_trip(name, shape):
    data_type = types.DataType.Value(f"DT_{name}")
    array = (np.arange(np.prod(shape)) + 3).astype(numpy_dtype(data_type)).reshape(shape)
    decoded = decode_tensor(encode_tensor(array, data_type))
    assert (decoded.dtype, decoded.shape) == (array.dtype, shape)
    assert decoded.tobytes() == array.tobytes()


def test_a_short_list_repeats_its_last_value():
    assert decode_tensor(message(types.DT_INT32, [4], int_val=[1, 2])).tolist() == [1, 2, 2, 2]
    assert decode_tensor(message(types.DT_STRING, [2])).tolist() == [b"", b""]
    repeated = message(types.DT_STRING, [2], string_val=[b"a\0"])
    assert decode_tensor(repeated).tolist() == [b"a\0", b"a\0"]


def test_packed_strings():
    packed = message(types.DT_STRING, [2], tensor_content=b"\x01\x02abc")
    assert decode_tensor(packed).tolist() == [b"a", b"bc"]


def test_content_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="need 8 bytes, got 3"):
        decode_tensor(message(types.DT_FLOAT, [2], tensor_content=b"abc"))


def test_a_huge_tensor_is_refused_before_it_is_allocated():
    with pytest.raises(LimitError, match="tensor_bytes"):
        decode_tensor(message(types.DT_FLOAT, [10**6, 10**6], float_val=[1]))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    with pytest.raises(KeyError), replacing(path) as file:
        file.write(b"new")
        raise KeyError
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("kept", b"old")]


@pytest.mark.parametrize(
    ("value", "encoded"), [(0, "00"), (127, "7f"), (128, "8001"), (16384, "808001")]
)
def test_varints_where_they_gain_a_byte(value, encoded):
    assert encode_varint(value).hex() == encoded
    assert read_varint(bytes.fromhex(encoded), 0) == (value, len(encoded) // 2)
