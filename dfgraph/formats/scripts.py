"""The graph that a Python script builds."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dfgraph.core.graph import Graph, get_default_graph, reset_default_graph
from dfgraph.ops.files.failures import resolved
from dfgraph_proto.files import StrPath


def script_of(source: str) -> tuple[Path, str | None] | None:
    """Split `script.py` or `script.py:name` into path and name. Other sources give None."""
    found = re.fullmatch(r"(.+\.py)(?::(\w+))?", source, re.IGNORECASE)
    return (Path(found[1]), found[2]) if found else None


def graph_from_script(path: StrPath, name: str | None = None) -> Graph:
    """Run a script in this process, on a new global default graph, and return what it built.

    With `name`, the script is run as an import would run it, and the result is its `Graph` of that
    name, or what its function of that name builds.
    """
    import runpy

    script = Path(resolved(path))
    if not script.is_file():
        raise FileNotFoundError(f"There is no script {script}. Check the path.")
    reset_default_graph()
    names: dict[str, Any] = {}
    with _running(script):
        names = runpy.run_path(str(script), run_name=script.stem if name else "__main__")
    graphs = {key: value for key, value in names.items() if isinstance(value, Graph)}
    graph = get_default_graph()
    if name in graphs:
        graph = graphs[name]
    elif name is not None:
        if not callable(names.get(name)):
            raise ValueError(f"{script} has no Graph or function named {name!r}.")
        reset_default_graph()
        graph = _built_by(names[name], script)
    elif not graph.operations and len(set(graphs.values())) == 1:
        graph = next(iter(graphs.values()))
    if not graph.operations:
        choices = f" ({', '.join(graphs)})" if graphs else ""
        raise ValueError(
            f"{script} left its graph empty. Build with `import dfgraph as tf`, "
            f"or pick a Graph{choices} or a function with {script}:NAME."
        )
    return graph


def _built_by(function: Any, script: Path) -> Graph:
    result = None
    with _running(script):
        result = function()
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, list | tuple) and result:
        result = result[0]
    graph = getattr(result, "graph", result)
    return graph if isinstance(graph, Graph) else get_default_graph()


@contextmanager
def as_invoked(script: str, args: Sequence[str] = ()) -> Iterator[None]:
    """Give a script the `argv` and import path that Python would."""
    outer = sys.argv, sys.path
    sys.argv, sys.path = [script, *args], [str(Path(script).resolve().parent), *sys.path]
    try:
        yield
    finally:
        sys.argv, sys.path = outer


@contextmanager
def _running(script: Path) -> Iterator[None]:
    """Run a script's code in a block, and say where it fails."""
    import traceback

    try:
        with as_invoked(str(script)):
            yield
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"{script} exited with {stop.code!r}.") from stop
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(script)]
        where = f" at line {lines[-1]}" if lines else ""
        raise RuntimeError(f"{script} failed{where}: {type(error).__name__}: {error}") from error
