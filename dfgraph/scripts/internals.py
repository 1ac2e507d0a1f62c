"""The inner modules of TensorFlow that programs import, and where dfgraph keeps their names."""

from __future__ import annotations

_TOP = ("dfgraph",)
_INNER = ("dfgraph.scripts.private_names", "dfgraph")
_NN = ("dfgraph.api.nn",)
_TRAIN = ("dfgraph.api.train",)
_MESSAGES = ("dfgraph_proto", "dfgraph.api.train")
_MNIST = ("dfgraph.api.examples.tutorials.mnist.input_data",)

# By package under `tensorflow`: names of its modules, and the modules that are searched for them.
_PACKAGES: dict[str, dict[str, tuple[str, ...]]] = {
    "compat": {"v1": _TOP},
    "contrib.framework.python.ops": {"arg_scope variables": ("dfgraph.api.contrib.framework",)},
    "contrib.layers.python.layers": {
        "initializers layers optimizers regularizers utils": ("dfgraph.api.contrib.layers",)
    },
    "contrib.learn.python.learn.datasets": {"mnist": _MNIST},
    "contrib.legacy_seq2seq.python.ops": {"seq2seq": ("dfgraph.api.contrib.legacy_seq2seq",)},
    "contrib.rnn.python.ops": {"core_rnn core_rnn_cell rnn rnn_cell": ("dfgraph.api.contrib.rnn",)},
    "contrib.training.python.training": {"hparam": ("dfgraph.api.contrib.training",)},
    "core.example": {"example_pb2 feature_pb2": _MESSAGES},
    "core.framework": {
        "attr_value_pb2 function_pb2 graph_pb2 node_def_pb2 op_def_pb2 summary_pb2": _MESSAGES,
        "tensor_pb2 tensor_shape_pb2 variable_pb2 versions_pb2": _MESSAGES,
        "types_pb2": ("dfgraph_proto.types",),
    },
    "core.protobuf": {
        "config_pb2 meta_graph_pb2 rewriter_config_pb2 saved_model_pb2 saver_pb2": _MESSAGES
    },
    "core.util": {"event_pb2": _MESSAGES},
    "python": {"pywrap_tensorflow": _TRAIN},
    "python.client": {
        "device_lib": ("dfgraph.api.test.devices",),
        "session": _TOP,
        "timeline": ("dfgraph.api.train.timeline",),
    },
    "python.framework": {
        "constant_op importer ops random_seed sparse_tensor tensor_spec": _TOP,
        "smart_cond tensor_shape tensor_util": _INNER,
        "dtypes": ("dfgraph.api.dtypes", "dfgraph"),
        "errors errors_impl": ("dfgraph.errors",),
        "graph_io meta_graph": _TRAIN,
        "graph_util graph_util_impl": ("dfgraph.api.graph_util",),
        "test_util": ("dfgraph.api.test",),
    },
    "python.layers": {
        "base convolutional core layers normalization pooling": ("dfgraph.api.layers",),
        "utils": _INNER,
    },
    "python.lib.io": {"python_io tf_record": ("dfgraph.api.python_io",)},
    "python.ops": {
        "array_ops check_ops clip_ops data_flow_ops functional_ops": _TOP,
        "gen_array_ops gradients gradients_impl io_ops logging_ops parsing_ops random_ops": _TOP,
        "script_ops sparse_ops standard_ops state_ops string_ops tensor_array_ops": _TOP,
        "variable_scope variables": _TOP,
        "control_flow_ops": _INNER,
        "ctc_ops embedding_ops gen_nn_ops nn nn_impl nn_ops rnn": _NN,
        "gen_math_ops math_ops": ("dfgraph", "dfgraph.api.math"),
        "image_ops": ("dfgraph.api.image",),
        "init_ops": ("dfgraph.variables.initializers", "dfgraph"),
        "linalg_ops": ("dfgraph", "dfgraph.api.linalg"),
        "lookup_ops": ("dfgraph.api.lookup", "dfgraph"),
        "losses": ("dfgraph.api.losses",),
        "metrics": ("dfgraph.api.metrics",),
        "rnn_cell rnn_cell_impl": ("dfgraph.api.rnn",),
        "seq2seq": ("dfgraph.api.contrib.legacy_seq2seq",),
    },
    "python.platform": {
        "app": ("dfgraph.api.app",),
        "flags": ("dfgraph.api.flags",),
        "gfile": ("dfgraph.api.gfile",),
        "resource_loader": ("dfgraph.api.resource_loader",),
        "googletest test": ("dfgraph.api.test",),
        "logging tf_logging": ("dfgraph.api.logging",),
    },
    "python.saved_model": {
        name: (f"dfgraph.api.saved_model.{name}",)
        for name in (
            "builder",
            "constants",
            "loader",
            "main_op",
            "signature_constants",
            "signature_def_utils",
            "tag_constants",
            "utils",
        )
    },
    "python.summary": {"summary": ("dfgraph.api.summary",), "summary_iterator": _TRAIN},
    "python.training": {
        "adam basic_session_run_hooks checkpoint_management checkpoint_utils coordinator": _TRAIN,
        "gradient_descent input learning_rate_decay momentum monitored_session optimizer": _TRAIN,
        "queue_runner rmsprop saver session_run_hook supervisor training training_util": _TRAIN,
        "moving_averages": ("dfgraph.api.train.averages",),
        "slot_creator": ("dfgraph.api.train.slots",),
    },
    "python.util": {"compat": ("dfgraph.api.compat",), "nest": ("dfgraph.api.nest",)},
}

INTERNALS = {
    f"tensorflow.{package}.{name}": sources
    for package, modules in _PACKAGES.items()
    for names, sources in modules.items()
    for name in names.split()
} | {"tensorflow.version": ("dfgraph.api.version",)}
