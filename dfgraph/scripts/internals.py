"""The inner modules of TensorFlow that programs import, and where dfgraph keeps their names."""

from __future__ import annotations

# By package under `tensorflow`: names of its modules, and the modules of dfgraph that are searched
# for their names. `tf` is the top level, and `+x` is `dfgraph.scripts.inner.x`. A module without
# any can be imported, as programs do at their top, but refuses every name.
_TABLE: dict[str, dict[str, str]] = {
    "compat": {"v1": "tf"},
    "compiler.tf2xla.python": {"xla": ""},
    "contrib.crf.python.ops": {"crf": "contrib.crf"},
    "contrib.cudnn_rnn.python.layers": {"cudnn_rnn": "contrib.cudnn_rnn"},
    "contrib.cudnn_rnn.python.ops": {"cudnn_rnn_ops": "contrib.cudnn_rnn"},
    "contrib.distributions.python.ops": {"bernoulli categorical normal": "distributions"},
    "contrib.eager.python": {"tfe": ""},
    "contrib.factorization.python.ops": {"clustering_ops": ""},
    "contrib.framework.python": {"ops": "contrib.framework"},
    "contrib.framework.python.ops": {
        "arg_scope variables": "contrib.framework",
        "audio_ops": "audio",
    },
    "contrib.image.python.ops": {"image_ops": "contrib.image"},
    "contrib.layers.python": {"layers": "contrib.layers"},
    "contrib.layers.python.layers": {
        "initializers layers normalization optimizers regularizers": "contrib.layers",
        "utils": "contrib.layers.utils +flow",
    },
    "contrib.learn.python.learn": {
        "monitored_session": "train",
        "preprocessing": "contrib.learn.preprocessing",
    },
    "contrib.learn.python.learn.preprocessing": {"text": "contrib.learn.preprocessing"},
    "contrib.learn.python.learn.datasets": {"mnist": "examples.tutorials.mnist.input_data"},
    "contrib.legacy_seq2seq.python.ops": {"seq2seq": "contrib.legacy_seq2seq"},
    "contrib.metrics.python.ops": {"metric_ops": "contrib.metrics", "set_ops": "sets"},
    "contrib": {"nccl": "+devices", "stateless": "random"},
    "contrib.rnn.python.ops": {
        "core_rnn core_rnn_cell core_rnn_cell_impl rnn rnn_cell": "contrib.rnn +layers"
    },
    "contrib.seq2seq.python.ops": {
        "attention_wrapper": "contrib.seq2seq contrib.seq2seq.attention contrib.seq2seq.wrapper",
        "basic_decoder beam_search_decoder beam_search_ops helper loss": "contrib.seq2seq",
        "decoder": "contrib.seq2seq +layers",
    },
    "contrib.slim.python.slim": {
        **{name: f"contrib.slim.{name}" for name in ("evaluation", "learning", "model_analyzer")},
        "queues": "contrib.slim.data",
    },
    "contrib.slim.python.slim.data": {
        "data_provider dataset dataset_data_provider": "contrib.slim.data",
        "parallel_reader prefetch_queue": "contrib.slim.data",
        "data_decoder tfexample_decoder": "contrib.slim.tfexample_decoder",
    },
    "contrib.slim.python.slim.nets": {
        **{x: f"contrib.slim.nets.{x}" for x in ("resnet_utils", "resnet_v1", "resnet_v2", "vgg")},
        "inception inception_v1 inception_v3": "contrib.slim.nets.inception",
    },
    "contrib.tensor_forest.python": {"tensor_forest": ""},
    "contrib.tensor_forest.python.ops": {"data_ops": ""},
    "contrib.tpu.python.ops": {"tpu_ops": ""},
    "contrib.tpu.python.tpu": {
        "tpu_config tpu_estimator tpu_optimizer": "contrib.tpu",
        "tpu_function": "+modes",
    },
    "contrib.training.python.training": {"evaluation hparam training": "contrib.training"},
    "core.example": {"example_pb2 feature_pb2": "dfgraph_proto train"},
    "core.framework": {
        "attr_value_pb2 function_pb2 graph_pb2 node_def_pb2 op_def_pb2": "dfgraph_proto",
        "summary_pb2 tensor_pb2 tensor_shape_pb2 variable_pb2 versions_pb2": "dfgraph_proto",
        "types_pb2": "dfgraph_proto.types",
    },
    "core.protobuf": {
        "config_pb2 meta_graph_pb2 rewriter_config_pb2 saved_model_pb2": "dfgraph_proto train",
        "cluster_pb2 queue_runner_pb2 saver_pb2 tensorflow_server_pb2": "dfgraph_proto train",
    },
    "core.util": {"event_pb2": "dfgraph_proto"},
    "python": {"debug": "", "pywrap_tensorflow": "train +files", "tf2": "+modes"},
    "python.client": {
        "device_lib": "test.devices",
        "session": "tf +sessions",
        "timeline": "train.timeline",
    },
    "python.data.ops": {"dataset_ops iterator_ops readers": "data"},
    "python.data.util": {"nest": "nest"},
    "python.distribute": {"distribution_strategy_context": "+modes"},
    "python.eager": {"backprop def_function": "", "context": "+modes"},
    "python.estimator": {
        "estimator": "estimator +sessions",
        "exporter model_fn run_config training": "estimator",
        "util": "+decorators",
    },
    "python.estimator.export": {"export export_output": "estimator.export"},
    "python.estimator.inputs": {"numpy_io pandas_io": "estimator.inputs"},
    "python.feature_column": {
        "feature_column feature_column_lib feature_column_v2": "feature_column"
    },
    "python.framework": {
        "importer indexed_slices random_seed sparse_tensor tensor_spec": "tf",
        "common_shapes constant_op tensor_shape tensor_util": "+shapes tf",
        "device device_spec": "+devices",
        "dtypes": "dtypes tf",
        "errors errors_impl": "errors",
        "function": "tf +graphs",
        "ops": "tf +graphs +gradients",
        "op_def_registry": "+graphs",
        "graph_io meta_graph": "train",
        "graph_util graph_util_impl": "graph_util",
        "smart_cond": "+flow",
        "test_util": "test +modes +testing",
    },
    "python.keras": {
        name: f"keras.{name}"
        for name in ("activations", "constraints", "initializers", "regularizers")
    },
    "python.keras.engine": {"input_spec": "layers"},
    "python.layers": {
        "base convolutional core layers normalization pooling": "layers +layers",
        "utils": "+flow",
    },
    "python.lib.io": {"file_io": "+files", "python_io tf_record": "python_io"},
    "python.ops": {
        "array_ops": "tf +shapes",
        "check_ops clip_ops custom_gradient functional_ops": "tf",
        "data_flow_ops": "tf contrib.staging",
        "gradients gradients_impl histogram_ops logging_ops manip_ops map_fn numerics": "tf",
        "parsing_ops partitioned_variables random_ops script_ops sort_ops sparse_ops": "tf",
        "special_math_ops standard_ops state_ops string_ops template tensor_array_ops": "tf",
        "array_grad control_flow_grad data_flow_grad linalg_grad math_grad nn_grad": "+gradients",
        "bitwise_ops": "bitwise",
        "candidate_sampling_ops ctc_ops embedding_ops nn nn_impl": "nn",
        "confusion_matrix weights_broadcast_ops": "+metrics tf",
        "cond_v2 control_flow_ops while_v2": "tf +flow",
        "control_flow_util": "+modes",
        "gen_array_ops gen_control_flow_ops gen_data_flow_ops gen_io_ops": "tf +generated",
        "gen_logging_ops gen_parsing_ops gen_random_ops gen_sparse_ops": "tf +generated",
        "gen_state_ops gen_string_ops io_ops": "tf +generated",
        "gen_audio_ops": "audio",
        "gen_image_ops gen_linalg_ops gen_lookup_ops gen_resource_variable_ops": "+generated",
        "gen_math_ops math_ops": "tf math +generated",
        "gen_nn_ops": "+generated nn",
        "gradient_checker": "test",
        "image_ops image_ops_impl": "image",
        "init_ops": "dfgraph.variables.initializers tf",
        "inplace_ops": "+inplace",
        "linalg_ops": "tf linalg",
        "lookup_ops": "lookup tf",
        "losses": "losses",
        "metrics metrics_impl": "metrics +metrics",
        "nccl_ops": "+devices",
        "nn_ops": "nn +generated",
        "op_selector": "contrib.graph_editor",
        "resource_variable_ops": "+variables +generated",
        "resources variable_scope variables": "+variables tf",
        "rnn": "nn +layers",
        "rnn_cell rnn_cell_impl": "rnn.rnn_cell +layers",
        "seq2seq": "contrib.legacy_seq2seq",
        "sets": "sets",
        "summary_op_util": "",
    },
    "python.ops.distributions": {
        "bernoulli categorical distribution kullback_leibler normal uniform": "distributions"
    },
    "python.ops.losses": {"losses losses_impl util": "losses"},
    "python.platform": {
        **{name: name for name in ("app", "flags", "gfile", "resource_loader")},
        "googletest test": "test",
        "logging tf_logging": "logging",
    },
    "python.saved_model": {
        **{
            f"{name} {name}_impl": f"saved_model.{name}"
            for name in ("builder", "loader", "main_op", "signature_def_utils", "utils")
        },
        **{
            name: f"saved_model.{name}"
            for name in ("constants", "signature_constants", "tag_constants")
        },
        "simple_save": "saved_model",
    },
    "python.summary": {"summary": "summary", "summary_iterator": "train"},
    "python.summary.writer": {"writer writer_cache": "summary"},
    "python.tools": {
        "freeze_graph inspect_checkpoint optimize_for_inference_lib": "+tools",
        "saved_model_utils strip_unused_lib": "+tools",
    },
    "python.tpu": {"tpu_function": "+modes"},
    "python.tpu.ops": {"tpu_ops": ""},
    "python.training": {
        "adadelta adagrad adam ftrl gradient_descent momentum optimizer rmsprop": "train",
        "basic_session_run_hooks checkpoint_management checkpoint_utils coordinator": "train",
        "device_setter input learning_rate_decay queue_runner saver": "train",
        "queue_runner_impl server_lib session_manager session_run_hook supervisor": "train",
        "sync_replicas_optimizer training training_util warm_starting_util": "train",
        "evaluation": "+sessions",
        "monitored_session": "train +sessions",
        "gen_training_ops training_ops": "+generated",
        "moving_averages": "train.averages",
        "slot_creator": "train.slots",
        "summary_io": "train summary",
    },
    "python.util": {
        "all_util deprecation function_utils tf_decorator tf_export": "+decorators",
        "compat": "compat",
        "deprecation_wrapper module_wrapper": "",
        "nest": "nest",
        "tf_contextlib": "contextlib",
        "tf_inspect": "+decorators inspect",
    },
    "tools": {"graph_transforms": "+graph_transforms"},
}
_ELSEWHERE = {
    "tf": "dfgraph",
    "errors": "dfgraph.errors",
    "contextlib": "contextlib",
    "inspect": "inspect",
}


def _address(source: str) -> str:
    if source.startswith("+"):
        return f"dfgraph.scripts.inner.{source[1:]}"
    return (
        source if source.startswith("dfgraph") else _ELSEWHERE.get(source, f"dfgraph.api.{source}")
    )


INTERNALS = {
    f"tensorflow.{package}.{name}": tuple(map(_address, sources.split()))
    for package, modules in _TABLE.items()
    for names, sources in modules.items()
    for name in names.split()
} | {
    "tensorflow.version": ("dfgraph.api.version",),
    # Its first distributions were TensorFlow's, and the package itself needs eager mode.
    "tensorflow_probability.distributions": ("dfgraph.api.contrib.distributions",),
}
PACKAGES = {name.rsplit(".", up)[0] for name in INTERNALS for up in range(1, name.count(".") + 1)}
# Programs also reach a module through one that imports it, as in `rnn.rnn_cell_impl`.
IMPORTED_BY_OTHERS = {
    name.rpartition(".")[2]: name
    for name in INTERNALS
    if name.startswith(
        ("tensorflow.python.framework", "tensorflow.python.ops", "tensorflow.python.util")
    )
}
