"""Old code gets the libraries of its day. This file counts as old code, as any script does."""

import collections
import importlib
import inspect
import pickle
import random
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

import dfgraph as tf
from dfgraph.scripts import answering_tensorflow, run_script

ROWS = [[1, 2], [3]]
NAMES = {"np": np, "tf": tf, "ROWS": ROWS} | {m.__name__: m for m in (collections, inspect, random)}


@pytest.fixture
def old():
    with answering_tensorflow():
        yield


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("np.array([1.5], copy=False)", [1.5]),
        ("np.array(3, None, False, ndmin=1)", [3]),
        ("np.array(ROWS)", ROWS),
        ("np.asarray([np.ones(1), np.ones(2)]).shape", [2]),
        ("sorted(map(len, np.random.permutation(ROWS)))", [1, 2]),
        ("np.shape([[tf.ones([3])] * 2])", [1, 2]),
        ("np.vstack(row for row in [[1], [2]])", [[1], [2]]),
        ("np.sum(row for row in [np.ones(2)] * 3)", [3, 3]),
        ("np.reshape([1, 2], newshape=[2, 1])", [[1], [2]]),
        ("np.fromstring(b'ab', np.uint8)", [97, 98]),
        ("np.linspace(0, 1, 6 / 2)", [0, 0.5, 1]),
        ("np.percentile([1, 2], 60, interpolation='lower')", 1),
        ("np.lib.pad([1], 1, 'constant')", [0, 1, 0]),
        ("[np.product([2, 3]), np.asscalar(np.ones(1)), np.Inf, np.int(2.5)]", [6, 1, np.inf, 2]),
        ("np.cast['int32']([1.5])", [1]),
        ("isinstance([], collections.Iterable)", True),
        ("inspect.getargspec(lambda x, **rest: 0).keywords", "rest"),
        ("random.sample({7}, 1) + [random.randint(1e3, 1e3)]", [7, 1000]),
    ],
)
def test_an_old_idiom(old, source, expected):
    assert np.asarray(eval(source, NAMES)).tolist() == expected


def test_what_numpy_1_refused_or_shared_stays_so(old):
    x = np.ones(2)
    assert np.array(x, copy=False) is x and np.array(x) is not x
    assert pickle.loads(pickle.dumps(np)) is np
    with pytest.raises(ValueError, match="sequence"):
        np.array(ROWS, dtype=float)
    exec("from numpy import *", names := {})
    assert "mat" in names and not {"max", "float"} & names.keys()


@pytest.mark.parametrize(
    ("name", "last_line", "is_old"),
    [
        ("modern_library", "", False),
        ("old_library", "import tensorflow as tf", True),
        ("keras_contrib", "", True),
    ],
)
def test_an_installed_package_is_old_only_if_written_for_tensorflow(
    old, tmp_path, monkeypatch, name, last_line, is_old
):
    (folder := tmp_path / "site-packages").mkdir()
    seen = "hasattr(np, 'float'), np.array is not vars(np)['array']"
    (folder / f"{name}.py").write_text(f"import numpy as np\nseen = {seen}\n{last_line}")
    monkeypatch.syspath_prepend(folder)
    assert importlib.import_module(name).seen == (is_old, is_old)


def test_numpy_is_restored():
    with answering_tensorflow(), answering_tensorflow():
        assert np.float is float
    assert type(np) is type(sys) and not hasattr(np, "float")


@pytest.mark.parametrize(
    ("source", "modern"),
    [
        ("list(map(float, np.ones([2, 1])))", "x.item()"),
        ("np.ones(2).__setitem__(0, np.ones(1))", "x.item()"),
        ("np.ones(1).itemset(0, 2)", "x[index] = value"),
        ("write = np.ones(1).tostring", "x.tobytes()"),
        ("np.ones(1, np.uint8) + 300", "x.astype(int)"),
        ("np.ones([2, 2])[[slice(1), slice(1)]]", "a[tuple(index)]"),
        ("np.mean([[1], [2, 3]])", "dtype=object"),
        ("np.save('rows', [[1], [2, 3]]); np.load('rows.npy')", "allow_pickle=True"),
    ],
)
def test_the_last_line_names_an_idiom_without_a_bridge(
    tmp_path, monkeypatch, capsys, source, modern
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.py").write_text(f"import numpy as np\n{source}")
    if run_script("script.py") == 0:
        pytest.skip("This NumPy still has the idiom.")
    last = capsys.readouterr().err.splitlines()[-1]
    assert "NumPy" in last and modern in last


def test_the_output_of_an_old_protoc_is_imported(old, tmp_path, monkeypatch):
    field = {"name": "size", "number": 1, "type": "TYPE_INT32", "label": "LABEL_OPTIONAL"}
    file = FileDescriptorProto(name="box.proto", message_type=[{"name": "Box", "field": [field]}])
    (tmp_path / "box_pb2.py").write_text(
        "from google.protobuf import descriptor as _descriptor\n"
        f"DESCRIPTOR = _descriptor.FileDescriptor(serialized_pb={file.SerializeToString()})\n"
        "_BOX = _descriptor.Descriptor(name='Box')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert importlib.import_module("box_pb2").Box(size=3).SerializeToString() == b"\x08\x03"


def test_h5py_gives_back_bytes(old, tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file.attrs.update(config=b"{}", names=[b"a", b"bc"], text="é")
        assert (file.attrs["config"], file.attrs["text"]) == (b"{}", "é")
        assert file.attrs["names"].tolist() == [b"a", b"bc"]


def test_h5py_creates_a_file_without_a_mode_and_then_reads_it(old, tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "points.h5") as file:
        file["a"] = [1, 2]
    with h5py.File(tmp_path / "points.h5") as file:
        assert (file.mode, file["a"].value.tolist()) == ("r", [1, 2])


def test_a_sparse_matrix_gives_its_array(old):
    assert pytest.importorskip("scipy.sparse").csr_matrix([[0, 2]]).A.tolist() == [[0, 2]]


@pytest.mark.filterwarnings("ignore:scipy.misc is deprecated")
def test_the_image_functions_of_scipy(old, tmp_path):
    misc = pytest.importorskip("scipy.misc")
    misc.imsave(tmp_path / "ramp.png", np.array([[-1, 0, 1.0]]))
    image = misc.imread(tmp_path / "ramp.png", mode="RGB")
    assert image[..., 0].tolist() == [[0, 128, 255]]
    sizes = [misc.imresize(np.ones([4, 6]), size).shape for size in (50, 2.0, (1, 5))]
    assert sizes == [(2, 3), (8, 12), (1, 5)]


def test_tensorboard_has_its_first_summaries(old):
    from tensorboard import summary

    assert tf.make_ndarray(summary.scalar_pb("loss", 2.0).value[0].tensor) == 2


def test_a_module_is_found_at_its_old_address():
    with answering_tensorflow():
        from scipy.sparse.linalg.eigen.arpack import eigsh

        assert eigsh(np.diag([1.0, 2.0, 3.0]), 1)[0] == pytest.approx([3])
    with pytest.raises(ImportError):
        importlib.import_module("scipy.sparse.linalg.eigen.arpack")


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_networkx_gives_matrices(old):
    nx = pytest.importorskip("networkx")
    graph = nx.from_numpy_matrix(np.array([[0, 2], [2, 0]]), create_using=nx.OrderedGraph)
    for convert in (nx.adjacency_matrix, nx.to_scipy_sparse_matrix, nx.to_numpy_matrix):
        assert (convert(graph) * convert(graph))[0, 0] == 4


def test_matplotlib_takes_a_preamble_as_lines(monkeypatch):
    class RcParams:
        validate = dict.fromkeys(["pgf.preamble", "text.latex.preamble"], str.strip)

    monkeypatch.setitem(sys.modules, "matplotlib", SimpleNamespace(RcParams=RcParams))
    with answering_tensorflow():
        for check in RcParams.validate.values():
            assert check(["a", "b "]) == check("a\nb") == "a\nb"
    assert RcParams.validate["pgf.preamble"] is str.strip


def test_yaml_has_a_default_loader_that_runs_no_code(old):
    yaml = pytest.importorskip("yaml")
    assert yaml.load("size: !!python/tuple [1, 2]") == {"size": (1, 2)}
    assert yaml.load("1", Loader=yaml.BaseLoader) == "1"
    with pytest.raises(yaml.YAMLError):
        yaml.load("!!python/object/apply:os.getcwd []")
