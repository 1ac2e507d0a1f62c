"""Names and strings from a model stay text, wherever they are shown."""

import csv
import io
from xml.etree import ElementTree

import pytest

import dfgraph as tf
from dfgraph.formats import save_graph
from dfgraph_writer import SummaryWriter

MARKUP = "[bold]<script>&\"'"
HOSTILE = f"\x1b]0;title\x07\x9b2J\u202e{MARKUP}"


def assert_harmless(text):
    assert text.replace("\n", "").isprintable()
    assert "[bold]<script>" in text


def hostile(path="m.pb"):
    """Write the default graph with `HOSTILE` in place of "evil", and return it."""
    graph_def = tf.get_default_graph().as_graph_def()
    for node in graph_def.node:
        node.name = node.name.replace("evil", HOSTILE)
        node.input[:] = [each.replace("evil", HOSTILE) for each in node.input]
    graph_def.node.add(name=f"{HOSTILE}/unknown", op=HOSTILE, device=HOSTILE)
    graph_def.node[-1].attr[HOSTILE].s = HOSTILE.encode()
    save_graph(graph_def, path)
    return graph_def


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["info", "m.pb"], 0),
        (["info", "m.pb", "--json"], 0),
        (["import", "m.pb"], 0),
        (["diff", "plain.pb", "m.pb"], 1),
        (["run", "m.pb", "--fetch", f"{HOSTILE}/y"], 0),
        (["run", "m.pb", "--fetch", f"{HOSTILE}/y", "--json"], 0),
        (["run", "m.pb", "--fetch", f"{HOSTILE}/x"], 1),
        (["run", "m.pb", "--fetch", f"{HOSTILE}/unknown"], 1),
    ],
)
def test_on_a_terminal(dfg, arguments, code):
    tf.placeholder(tf.float32, name="evil/x")
    tf.identity(HOSTILE, name="evil/y")
    save_graph(tf.get_default_graph(), "plain.pb")
    hostile()
    assert_harmless(dfg(*arguments, code=code))


@pytest.mark.parametrize("fetch", [f"{HOSTILE}/unknown", "check"])
def test_in_an_error(fetch):
    tf.raw_ops.Assert(condition=False, data=[HOSTILE], name="check")
    hostile()
    with pytest.raises(tf.errors.OpError) as caught:
        tf.load("m.pb").run(fetch)
    assert_harmless(str(caught.value))


def test_in_what_the_model_prints(capsys):
    tf.Print(1, [1], HOSTILE, name="old")
    tf.raw_ops.PrintV2(input=HOSTILE, end=HOSTILE, name="new")
    hostile()
    tf.load("m.pb").run(["old", "new"])
    assert_harmless(capsys.readouterr().err)


def test_in_a_notebook():
    tf.identity(tf.placeholder(tf.float32, name="evil"), name="evil_scope/y")
    hostile()
    picture = ElementTree.fromstring(tf.load_graph("m.pb")._repr_svg_())
    assert not [each for each in picture.iter() if "script" in each.tag]
    assert "<script>" in "".join(picture.itertext())


def test_in_a_spreadsheet(dfg):
    with SummaryWriter("logs/@run") as writer:
        writer.add_text("=1+1", '-2,"\n=3', 7)
    _, row = csv.reader(io.StringIO(dfg("events", "export", "logs", "--plugin", "text")))
    assert (row[0], row[1][:5], row[4]) == ("'@run", "'=1+1", "'-2,\"\n=3")
