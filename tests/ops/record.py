"""Record TensorFlow's answers: `python -m tests.ops.record [FAMILY...]`, where it is installed."""

import gzip
import json
import os
import sys

from tests.ops import harness


def answer(tf, case):
    try:
        values = harness.run(tf, *harness.build(tf, case))
    except Exception as error:
        if case.raises != type(error).__name__:
            raise RuntimeError(f"case {case.name} failed in TensorFlow") from error
        return case.raises
    if case.raises:
        raise RuntimeError(f"case {case.name} did not raise {case.raises} in TensorFlow")
    return [harness.encode(value) for value in values]


def main(families):
    os.environ |= {"TF_ENABLE_ONEDNN_OPTS": "0", "TF_CPP_MIN_LOG_LEVEL": "3"}
    import tensorflow.compat.v1 as tf

    tf.logging.set_verbosity(tf.logging.ERROR)
    tf.disable_v2_behavior()
    for family in families or harness.families():
        answers = {case.name: answer(tf, case) for case in harness.cases_of(family)}
        data = gzip.compress(json.dumps(answers).encode(), mtime=0)
        harness.recording_path(family).write_bytes(data)
        print(f"{family}: {len(answers)} cases")


if __name__ == "__main__":
    main(sys.argv[1:])
