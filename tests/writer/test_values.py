"""Each kind of value, in the forms that programs give it, read back as points."""

import io
import json
import pickle
import wave
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from dfgraph_proto import GraphDef, MetaGraphDef, RunMetadata, SessionLog
from dfgraph_writer import SummaryWriter
from dfgraph_writer.points import read_points
from tests.writer import logs

PIXELS = np.arange(24, dtype=np.uint8).reshape(2, 4, 3) * 10


@pytest.fixture
def writer(tmp_path):
    with SummaryWriter(tmp_path / "log", flush_secs=0) as writer:
        yield writer


def logged(writer, **filters):
    return [point.value for point in read_points(writer.logdir, **filters)]


def pictures(writer):
    return [np.asarray(Image.open(io.BytesIO(content))) for (content,) in logged(writer)]


def tracked(array):
    """A tensor that, like PyTorch's, gives its values only once detached and on the CPU."""
    on_cpu = SimpleNamespace(numpy=lambda: array)
    return SimpleNamespace(detach=lambda: SimpleNamespace(cpu=lambda: on_cpu))


def test_images_in_any_order_and_type(writer):
    writer.add_image("i", tracked(PIXELS.transpose(2, 0, 1)))
    writer.add_image("i", (PIXELS + 0.5) / 255, dataformats="hwc")
    writer.add_image("i", PIXELS.astype(int).T, dataformats="CWH")
    writer.add_images("i", [tracked(PIXELS[:, :2]), tracked(PIXELS[:, 2:])], dataformats="HWC")
    writer.add_image("i", [[np.nan, -1, 7]], dataformats="HW")
    writer.add_images("i", np.ones((9, 1, 2, 3), bool))
    *same, clipped, grid = pictures(writer)
    np.testing.assert_array_equal(same, [PIXELS] * 4)
    assert clipped[..., 1].tolist() == [[0, 0, 255]]
    assert (grid.shape, grid[2:, :3].min(), grid[2:, 3:].max()) == ((4, 24, 3), 255, 0)


def test_boxes_take_either_order_of_arguments(writer):
    image, box = np.zeros((20, 20)), [[15, 15, 5, 5], [np.nan] * 4]
    writer.add_image_with_boxes("i", image, box, 0, None, "HW")
    writer.add_image_with_boxes("i", image, box, 0, None, 2, "HW", ["a", "b"])
    plain, doubled = pictures(writer)
    assert (plain[10, 5].tolist(), plain[10, 10].tolist()) == ([255, 0, 0], [0, 0, 0])
    assert (doubled.shape, doubled[28, 10].tolist()) == ((40, 40, 3), [255, 0, 0])


def test_figures_of_different_sizes_share_an_image(writer):
    def figure(size):
        return SimpleNamespace(savefig=lambda file, **_: Image.new("RGB", size).save(file, "PNG"))

    writer.add_figure("f", [figure((2, 1)), figure((1, 2))])
    assert pictures(writer)[0][..., 0].tolist() == [[0, 0, 0, 255], [255, 255, 0, 255]]


def test_sound_in_any_layout(writer):
    stereo = np.array([[0.5, -2], [0, 1], [0, 0]])
    for sound in (stereo, stereo.T, np.int16([[16384, -32768], [0, 32767], [0, 0]])):
        writer.add_audio("a", sound)
    for (content,) in logged(writer):
        with wave.open(io.BytesIO(content)) as clip:
            samples = np.frombuffer(clip.readframes(9), np.int16).reshape(-1, clip.getnchannels())
        assert samples.tolist() == [[16384, -32768], [0, 32767], [0, 0]]


def test_pr_curves_count_at_each_threshold(writer):
    writer.add_pr_curve("p", [1, 0, 1, 1], [0.9, 0.6, 0.2, np.nan], 0, 3, weights=[2, 1, 1, 1])
    counts = [[3, 2, 0], [1, 1, 0], [0, 0, 1], [0, 1, 3], [0.75, 2 / 3, 0], [1, 2 / 3, 0]]
    writer.add_pr_curve_raw("raw", *counts)
    np.testing.assert_allclose(logged(writer), [counts, counts], rtol=1e-6)


def test_tensors_text_raw_histograms_and_doubles_come_back(writer):
    writer.add_tensor("t", np.int64([[1, 2]]))
    writer.add_text("x", [["a", "é"], ["c", "d"]])
    writer.add_histogram_raw("h", 0, 3, 5, 7, 9, [1, 4], [2, 3])
    writer.add_scalar("d", 0.1, 0, None, True, True)
    tensor, text, buckets, double = logged(writer)
    assert (tensor.tolist(), text, double) == ([[1, 2]], [["a", "é"], ["c", "d"]], 0.1)
    assert buckets.tolist() == [[0, 1, 2], [1, 3, 3]]


@pytest.mark.parametrize("tag", ["../../up", "{top}/absolute", "..", "..\\up", "C:x", "a\0", "nul"])
def test_no_tag_leads_outside_the_log(tmp_path, tag):
    logdir, tag = tmp_path / "a" / "b" / "log", tag.format(top=tmp_path)
    with SummaryWriter(logdir) as writer:
        writer.add_scalars(tag, {tag: 1})
        writer.add_embedding([[1]], tag=tag)
        writer.add_hparams({"a": 1}, {}, name=tag)
    assert all(logdir in path.parents for path in tmp_path.rglob("*") if path.is_file())
    assert logged(writer, plugins="scalars") == [1]


def test_add_scalars_makes_a_run_for_each_line(writer, tmp_path):
    writer.add_scalars("loss", {"train": 1, "test": 2}, 3, 4.0)
    found = [(point.run, point.tag, point.value) for point in read_points(writer.logdir)]
    assert found == [("loss/test", "loss", 2), ("loss/train", "loss", 1)]
    writer.export_scalars_to_json(tmp_path / "all.json")
    assert list(json.loads((tmp_path / "all.json").read_text()).values()) == [
        [[4, 3, 1]],
        [[4, 3, 2]],
    ]


def test_embeddings_are_never_overwritten_and_labels_keep_their_lines(writer, tmp_path):
    writer.add_embedding(np.eye(2), ["a\tb\n", ""])
    writer.add_embedding(np.eye(2), np.array([[1, 2], [3, 4]]), metadata_header=["x", "y"])
    first, second = sorted(tmp_path.rglob("metadata.tsv"))
    assert (first.read_text(), second.read_text()) == ("a b \n''\n", "x\ty\n1\t2\n3\t4\n")
    config = (tmp_path / "log" / "projector_config.pbtxt").read_text()
    assert '"default:00000"' in config and '"default:00000 (2)"' in config


def test_hparams_go_in_the_current_run_until_they_differ(writer):
    for step, rate in enumerate((1, 1, 2)):
        chosen = {"rate": np.int8(rate), "f": abs, "on": True, "no": None}
        writer.add_hparams(chosen, {"m": rate}, global_step=step)
    writer.add_hparams({"rate": 3}, {}, {"rate": [3, 4]}, "named")
    found = [(x.run, x.value) for x in read_points(writer.logdir, "*start_info")]
    rest = {"f": "abs", "on": True}
    assert found[:2] == [(".", {"rate": 1, **rest}), ("hparams_2", {"rate": 2, **rest})]
    assert found[2:] == [("named", {"rate": 3})]


def test_charts_accumulate(writer):
    writer.add_custom_scalars_multilinechart(["first"], title="a")
    writer.add_custom_scalars_multilinechart(["second"], title="b")
    (layout,) = logged(writer)[-1]
    assert b"first" in layout and b"second" in layout


def test_use_metadata_gives_defaults(writer):
    with writer.use_metadata(global_step=7, walltime=2):
        writer.add_scalar("a", 1)
        writer.add_text("b", "", 8)
    writer.add_scalar("a", 1, walltime=3)
    assert [(x.step, x.wall_time) for x in read_points(writer.logdir)] == [(7, 2), (8, 2), (0, 3)]


def test_meta_graphs_session_logs_and_profiles(writer, tmp_path):
    writer.add_meta_graph(MetaGraphDef(graph_def=GraphDef(node=[{"name": "a"}])))
    writer.add_session_log(SessionLog(status=SessionLog.STOP))
    writer.add_scalar("loss", 1)
    writer.add_run_metadata(RunMetadata(), "loss")
    with pytest.raises(ValueError, match="already"):
        writer.add_run_metadata(RunMetadata(), "loss")
    *others, profile = logs.events(tmp_path / "log")[1:]
    kinds = [event.WhichOneof("what") for event in others]
    assert kinds == ["graph_def", "meta_graph_def", "session_log", "summary"]
    assert profile.tagged_run_metadata.tag == "loss (profile)"


def test_a_summary_after_a_profile_gets_a_tag_of_its_own(writer, tmp_path):
    writer.add_run_metadata(RunMetadata(), "loss")
    writer.add_scalar("loss", 1, 5)
    writer.flush()
    assert logs.scalars(tmp_path / "log") == [("loss (summary)", 5, 1)]


def test_a_pickled_writer_goes_on_logging(writer, tmp_path):
    writer.add_scalar("a", 1)
    with pickle.loads(pickle.dumps(writer)) as copy:
        copy.add_scalar("b", 2)
    assert logged(writer) == [1, 2]


def test_write_to_disk_false(tmp_path):
    with SummaryWriter(tmp_path / "log", write_to_disk=False, purge_step=1) as writer:
        writer.add_scalars("a", {"b": 1})
        writer.add_embedding([[1]])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: w.add_image("x", np.zeros((8, 8, 3))), "dataformats"),
        (lambda w: w.add_image("x", np.zeros((8, 8))), "order CHW"),
        (lambda w: w.add_image_with_boxes("x", PIXELS.T, [[1, 2]]), "boxes"),
        (lambda w: w.add_video("x", np.zeros((1, 1, 3, 2, 2)), fps=0), "fps"),
        (lambda w: w.add_figure("x", 3), "Matplotlib"),
        (lambda w: w.add_audio("x", [0], sample_rate=0), "sample_rate"),
        (lambda w: w.add_text("x", 3), "text"),
        (lambda w: w.add_histogram_raw("x", 0, 0, 0, 0, 0, [1], []), "limit"),
        (lambda w: w.add_pr_curve("x", [1], [0.5, 1]), "label for each"),
        (lambda w: w.add_mesh("x", np.eye(3), faces=[[0, 1, 3]]), "index the vertices"),
        (lambda w: w.add_embedding(np.eye(2), ["a"]), "2 labels"),
        (lambda w: w.add_scalars("x", {"a": 1, "b": "?"}), "real numbers"),
        (lambda w: w.add_hparams({"a": 1}, hparam_domain_discrete={"a": [2]}), "one of"),
        (lambda w: w.add_custom_scalars_marginchart(["a"]), "bounds"),
        (lambda w: w.add_graph(GraphDef(), input_to_model=1), "PyTorch"),
        (lambda w: w.add_openvino_graph("a.xml"), "OpenVINO"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(writer, tmp_path, call, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        call(writer)
    assert (logged(writer), len(list((tmp_path / "log").iterdir()))) == ([], 1)
