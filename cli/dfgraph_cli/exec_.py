"""`dfg exec`."""

from __future__ import annotations

import sys
import warnings

import click

from dfgraph_cli.reporting import Command

_SHOW_WARNING = warnings.showwarning  # Python's own, with file and line. Commands shorten theirs.


@click.command(
    "exec",
    cls=Command,
    short_help="Run a TensorFlow 1 script, unchanged, on dfgraph.",
    context_settings={"allow_interspersed_args": False},
)
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module's name, as for python -m.")
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def exec_(script: str, args: tuple[str, ...], is_module: bool) -> None:
    """Run SCRIPT with `import tensorflow` answered by dfgraph.

    Everything after SCRIPT is passed to it. Its output, tracebacks and exit code are its own.

    \b
    Example:
      dfg exec mnist_softmax.py --data_dir data/
    """
    from dfgraph.scripts import run_script

    warnings.showwarning = _SHOW_WARNING
    sys.exit(run_script(script, args, is_module=is_module))
