"""A pytest plugin that fails the run if an op type never ran in the file that should test it.

That file is test_cases.py, unless the `TESTED_IN` of a module in cases/ names another. An op type
has run if a session planned it for a run that ended well. The types travel in the tests' reports,
so they add up across the processes of pytest-xdist. Only files that ran whole are judged.
"""

import importlib
from collections import defaultdict
from functools import cache

import pytest

from dfgraph.core import registry
from dfgraph.runtime.plan import Plan
from tests.ops import harness

BUILT_IN = frozenset(registry.op_types())  # Some tests register more.
_ONLY_FED = {"Placeholder", "PlaceholderV2"}
_ran = defaultdict(set)


@cache
def claims_of_other_files():
    """Return the path, under tests/, of the test of each op type that no recorded case can run."""
    modules = [importlib.import_module(f"tests.ops.cases.{name}") for name in harness.families()]
    return {name: path for x in modules for name, path in getattr(x, "TESTED_IN", {}).items()}


@cache
def _owed_by(node_path):
    homes = dict.fromkeys(BUILT_IN - _ONLY_FED, "ops/test_cases.py") | claims_of_other_files()
    return {name for name, path in homes.items() if node_path == f"tests/{path}"}


@pytest.fixture(autouse=True)
def note_op_types(request, monkeypatch):
    if not _owed_by(request.node.nodeid.partition("::")[0]):
        yield
        return
    ran, make, call = set(), Plan.__init__, Plan.__call__

    def making(plan, ir, *args, **keywords):
        plan.op_types = {node.source.type for node in ir.nodes}
        make(plan, ir, *args, **keywords)

    def calling(plan, *feeds):
        results = call(plan, *feeds)
        ran.update(plan.op_types)
        return results

    monkeypatch.setattr(Plan, "__init__", making)
    monkeypatch.setattr(Plan, "__call__", calling)
    yield
    request.node.user_properties.append(("op_types", sorted(ran)))


def pytest_runtest_logreport(report):
    path = report.nodeid.partition("::")[0]
    if report.skipped:  # For want of an optional package, say. The file did not run whole.
        _ran[path].update(BUILT_IN)
    _ran[path].update(dict(report.user_properties).get("op_types", ()))


def _runs_whole_files(config):
    filters = ["keyword", "markexpr", "deselect", "lf", "stepwise", "setuponly"]
    is_filtered = any(config.getoption(name, None) for name in filters)
    return not is_filtered and not any("::" in each for each in config.args)


def pytest_sessionfinish(session, exitstatus):
    config = session.config
    if exitstatus or hasattr(config, "workerinput") or not _runs_whole_files(config):
        return
    terminal = config.get_terminal_writer()
    for path, op_types in _ran.items():
        if missing := _owed_by(path) - op_types:
            terminal.line(f"\nFAILED {path} never ran {', '.join(sorted(missing))}", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
