"""Log directories as TensorBoard takes them: one, and on this computer."""

from __future__ import annotations

import errno
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

from dfgraph_proto.copies import following
from dfgraph_proto.paths import as_remote
from dfgraph_writer.points import read_points
from dfgraph_writer.reader import runs_under

_POINTS_TO_PEEK_AT = 200
_DASHBOARDS = {  # By plugin, in the order of preference.
    "scalars": "timeseries",
    "images": "images",
    "histograms": "histograms",
    "graphs": "graphs",
    "graph_run_metadata_graph": "graphs",
    "graph_run_metadata": "graphs",
    "graph_keras_model": "graphs",
    **{name: name for name in ("audio", "text", "pr_curves", "mesh", "hparams")},
}


def has_events(logdir: Path) -> bool:
    return any(runs_under(logdir))


@contextmanager
def gathered(logdirs: Sequence[Path]) -> Iterator[tuple[str, list[Path]]]:
    """Yield the flag that has TensorBoard read some directories, and their local forms."""
    with ExitStack() as stack:
        local = {x: stack.enter_context(following(path)) for x, path in _named(logdirs).items()}
        if len(local) == 1:
            flag = f"--logdir={next(iter(local.values()))}"
        else:
            flag = _linked(
                local, stack.enter_context(tempfile.TemporaryDirectory(prefix="dfgraph-"))
            )
        yield flag, list(local.values())


def _named(logdirs: Sequence[Path]) -> dict[str, Path]:
    """Name each directory by the end of its path that tells it from the others."""
    for path in logdirs:
        if not (as_remote(path) or path.is_dir()):
            code = errno.ENOTDIR if path.exists() else errno.ENOENT
            raise OSError(code, os.strerror(code), str(path))
    paths = dict.fromkeys(x if as_remote(x) else Path(os.path.abspath(x)) for x in logdirs)
    outer = [path for path in paths if not any(parent in paths for parent in path.parents)]
    parts = {path: (path.parts[0].strip(":/\\") or "local", *path.parts[1:]) for path in outer}
    names = {path: each[-1:] for path, each in parts.items()}
    for _ in range(max(map(len, parts.values()))):
        starts = Counter(name[: end + 1] for name in names.values() for end in range(len(name)))
        # A name within another would put its link in the user's own folder.
        clashes = {name for name in names.values() if starts[name] > 1}
        for path, name in names.items():
            if any(name[: end + 1] in clashes for end in range(len(name))):
                names[path] = parts[path][-len(name) - 1 :]
    return {"/".join(name): path for path, name in names.items()}


def _linked(logdirs: Mapping[str, Path], top: str) -> str:
    """Links keep the compiled loader and the projector, which `--logdir_spec` does without."""
    try:
        for name, path in logdirs.items():
            Path(top, name).parent.mkdir(parents=True, exist_ok=True)
            Path(top, name).symlink_to(path, target_is_directory=True)
    except OSError:  # Windows lets few users make links.
        if any("," in str(path) for path in logdirs.values()):
            raise ValueError("Rename the folders with commas, or view each one alone.") from None
        return "--logdir_spec=" + ",".join(f"{name}:{path}" for name, path in logdirs.items())
    return f"--logdir={top}"


def dashboard_with_data(logdirs: Sequence[Path]) -> str:
    """Return the dashboard to open, going by the first points of each log, or else ""."""
    plugins = {
        point.plugin
        for logdir in filter(has_events, logdirs)
        for point in islice(read_points(logdir, on_damage=lambda _: None), _POINTS_TO_PEEK_AT)
    }
    if found := [dashboard for plugin, dashboard in _DASHBOARDS.items() if plugin in plugins]:
        return found[0]
    configs = (path for logdir in logdirs for path in logdir.rglob("projector_config.pbtxt"))
    return "projector" if any(configs) else ""
