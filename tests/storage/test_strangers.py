"""Neither a model nor a `checkpoint` file leads to a URL that the user did not name."""

import pytest

import dfgraph as tf

READS = {
    "file": tf.read_file,
    "pattern": lambda url: tf.matching_files(f"{url}*"),
    "restore": lambda url: tf.raw_ops.RestoreV2(
        prefix=url, tensor_names=["v"], shape_and_slices=[""], dtypes=[tf.float32]
    )[0],
    "function": lambda url: tf.data.make_one_shot_iterator(
        tf.data.Dataset.from_tensors(url).map(tf.read_file)
    ).get_next(),
}


def graph_that_reads(kind, url):
    with tf.Graph().as_default() as graph:
        tf.identity(READS[kind](url), "out")
    return graph.as_graph_def()


@pytest.mark.parametrize("kind", READS)
def test_an_imported_op_opens_no_url(metered, tmp_path, kind):
    graph_def = graph_that_reads(kind, f"{metered.url}/a")
    tf.save_graph(graph_def, path := tmp_path / "m.pb")
    tf.import_graph_def(graph_def, name="")
    for allow_files in (False, True):
        with pytest.raises(tf.errors.PermissionDeniedError):
            tf.load(path, allow_files=allow_files).run("out")
    with (
        tf.Session() as session,
        pytest.raises(tf.errors.PermissionDeniedError, match="allow_urls"),
    ):
        session.run("out:0")
    assert metered.asked == 0


def test_the_user_can_allow_a_folder(metered):
    for index, name in enumerate(["data/a", "data2/a", "data/../a"]):
        tf.gfile.GFile(f"{metered.url}/{name}", "w").write("one")
        tf.import_graph_def(graph_that_reads("file", f"{metered.url}/{name}"), name=f"m{index}")
    tf.gfile.allow_urls(f"{metered.url}/data")
    with tf.Session() as session:
        assert session.run(["m0/out:0", tf.read_file(f"{metered.url}/data2/a")]) == [b"one"] * 2
        for refused in ("m1/out:0", "m2/out:0"):
            with pytest.raises(tf.errors.PermissionDeniedError):
                session.run(refused)


@pytest.mark.parametrize("folder", [".", "", "memory://strangers/run"])
@pytest.mark.parametrize("listed", ["{}/m", "./{}/m", "simplecache::{}/m", "../../m"])
def test_a_checkpoint_file_leads_to_no_url(metered, tmp_path, monkeypatch, folder, listed):
    monkeypatch.chdir(tmp_path)
    with tf.gfile.GFile(f"{folder or '.'}/checkpoint", "w") as file:
        file.write(f'model_checkpoint_path: "{listed.format(metered.url)}"')
    prefix = tf.train.get_checkpoint_state(folder).model_checkpoint_path
    assert not tf.train.checkpoint_exists(prefix)
    assert tf.train.latest_checkpoint(folder) is None
    assert "://" not in folder or prefix == f"{folder}/m"
    assert metered.asked == 0
