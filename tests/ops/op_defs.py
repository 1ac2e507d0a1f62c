"""The inputs, outputs and attributes of TensorFlow's op types.

`python -m tests.ops.op_defs` records those of the installed release: 2.22, or 1.15 on Python 3.7.
"""

import gzip
import json
from pathlib import Path


def recording_path(major):
    return Path(__file__).parent / "recorded" / f"op_defs_v{major}.json.gz"


def recorded(major):
    """Return the `facts` of each op type of TensorFlow 1 or 2."""
    return json.loads(gzip.decompress(recording_path(major).read_bytes()))


def argument_facts(arg):
    types = arg.type or arg.type_attr or f"{arg.type_list_attr}..."
    return [arg.name, types, arg.number_attr, arg.is_ref]


def facts(op_def):
    """Return the arguments, and each attribute's kind and default (an AttrValue in hex, or "")."""
    return {
        "inputs": [argument_facts(arg) for arg in op_def.input_arg],
        "outputs": [argument_facts(arg) for arg in op_def.output_arg],
        "attributes": {
            attr.name: [attr.type, attr.default_value.SerializeToString().hex()]
            for attr in op_def.attr
        },
    }


def main():
    import tensorflow as tf
    from tensorflow.core.framework.op_def_pb2 import OpList

    major = int(tf.__version__[0])
    if major == 1:
        from tensorflow.python import pywrap_tensorflow as c_api

        dir(tf.contrib)  # Loads the libraries of its ops.
    else:
        from tensorflow.python.client import pywrap_tf_session as c_api
    op_defs = OpList.FromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).op
    data = json.dumps({each.name: facts(each) for each in op_defs}, sort_keys=True).encode()
    with gzip.GzipFile(recording_path(major), "wb", mtime=0) as file:
        file.write(data)


if __name__ == "__main__":
    main()
