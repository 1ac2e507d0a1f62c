"""A release may add names and optional arguments. It may not remove, rename or reorder any."""

import re
from pathlib import Path

import pytest

from tests.compatibility import surface


def test_everything_that_was_public_still_is():
    pinned = surface.pinned()
    assert {"dfgraph.Session.run", "dfgraph.train.Saver", "dfg run --feed"} <= set(pinned)
    assert surface.broken(pinned, surface.current()) == []


def test_the_manual_shows_each_name_that_is_pinned_for_it():
    pages = Path(__file__).parents[2].glob("docs/*.md")
    words = set(re.findall(r"\w+", " ".join(page.read_text("utf-8") for page in pages)))
    assert set(" ".join(surface.MANUAL.values()).split()) - words == set()


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("(a, b=1)", "(a, b=1, c=None, *, d=2)", True),
        ("(a, b)", "(a, b=1)", True),
        ("(a, *, b=1)", "(a, b=1)", True),
        ("", "(a)", True),
        ("(a, b=1)", "(a)", False),
        ("(a, b=1)", "(a, c=1)", False),
        ("(a, b)", "(b, a)", False),
        ("(a, b=1)", "(a, c=0, b=1)", False),
        ("(a, b=1)", "(a, b=2)", False),
        ("(a, b=None)", "(a, b)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a)", "(a, *, b)", False),
        ("(a, *rest)", "(a, b=1, *rest)", False),
        ("(a, *rest)", "(a)", False),
        ("(**options)", "()", False),
        ("(a)", "", False),
    ],
)
def test_which_changes_keep_the_promise(old, new, is_kept):
    assert (surface.broken({"f": old}, {"f": new, "added": ""}) == []) == is_kept


def test_a_removed_name_is_reported():
    assert surface.broken({"f": "(a)"}, {}) == ["f(a) is now gone"]
