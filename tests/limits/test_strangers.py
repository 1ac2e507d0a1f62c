"""A model from a stranger is data: it runs no code, and touches only its own files."""

import os
from pathlib import Path

import pytest

import dfgraph as tf
from dfgraph.formats import save_graph

SECRET = "not for the model"
INSPECTIONS = [["info"], ["info", "--json"], ["import"], ["diff", "model"]]


@pytest.fixture(autouse=True)
def secret(in_scratch_folder):
    Path("secret.txt").write_text(SECRET)


def export(main_op=None, **outputs):
    """Write the SavedModel `model`, with one variable."""
    tf.Variable(1.0, name="v")
    signature = tf.saved_model.predict_signature_def(
        {"x": tf.placeholder_with_default(0, [])}, outputs or {"y": tf.constant(1) + 1}
    )
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        builder = tf.saved_model.Builder("model")
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, main_op=main_op
        )
    builder.save()


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def link(path, target):
    try:
        Path(path).symlink_to(Path(target).absolute())
    except OSError as error:
        pytest.skip(f"this account cannot make symbolic links: {error}")


def first_of(dataset):
    return tf.data.make_one_shot_iterator(dataset).get_next()


def by_reader(path):
    queue = tf.FIFOQueue(1, tf.string)
    with tf.control_dependencies([queue.enqueue(path)]):
        return tf.WholeFileReader().read(queue)[1]


def by_table(path):
    initializer = tf.lookup.TextFileInitializer(path, tf.int64, -1, tf.string, -2)
    table = tf.lookup.StaticHashTable(initializer, "")
    with tf.control_dependencies([table.initializer]):
        return table.lookup(tf.constant(0, tf.int64))


READS = {
    "file": tf.read_file,
    "pattern": lambda path: tf.read_file(tf.matching_files(path + "*")[0]),
    "reader": by_reader,
    "table": by_table,
    "lines": lambda path: first_of(tf.data.TextLineDataset(path)),
    "function": lambda path: first_of(tf.data.Dataset.from_tensors(path).map(tf.read_file)),
}
WRITES = {
    "file": lambda path: tf.write_file(path, "x"),
    "v1": lambda path: tf.raw_ops.Save(filename=path, tensor_names=["a"], data=[1.0]),
    "v2": lambda path: tf.raw_ops.SaveV2(
        prefix=path, tensor_names=["a"], shape_and_slices=[""], tensors=[1.0]
    ),
}


@pytest.mark.parametrize("kind", READS)
@pytest.mark.parametrize("path", ["model/../secret.txt", "model/assets/link.txt"])
def test_reading_outside_the_folder_needs_consent(dfg, kind, path):
    export(y=READS[kind](path))
    if "link" in path:
        os.mkdir("model/assets")
        link(path, "secret.txt")
    refusal = dfg("run", "model", code=1)
    assert "--allow-files" in refusal
    assert SECRET not in refusal
    assert SECRET in dfg("run", "model", "--allow-files")


def save_as(form):
    """Write the default graph beside the secret, and return its path."""
    if form == "graph":
        save_graph(tf.get_default_graph(), "m.pb")
        return "m.pb"
    if form == "saved model":
        export()
        for path in Path("model").iterdir():
            path.rename(path.name)
        return "."
    with tf.Session() as session:
        session.run(tf.Variable(1.0).initializer)
        return tf.train.Saver().save(session, "./m") + ".meta"


@pytest.mark.filterwarnings("ignore:The table of")
@pytest.mark.parametrize("form", ["graph", "checkpoint", "saved model"])
def test_a_model_neither_reads_nor_lists_its_neighbours(form):
    os.mkdir("m")
    Path("m/note").write_text(SECRET)
    touches = [make("secret.txt") for make in READS.values()]
    touches += map(tf.read_file, ["m/note", Path("secret.txt").absolute().as_uri()])
    touches += map(tf.matching_files, ["*", "*.none", "secret.txt", "missing", "assets/../*"])
    model = tf.load(save_as(form))
    for touch in touches:
        with pytest.raises(tf.errors.PermissionDeniedError):
            model.run(touch.name)


def test_a_neighbour_does_not_pass_for_a_checkpoint():
    tf.read_file("secret.txt", name="y")
    tf.train.export_meta_graph("secret.txt.meta")
    assert tf.formats.read_model("secret.txt.meta").own_files == []


def test_a_saved_model_reads_and_lists_its_assets():
    export(y=READS["pattern"]("model/assets/wo"))
    os.mkdir("model/assets")
    Path("model/assets/words").write_text("mine")
    assert tf.load("model")() == {"y": b"mine"}


@pytest.mark.parametrize("kind", WRITES)
def test_an_init_op_that_writes_needs_consent(dfg, kind):
    export(main_op=WRITES[kind]("model/written"))
    before = files()
    tf.load_graph("model")
    for command in INSPECTIONS:
        dfg(*command, "model")
    with pytest.raises(tf.errors.PermissionDeniedError, match="allow_files=True"):
        tf.load("model")
    assert files() == before
    tf.load("model", allow_files=True)
    assert list(Path("model").glob("written*"))


def test_printing_to_a_file_is_refused():
    printing = tf.raw_ops.PrintV2(input="x", output_stream="file://printed")
    export(main_op=printing)
    with pytest.raises(tf.errors.UnimplementedError, match="file://printed"):
        tf.load("model")
    assert not Path("printed").exists()


@pytest.mark.parametrize("token", ["pyfunc_0", "os.remove"])
def test_a_token_names_no_function_of_ours(token):
    calls = []
    tf.py_func(calls.append, ["secret.txt"], [], name="call")
    graph_def = tf.get_default_graph().as_graph_def()
    graph_def.node[-1].attr["token"].s = token.encode()
    save_graph(graph_def, "m.pb")
    with pytest.raises(tf.errors.NotFoundError, match="does not hold the code"):
        tf.load("m.pb").run("call")
    assert not calls


def test_variables_that_are_a_link_out_of_the_folder():
    export()
    shard = Path("model/variables/variables.data-00000-of-00001")
    link(shard, shard.rename("elsewhere"))
    with pytest.raises(tf.errors.PermissionDeniedError, match="elsewhere"):
        tf.load("model")


def test_a_model_whose_files_are_all_links_into_one_cache():
    export()
    os.mkdir("blobs")
    for path in [each for each in files() if "model" in each.parts]:
        link(path, path.rename(Path("blobs", path.name)))
    assert tf.load("model").run("v") == {"v": 1}


def test_a_list_of_checkpoints_leads_nowhere_else():
    with tf.Session() as session:
        session.run(tf.Variable(1.0).initializer)
        private = tf.train.Saver().save(session, os.path.abspath("private/m"))
    os.mkdir("model")
    tf.train.update_checkpoint_state("model", private)
    for path in ("model", "model/checkpoint"):
        with pytest.raises(ValueError, match=r"no SavedModel, checkpoint|not in its folder"):
            tf.load(path)


def test_names_never_become_code():
    name = "'\"\n__import__('os').remove('secret.txt')#"
    tf.while_loop(lambda i: i < 3, lambda i: i + 1, [tf.placeholder(tf.int32, name="x")])
    graph_def = tf.get_default_graph().as_graph_def()
    for node in graph_def.node:
        node.name = node.name.replace("while", name)
        node.input[:] = [each.replace("while", name) for each in node.input]
        if "frame_name" in node.attr:
            node.attr["frame_name"].s = name.encode()
    save_graph(graph_def, "m.pb")
    assert list(tf.load("m.pb")(0).values()) == [3]
    assert Path("secret.txt").exists()
