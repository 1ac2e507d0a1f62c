import subprocess
import sys

import dfgraph as tf

LOADING = """
import sys
import dfgraph as tf
with tf.Session() as session:
    tf.saved_model.loader.load(session, ["serve"], sys.argv[1], import_scope="copy")
    tf.train.start_queue_runners(session)
    print(session.run("copy/word:0"))
"""


def test_runners_come_back_in_a_process_that_has_not_used_tf_train(tmp_path):
    word = tf.train.string_input_producer(["hello"]).dequeue("word")
    ends = {"word": word}
    tf.saved_model.simple_save(tf.Session(), tmp_path / "model", ends, ends)
    command = [sys.executable, "-c", LOADING, tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "b'hello'\n", done.stderr
