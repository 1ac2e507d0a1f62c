"""What a path names: URLs, and the files, links, pipes and devices that an output replaces."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner

import dfgraph as tf
from dfgraph_cli.main import main
from dfgraph_proto.files import replacing

posix = pytest.mark.skipif(os.name == "nt", reason="Windows has no modes or named pipes")


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tf.Session() as session:
        session.run(tf.Variable(2.0, name="v").initializer)
        yield session


def first_line(session, path):
    return session.run(tf.data.TextLineDataset(path).make_one_shot_iterator().get_next())


WRITERS = {
    "saver": lambda session, path: tf.train.Saver(write_version=1).save(session, path),
    "write_graph": lambda session, path: tf.train.write_graph(session.graph, *os.path.split(path)),
    "save_graph": lambda session, path: tf.save_graph(session.graph, path),
    "meta graph": lambda session, path: tf.train.export_meta_graph(path),
    "write_file": lambda session, path: session.run(tf.write_file(str(path), "new")),
    "copy": lambda session, path: tf.gfile.Copy(__file__, path, overwrite=True),
}
MAKERS = WRITERS | {
    "records": lambda session, path: tf.io.TFRecordWriter(path).close(),
    "folders": lambda session, path: tf.gfile.MakeDirs(path),
    "saved model": lambda session, path: tf.saved_model.Builder(path),
}
READERS = {
    "load": lambda session, path: tf.load(path),
    "restore": lambda session, path: tf.train.Saver().restore(session, path),
    "latest": lambda session, path: tf.train.latest_checkpoint(path),
    "variables": lambda session, path: tf.train.list_variables(path),
    "import": lambda session, path: tf.train.import_meta_graph(path),
    "read_file": lambda session, path: session.run(tf.read_file(str(path))),
    "lines": lambda session, path: first_line(session, str(path)),
    "pattern": lambda session, path: session.run(tf.matching_files(str(path))),
    "glob": lambda session, path: tf.gfile.Glob(path),
}


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize("use", MAKERS | READERS)
def test_a_scheme_that_nothing_serves(session, use, kind):
    with pytest.raises(tf.errors.UnimplementedError, match="nosuch://"):
        (MAKERS | READERS)[use](session, kind("nosuch://bucket/m.pb"))
    assert os.listdir() == []


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize("use", MAKERS)
def test_writing_to_a_file_url(session, tmp_path, use, kind):
    MAKERS[use](session, kind((tmp_path / "m.pb").as_uri()))
    assert "m.pb" in os.listdir()
    assert "file:" not in os.listdir()


@pytest.mark.parametrize("sharded", [False, True])
def test_checkpoints_at_a_file_url(session, tmp_path, sharded):
    url, saver = (tmp_path / "run").as_uri(), tf.train.Saver(max_to_keep=1, sharded=sharded)
    saved = [saver.save(session, f"{url}/m", step) for step in (1, 2)]
    assert tf.train.latest_checkpoint(url) == saved[1] == os.path.join(url, "m-2")
    assert tf.gfile.Glob(f"{url}/*.index") == [f"{url}/m-2.index"]
    assert tf.load(url).run("v") == {"v": 2}
    assert tf.train.load_variable("run", "v") == 2


def test_a_file_url_with_two_slashes_is_not_taken_for_the_root(session):
    with pytest.raises(tf.errors.UnimplementedError, match="file:///"):
        tf.gfile.MakeDirs("file://run/logs")


@posix
def test_a_folder_whose_name_ends_in_a_colon_still_opens(session):
    tf.train.Saver().save(session, "./s3:/bucket/m")
    assert tf.load("./s3:/bucket").run("v") == {"v": 2}


def test_a_folder_that_was_downloaded_from_a_bucket(session):
    tf.train.Saver().save(session, "run/m")
    Path("run/checkpoint").write_text('model_checkpoint_path: "gs://bucket/run/m"')
    assert tf.train.latest_checkpoint("run") == os.path.join("run", "m")


def test_the_command_takes_urls(session, tmp_path):
    tf.save_graph(session.graph, "m.pb")
    export = ["export", (tmp_path / "m.pb").as_uri(), "-o"]
    refused = CliRunner().invoke(main, [*export, "nosuch://b/o.pb"])
    assert refused.exit_code == 1
    assert refused.output == "Error: nosuch://b/o.pb: no file system is known for nosuch://.\n"
    CliRunner().invoke(main, [*export, (tmp_path / "out.pb").as_uri()])
    assert sorted(os.listdir()) == ["m.pb", "out.pb"]


@posix
@pytest.mark.parametrize("use", WRITERS)
def test_an_output_keeps_its_link_and_its_mode(session, use):
    Path("real").touch()
    os.chmod("real", 0o640)
    os.symlink("real", "m.pb")
    WRITERS[use](session, "m.pb")
    assert os.readlink("m.pb") == "real"
    assert os.path.getsize("real") > 0
    assert os.stat("real").st_mode & 0o777 == 0o640


@posix
@pytest.mark.parametrize("sharded", [False, True])
def test_so_do_the_files_of_a_checkpoint(session, sharded):
    saver = tf.train.Saver(sharded=sharded)
    saver.save(session, "run/m")
    shard = Path("run/m.data-00000-of-00001")
    shard.symlink_to(shard.rename("elsewhere").absolute())
    for path in (paths := sorted(Path("run").iterdir())):
        path.chmod(0o600)
    session.run(tf.global_variables()[0].assign(5))
    saver.save(session, "run/m")
    assert sorted(Path("run").iterdir()) == paths
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}
    assert shard.is_symlink()
    assert tf.train.load_variable("run", "v") == 5


@posix
@pytest.mark.parametrize("use", ["save_graph", "meta graph", "write_file", "copy"])
def test_an_output_goes_through_a_pipe(session, use):
    os.mkfifo("m.pb")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(Path("m.pb").read_bytes)
        WRITERS[use](session, "m.pb")
    assert received.result()
    assert Path("m.pb").is_fifo()


@posix
def test_standard_output_that_is_a_file_is_appended_to(session):
    code = "import dfgraph_proto.files as f; f.write_whole('/dev/stdout', b'two')"
    Path("log").write_text("one ")
    with open("log", "ab") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, check=True)
    assert Path("log").read_text() == "one two"


def test_an_error_names_the_output_and_not_its_temporary_file(session):
    with pytest.raises(FileNotFoundError, match=r"missing.out'"), replacing("missing/out"):
        pass


@pytest.mark.parametrize("use", sorted(set(WRITERS) - {"save_graph"}))
def test_a_failed_write_is_an_op_error(session, use):
    Path("file").touch()
    with pytest.raises(tf.errors.OpError, match="file"):
        WRITERS[use](session, "file/m.pb")
