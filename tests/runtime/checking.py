"""What must hold of a plan graph after every pass and every back end's claim."""

import pytest

from dfgraph.runtime import backend, plan


def check(ir, after):
    """Fail unless every edge stays within the plan graph, and all but back edges go forward."""
    position = {node: index for index, node in enumerate(ir.nodes)}
    assert len(position) == len(ir.nodes), f"{after} listed a node twice"
    values = {*ir.feeds}
    for node in ir.nodes:
        assert all(x.node is node for x in node.outputs), f"{after} disowned {node.source!r}"
        values.update(node.outputs)
    for node in ir.nodes:
        assert values.issuperset(node.inputs), f"{after} lost an input of {node.source!r}"
        is_ordered = all(
            position.get(x, len(position)) < position[node] for x in node.predecessors()
        )
        assert is_ordered, f"{after} put {node.source!r} before what it waits for"
        assert node.device is None or node.backend or node.kernel is None, (
            f"{after} claimed nothing"
        )
    assert values.issuperset(ir.fetches), f"{after} lost a fetch"
    assert position.keys() >= {*ir.targets}, f"{after} lost a target"


def _checking(rewrite):
    def run(ir):
        claimed = {
            node: (node.backend, node.spec, node.kernel) for node in ir.nodes if node.backend
        }
        rewrite(ir)
        check(ir, rewrite.__qualname__)
        for node, before in claimed.items():
            now = (node.backend, node.spec, node.kernel)
            assert now == before, f"{rewrite.__qualname__} changed the claimed {node.source!r}"

    return run


@pytest.fixture(autouse=True)
def checked_passes(monkeypatch):
    def passes_with(backends):
        return [lambda ir: check(ir, "placement"), *map(_checking, backend.passes_with(backends))]

    monkeypatch.setattr(plan, "passes_with", passes_with)
