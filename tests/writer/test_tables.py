"""Logs as DataFrames."""

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfgraph_proto import Event, SessionLog, Summary
from dfgraph_proto.records import CorruptRecordError, frame_record
from dfgraph_writer import SummaryWriter, run_table, scalar_table
from dfgraph_writer.plugins import tensor_value
from dfgraph_writer.points import read_points
from dfgraph_writer.rewriting import Selection, merge_logs

pd = pytest.importorskip("pandas")

MANY = 12_000  # Enough for several chunks of a file.


def scalar(step, number=1, tag="x", time=1):
    return Event(
        wall_time=time, step=step, summary={"value": [{"tag": tag, "simple_value": number}]}
    )


def start(step, time=1):
    return Event(wall_time=time, step=step, session_log={"status": SessionLog.START})


def write(folder, *files):
    folder.mkdir(exist_ok=True)
    for number, events in enumerate(files):
        events = [Event(file_version="brain.Event:2"), *events]
        records = [x if isinstance(x, bytes) else x.SerializeToString() for x in events]
        (folder / f"tfevents.{number}").write_bytes(b"".join(map(frame_record, records)))
    return folder


def rows(frame, *columns):
    chosen = frame[list(columns or frame.columns)].astype(object)
    return [tuple(row) for row in chosen.where(chosen.notna(), None).to_numpy()]


def test_the_long_table(tmp_path):
    with SummaryWriter(tmp_path / "é") as writer:
        writer.add_scalar("loss", 0.5, 3, walltime=86400.25)
        writer.add_scalars("pair", {"a": math.inf}, 4, walltime=1e300)
        writer.add_text("note", "no scalar")
    frame = scalar_table(tmp_path)
    assert list(frame) == ["run", "tag", "step", "wall_time", "value", "time_utc"]
    assert rows(frame) == [
        ("é", "loss", 3, 86400.25, 0.5, pd.Timestamp("1970-01-02 00:00:00.25", tz="UTC")),
        ("é/pair/a", "pair", 4, 1e300, math.inf, None),
    ]
    assert rows(scalar_table(tmp_path, tags="p*"), "step") == [(4,)]
    assert rows(scalar_table(tmp_path, runs="é"), "step") == [(3,)]
    for nothing in ({"tags": "none"}, {"runs": "none"}):
        assert scalar_table(tmp_path, **nothing).shape == (0, 6)
        assert scalar_table(tmp_path, wide=True, **nothing).shape == (0, 4)


def as_tensorflow_2(tag, number):
    value = tensor_value(tag, np.float32(0), "scalars")
    value.tensor.ClearField("float_val")
    value.tensor.tensor_content = np.float32(number).tobytes()
    return value


FORMS = [
    lambda tag, number: Summary.Value(tag=tag, simple_value=number),
    lambda tag, number: Summary.Value(node_name=tag, simple_value=number),
    lambda tag, number: Summary.Value(tag=tag, tensor=as_tensorflow_2(tag, number).tensor),
    lambda tag, number: tensor_value(tag, np.float32(number), "scalars"),
    lambda tag, number: tensor_value(tag, np.float64(number), "scalars"),
    lambda tag, number: tensor_value(tag, np.int32(hash(number) % 1000), "scalars"),
    lambda tag, number: tensor_value(f"other {tag}", np.float32(number), "other"),
    lambda tag, number: Summary.Value(tag=tag, obsolete_old_style_histogram=b""),
    as_tensorflow_2,
]
TAGS = st.sampled_from(["a", "é/b", "c" * 200, ""])
VALUES = st.tuples(st.sampled_from(FORMS), TAGS, st.floats(width=32))
EVENTS = st.tuples(
    st.sampled_from([0, 1.5, 1.7e9]),
    st.integers(-(1 << 63), (1 << 63) - 1),
    st.lists(VALUES, max_size=2),
)


@settings(max_examples=60, deadline=None)
@given(st.lists(EVENTS, max_size=8))
def test_templates_agree_with_protobuf(tmp_path_factory, drawn):
    def events(scale):
        for time, step, values in drawn:
            made = [form(tag, number * scale) for form, tag, number in values]
            yield Event(wall_time=time, step=step, summary={"value": made})

    log = write(tmp_path_factory.mktemp("log"), [*events(1), *events(-1)], events(0.5))
    expected = [(x.tag, x.step, x.wall_time, x.value) for x in read_points(log, plugins="scalars")]
    found = scalar_table(log)[["tag", "step", "wall_time", "value"]].to_numpy().tolist()
    np.testing.assert_equal(found, expected)


def test_no_digit_is_lost(tmp_path):
    numbers = {"count": np.int64((1 << 60) + 1), "double": np.float64(0.1), "single": np.float32(2)}
    with SummaryWriter(tmp_path) as writer:
        values = [tensor_value(tag, x, "scalars") for tag, x in numbers.items()]
        writer.add_summary(Summary(value=values))
        writer.add_scalar("ours", 0.1, 1, double_precision=True)
    assert list(scalar_table(tmp_path)["value"]) == [(1 << 60) + 1, 0.1, 2, 0.1]
    assert next(read_points(tmp_path)).value == (1 << 60) + 1
    assert scalar_table(tmp_path, tags=["double", "single"])["value"].dtype == np.float64
    wide = scalar_table(tmp_path, wide=True)
    assert rows(wide, "count", "ours") == [((1 << 60) + 1, None), (None, 0.1)]
    assert wide["count"].dtype == "Int64"


def test_a_scalar_that_is_no_number_is_reported(tmp_path):
    pair = Event(summary={"value": [tensor_value("pair", np.ones(2, "f"), "scalars")]})
    with pytest.warns(UserWarning, match="'pair'.*not one number"):
        assert len(scalar_table(write(tmp_path, [pair, scalar(1)]))) == 1


def test_the_wide_table_gives_repeated_steps_rows_of_their_own(tmp_path):
    first = [scalar(2, 1, time=5), scalar(2, 2, time=6), scalar(1, math.nan, time=7)]
    write(tmp_path / "a", first, [scalar(2, 3, "step", time=4), scalar(2, 4, time=8)])
    write(tmp_path / "b", [scalar(2, 5, "step_")])
    assert rows(scalar_table(tmp_path, wide=True).drop(columns="time_utc")) == [
        ("a", 1, 7, None, None, None),
        ("a", 2, 4, 3, None, 1),
        ("a", 2, 6, None, None, 2),
        ("a", 2, 8, None, None, 4),
        ("b", 2, 1, None, 5, None),
    ]
    assert list(scalar_table(tmp_path, wide=True))[4:] == ["step__", "step_", "x"]


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        pytest.param([[0, 1, 2], [start(1), 1]], [0, 1], id="one START, as PyTorch writes"),
        pytest.param([[start(0), 0, 1, 2, start(2), 3]], [0, 1, 3], id="in one file"),
        pytest.param([[0, 5, 9], [start(7), 7, 8], [start(8), 9]], [0, 5, 7, 9], id="twice"),
        pytest.param([[0, 5], [start(1), 1, 8], [start(9), 9]], [0, 1, 8, 9], id="then later"),
        pytest.param([[0, start(0), 1]], [0, 1], id="a supervisor's late START"),
        pytest.param([[0, 1, 2], [1, 0]], [0, 1, 2, 1, 0], id="steps that only go back"),
        pytest.param([[1, scalar(2, time=9)], [start(1), 3]], [2, 3], id="a writer still at work"),
    ],
)
@pytest.mark.filterwarnings("ignore:Left out")
def test_what_is_purged(tmp_path, files, kept):
    events = [[scalar(x) if isinstance(x, int) else x for x in file] for file in files]
    log, purged = write(tmp_path / "log", *events), []
    frame = scalar_table(log)
    assert list(frame["step"]) == kept
    assert [point.step for point in read_points(log, on_purged=purged.append)] == kept
    assert frame.attrs["purged"] == len(purged) == len(list(read_points(log))) - len(kept)
    merge_logs([log], tmp_path / "thin", Selection(max_points=100))
    assert list(scalar_table(tmp_path / "thin")["step"])[-1] == kept[-1]


def test_purged_points_are_counted_also_after_a_merge(tmp_path):
    log = write(tmp_path / "log", map(scalar, range(MANY)), [start(10), scalar(10, 2)])
    merge_logs([log], tmp_path / "merged")
    for each in (log, tmp_path / "merged"):
        with pytest.warns(UserWarning, match=f"Left out {MANY - 10:,} points.*keep_purged"):
            assert list(scalar_table(each)["value"]) == [1] * 10 + [2]
        assert len(scalar_table(each, keep_purged=True)) == MANY + 1


@pytest.mark.parametrize("bad", [b"\xff\xff", scalar(0, tag="broken")])
def test_damage(tmp_path, bad):
    path = write(tmp_path, [*map(scalar, range(MANY)), bad, scalar(MANY), scalar(0)]) / "tfevents.0"
    path.write_bytes(path.read_bytes().replace(b"broken", b"broke!")[:-3])
    with pytest.raises(CorruptRecordError):
        scalar_table(tmp_path)
    damage = []
    assert list(scalar_table(tmp_path, on_damage=damage.append)["step"]) == list(range(MANY + 1))
    assert [each.is_torn_tail for each in damage] == [False, True]


@pytest.fixture
def sweep(tmp_path):
    trials = [
        ({"rate": 0.5, "units": 8, "loss": "mse", "norm": True}, [3, 1, 2]),
        ({"rate": 1, "units": 16, "loss": 2}, [math.nan, 4, 5, math.nan]),
        ({"run": "mine"}, [math.nan]),
    ]
    for number, (chosen, losses) in enumerate(trials):
        with SummaryWriter(tmp_path / str(number)) as writer:
            for step, loss in enumerate(losses):
                writer.add_scalar("loss", loss, step)
            writer.add_hparams(chosen, {"accuracy": number / 4})
    return tmp_path


def test_the_table_of_runs(sweep):
    frame = run_table(sweep, tags="loss")
    assert ",".join(frame) == "run,loss,norm,rate,run_,units,loss/last,loss/min,loss/max"
    assert rows(frame) == [
        ("0", "mse", True, 0.5, None, 8, 2, 1, 3),
        ("1", 2, None, 1, None, 16, None, 4, 5),
        ("2", None, None, None, "mine", None, None, None, None),
    ]
    assert list(map(str, frame.dtypes[["norm", "rate", "units"]])) == [
        "boolean",
        "float64",
        "Int64",
    ]


def test_best_is_what_the_caller_says(sweep):
    frame = run_table(sweep, best={"lo*": "min", "accuracy": "max"})
    assert rows(frame, "loss/best", "loss/best_step", "accuracy/best") == [
        (1, 1, 0),
        (4, 1, 0.25),
        (None, None, 0.5),
    ]
    for best, message in [
        ({"loss": "low"}, "'min' or 'max'"),
        ({"lost": "min"}, "No scalar"),
        ({"loss": "min", "*": "max"}, "both"),
    ]:
        with pytest.raises(ValueError, match=message):
            run_table(sweep, best=best)


def test_last_is_the_newest_among_several_writers(tmp_path):
    write(tmp_path, [scalar(1, 1, time=9), scalar(0, 2, time=9)], [scalar(5, 3, time=8)])
    assert rows(run_table(tmp_path), "x/last") == [(2,)]


def test_pandas_is_optional():
    program = (
        "import sys; sys.modules['pandas'] = None\nimport dfgraph_writer as w\nw.run_table('.')"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("needs pandas. Install it with: pip install pandas\n")
