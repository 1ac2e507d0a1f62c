"""What other libraries of that day did, and their releases for today's Python no longer do."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from dfgraph.scripts.bridges.lending import is_old, lending, replacing


@contextmanager
def h5py_2(h5py: ModuleType) -> Iterator[None]:
    """Attributes came back as the bytes that were written, and a new file needed no mode."""
    read, open_file = h5py.AttributeManager.__getitem__, h5py.File.__init__

    def open_or_create(file: Any, name: Any, mode: Any = None, *args: Any, **kwargs: Any) -> None:
        # A file with data stays read-only, or its readers would lock each other out.
        if mode is None and is_old(sys._getframe(1)) and isinstance(name, str | os.PathLike):
            mode = "r" if os.path.exists(name) and os.path.getsize(name) else "a"
        open_file(file, name, mode or "r", *args, **kwargs)

    def read_as_written(attrs: Any, name: str) -> Any:
        value = read(attrs, name)
        if is_old(sys._getframe(1)):
            text = h5py.check_string_dtype(attrs.get_id(name).dtype)
            is_empty = isinstance(value, np.ndarray) and not value.size  # A layer without weights.
            if is_empty or (text and text.encoding == "ascii" and text.length is None):
                return _as_bytes(value)
        return value

    with (
        replacing(h5py.AttributeManager, {"__getitem__": read_as_written}),
        replacing(h5py.File, {"__init__": open_or_create}),
        replacing(h5py.Dataset, {"value": property(lambda dataset: dataset[()])}),
    ):
        yield


def _as_bytes(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    return np.array([_as_bytes(each) for each in value.flat], bytes).reshape(value.shape)


def matplotlib_3_2(matplotlib: ModuleType) -> AbstractContextManager[None]:
    """A LaTeX preamble could be a list of lines."""
    checks = matplotlib.RcParams.validate

    def check(key: str, value: Any) -> Any:
        return checks[key]("\n".join(value) if isinstance(value, list | tuple) else value)

    preambles = {key: partial(check, key) for key in ("pgf.preamble", "text.latex.preamble")}
    return replacing(matplotlib.RcParams, {"validate": checks | preambles})


def networkx_2(nx: ModuleType) -> AbstractContextManager[None]:
    """Graphs were converted to matrices, whose `*` is the matrix product, and not to arrays."""
    from scipy.sparse import csr_matrix

    def sparse(convert: Any) -> Any:
        return lambda *args, **kwargs: csr_matrix(convert(*args, **kwargs))

    def to_scipy_sparse_matrix(*args: Any, **kwargs: Any) -> Any:
        result = nx.to_scipy_sparse_array(*args, **kwargs)
        return csr_matrix(result).asformat(result.format)

    kinds = ("Graph", "DiGraph", "MultiGraph", "MultiDiGraph")
    matrices = ("adjacency_matrix", "laplacian_matrix", "normalized_laplacian_matrix")
    old = {
        **{f"Ordered{kind}": getattr(nx, kind) for kind in kinds},
        **{name: sparse(getattr(nx, name)) for name in matrices},
        "from_numpy_matrix": nx.from_numpy_array,
        "from_scipy_sparse_matrix": nx.from_scipy_sparse_array,
        "to_numpy_matrix": lambda *args, **kwargs: np.asmatrix(nx.to_numpy_array(*args, **kwargs)),
        "to_scipy_sparse_matrix": to_scipy_sparse_matrix,
    }
    return lending(nx, old)


def pyyaml_5(yaml: ModuleType) -> AbstractContextManager[None]:
    """The loader had a default."""

    def load(function: Any, stream: Any, Loader: Any = yaml.FullLoader) -> Any:
        return function(stream, Loader)

    return lending(yaml, {x: partial(load, getattr(yaml, x)) for x in ("load", "load_all")})


def pillow_9(image: ModuleType) -> AbstractContextManager[None]:
    """Three filters had other names."""
    old = {"ANTIALIAS": image.LANCZOS, "CUBIC": image.BICUBIC, "LINEAR": image.BILINEAR}
    return lending(image, old)


def scipy_1_1(misc: ModuleType) -> AbstractContextManager[None]:
    """`scipy.misc` read, wrote and resized images."""
    from scipy import special

    from dfgraph.scripts.bridges import images

    moved = {name: getattr(special, name) for name in ("comb", "factorial", "logsumexp")}
    return lending(misc, moved | {name: getattr(images, name) for name in images.__all__})


def scipy_1_13(sparse: ModuleType) -> AbstractContextManager[None]:
    """A sparse matrix gave its dense array as `A`."""
    return replacing(sparse.spmatrix, {"A": property(lambda matrix: matrix.toarray())})


def tensorboard_1(summary: ModuleType) -> AbstractContextManager[None]:
    """`tensorboard.summary` had the functions that are now in its `v1`."""

    def forward(name: str) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            from tensorboard.summary import v1

            return getattr(v1, name)(*args, **kwargs)

        return call

    kinds = ("audio", "custom_scalar", "histogram", "image", "pr_curve", "scalar", "text")
    names = [*kinds, *(f"{kind}_pb" for kind in kinds), "pr_curve_streaming_op"]
    # For all code, since programs ask through a proxy of TensorBoard's.
    return replacing(summary, {name: forward(name) for name in names})


def is_old_protoc_output(source: str) -> bool:
    """Return whether protoc before 3.19 wrote a module, which today's protobuf refuses to run."""
    return "\nDESCRIPTOR = _descriptor.FileDescriptor(" in source and "serialized_pb=" in source


def run_old_protoc_output(source: str, module: ModuleType) -> None:
    """Run such a module up to its file's descriptor, and make its messages from that."""
    from google.protobuf import descriptor_pool
    from google.protobuf.internal import builder

    tree, names = ast.parse(source), vars(module)
    for end, statement in enumerate(tree.body, 1):
        match statement:
            case ast.Assign([ast.Name("DESCRIPTOR")], ast.Call(keywords=keywords)):
                statement.value = next(x.value for x in keywords if x.arg == "serialized_pb")
                del tree.body[end:]
    exec(compile(tree, str(module.__file__), "exec"), names)
    file = names["DESCRIPTOR"] = descriptor_pool.Default().AddSerializedFile(names["DESCRIPTOR"])
    builder.BuildMessageAndEnumDescriptors(file, names)
    builder.BuildTopDescriptorsAndMessages(file, module.__name__, names)
