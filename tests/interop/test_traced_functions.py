import dfgraph as tf
from dfgraph.core.function_builder import trace


def test_tensorflow_runs_traced_functions_and_scans(tensorflow, tmp_path):
    x = tf.placeholder(tf.float32, [3], name="x")

    def body(y):
        tf.assert_positive(y)
        return tf.nn.top_k(y * x, 2).values

    traced = trace(body, [(tf.float32, (3,))], "<lambda>")
    call = {"args": [x + 1, *traced.captured], "Tout": [tf.float32], "f": traced.function}
    tf.raw_ops.StatefulPartitionedCall(**call, name="called")
    tf.identity(tf.gradients(tf.scan(lambda a, b: a * b, x), x)[0], "slope")
    (tmp_path / "graph.pb").write_bytes(x.graph.as_graph_def().SerializeToString())
    printed = tensorflow("""
tf.import_graph_def(tf.GraphDef.FromString(open("graph.pb", "rb").read()), name="")
print(*tf.Session().run(["called:0", "slope:0"], {"x:0": [1, 2, 3]}))
""")
    assert printed == "[12.  6.] [9. 4. 2.]\n"
