"""The `dfg` command group."""

from __future__ import annotations

from typing import Any

import click

import dfgraph
from dfgraph_cli import diff, events, exec_, export, import_, info, optimize, run, view
from dfgraph_cli.reporting import debug_option


class _Program(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # On Windows click would expand tags, patterns and fed text too. `Command` expands paths.
        return super().main(*args, **{**kwargs, "windows_expand_args": False})


@click.group(
    "dfg",
    cls=_Program,
    commands=[
        diff.diff,
        events.events,
        exec_.exec_,
        export.export,
        import_.import_,
        info.info,
        optimize.optimize,
        run.run,
        view.view,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(dfgraph.__version__, prog_name="dfg")
@debug_option
def main() -> None:
    """Export, import, inspect, run and view TensorFlow graphs, without TensorFlow.

    \b
    Example:
      dfg export model.py -o model.pb
      dfg import model.pb
      dfg run model.pb --feed 'x=[[1, 2, 3]]' --fetch y
      dfg view model.pb
    """
