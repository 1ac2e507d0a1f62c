"""The names of TensorFlow that dfgraph leaves out, and what to use in place of each."""

from __future__ import annotations

from typing import NoReturn

_MODEL_FN = "Write the model as a model_fn, and give it to tf.estimator.Estimator."
_CANNED = [
    f"{model}{task}"
    for model in ("Baseline", "BoostedTrees", "DNN", "DNNLinearCombined", "Linear")
    for task in ("Classifier", "Estimator", "Regressor")
]
_LEARN_NAMES = "Estimator Experiment MetricSpec ModelFnOps SKCompat io learn_runner monitors"
_KERAS = "Install keras==2.2.4, which runs under `dfg exec`, and import it from `keras`."
_KERAS_NAMES = (
    "Input Model Sequential applications backend callbacks datasets engine estimator experimental "
    "layers losses metrics mixed_precision models optimizers preprocessing utils wrappers"
)
_EAGER = "Build a graph, and run it with tf.Session."
_TREES = "Use the forests, boosted trees or k-means of scikit-learn."
_RAGGED = "Use tf.SparseTensor, or pad and use tf.sequence_mask."

# Advice that serves several names below `tf`.
_GROUPS = {
    _EAGER: """autograph wrap_function enable_control_flow_v2
        config.experimental_run_functions_eagerly
        layers.experimental summary.initialize summary.all_v2_summary_ops experimental
        config.experimental_connect_to_cluster config.experimental_connect_to_host
        config.experimental.get_device_policy config.experimental.set_device_policy
        config.experimental.get_synchronous_execution
        config.experimental.set_synchronous_execution""",
    _RAGGED: """RaggedTensorSpec data.experimental.RaggedTensorStructure
        strings.bytes_split strings.unicode_split
        strings.unicode_split_with_offsets strings.unicode_decode_with_offsets""",
    "dfgraph compiles nothing for TPUs or XLA, and optimizes each run by itself.": ("tpu xla"),
    "dfgraph loads no C++. Write the op in Python, or use tf.py_func.": (
        "load_op_library load_library load_file_system_library sysconfig user_ops"
    ),
    "Set gpu_options.per_process_gpu_memory_fraction, or device_count, in a tf.ConfigProto.": """
        config.experimental.VirtualDeviceConfiguration
        config.experimental.get_virtual_device_configuration
        config.experimental.set_virtual_device_configuration""",
    "It serves TensorFlow's own build.": "resource_loader.get_root_dir_with_all_resources",
    "TensorFlow 1.15 cannot run it either. Use tf.clip_by_value.": "nn.quantized_relu_x",
    "Read the summary's metadata, which replaced it.": "summary.get_summary_description",
    "Read it in Python, with tf.data.Dataset.from_generator or tf.py_func.": (
        "io.decode_proto io.encode_proto"
    ),
    "Use tf.profiler.profile, or tf.train.ProfilerHook.": """
        profiler.advise profiler.AdviceProto profiler.write_op_log""",
    "Pad the sequences, and use tf.lookup and tf.nn.embedding_lookup.": """
        feature_column.sequence_numeric_column
        feature_column.sequence_categorical_column_with_hash_bucket
        feature_column.sequence_categorical_column_with_identity
        feature_column.sequence_categorical_column_with_vocabulary_file
        feature_column.sequence_categorical_column_with_vocabulary_list""",
    "Use one of the optimizers of tf.train.": "train.sdca_optimizer",
    "Use tf.saved_model.simple_save and tf.saved_model.load, or dfgraph.load.": (
        "saved_model.save saved_model.load_v2 saved_model.experimental"
    ),
    "Use tf.random's stateless functions, or its seeds.": "random.experimental",
    "Use tf.contrib.summary's file writer, and its initialize for the graph.": """
        contrib.summary.create_db_writer contrib.summary.graph contrib.summary.import_event""",
}

LEFT_OUT = {
    **{f"tf.{name}": advice for advice, names in _GROUPS.items() for name in names.split()},
    **{f"tf.estimator.{name}": _MODEL_FN for name in _CANNED},
    **{f"tf.contrib.learn.{name}": _MODEL_FN for name in _CANNED + _LEARN_NAMES.split()},
    **{f"tf.keras.{name}": _KERAS for name in _KERAS_NAMES.split()},
    "tf.contrib.keras": _KERAS,
    "tf.enable_eager_execution": _EAGER,
    "tf.enable_v2_behavior": _EAGER,
    "tf.compat.v2": _EAGER,
    "tf.contrib.eager": _EAGER,
    "tf.ragged": _RAGGED,
    "tf.RaggedTensor": _RAGGED,
    "tf.distribute": "Use tf.device, tf.train.Server and tf.train.replica_device_setter.",
    "tf.contrib.distribute": "Use tf.device, tf.train.Server and tf.train.replica_device_setter.",
    "tf.lite": "Export a SavedModel or a frozen graph, and convert it with TensorFlow.",
    **{
        f"tf.contrib.slim.nets.{name}": "Build it from slim's layers, or import its frozen graph."
        for name in ("alexnet", "overfeat")
    },
    "tf.contrib.tensor_forest": _TREES,
    "tf.contrib.boosted_trees": _TREES,
    "tf.contrib.factorization": _TREES,
}


def why_left_out(name: str) -> str | None:
    """Return what to tell someone who asks for a dotted name, if it or a parent is left out.

    The name may start with `tf`, `tensorflow`, `dfgraph` or `dfgraph.api`.
    """
    path = "tf"
    for part in _public(name).replace(".python.keras", ".keras").split(".")[1:]:
        path += f".{part}"
        if path in LEFT_OUT:
            return f"dfgraph leaves out {path}. {LEFT_OUT[path]}"
    return None


def refuse(module: str, name: str) -> NoReturn:
    """Raise the `AttributeError` for a name that a module lacks."""
    reason = why_left_out(f"{module}.{name}")
    raise AttributeError(reason or f"module {_public(module)!r} has no attribute {name!r}")


def _public(name: str) -> str:
    return name.replace("dfgraph.api.", "dfgraph.")
