"""`dfg view`."""

from __future__ import annotations

import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

from dfgraph import board
from dfgraph.board.server import is_shared
from dfgraph_cli import options, printing
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command
from dfgraph_cli.signals import ending_as_ctrl_c

_FLAGS = "dfg.view.flags"
_SWITCHES = ("--bind_all",)  # TensorBoard's other flags for serving all take a value.


class _PassingFlags(Command):
    """Sets the options that it does not know aside, with their values, for TensorBoard."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = {name for each in self.get_params(ctx) for name in each.opts}
        words, own, flags = iter(args), [], ctx.meta.setdefault(_FLAGS, [])
        for word in words:
            name, equals, value = word.partition("=")
            if word == "--":
                own += [word, *words]
            elif name in known or not name.startswith("--"):
                own.append(word)
            elif word in _SWITCHES:
                flags.append(word)
            elif not (value := value if equals else next(words, "")) or value.startswith("--"):
                raise click.UsageError(f"{name} is no option of dfg view, and has no value.", ctx)
            elif name == "--logdir":
                own.append(value)
            elif name == "--logdir_spec":
                raise click.UsageError("In place of --logdir_spec, list the directories.", ctx)
            else:
                flags.append(f"{name}={value}")
        return super().parse_args(ctx, own)


@click.command(cls=_PassingFlags, short_help="Show models and log directories in TensorBoard.")
@click.argument("paths", metavar="MODEL|LOGDIR...", type=options.PATH, nargs=-1, required=True)
@options.port
@click.option(
    "--host",
    metavar="HOST",
    default=board.DEFAULT_HOST,
    show_default=True,
    help="The address to listen on. Any but localhost admits whoever can reach it.",
)
@options.no_group
@options.signature
@options.tags
@options.as_json
def view(paths: Sequence[Path], port: int, no_group: bool, as_json: bool, **choices: Any) -> None:
    """Serve log directories, or the graphs of models, with TensorBoard until Ctrl-C.

    Any other option, such as --reload_interval 30, goes to TensorBoard.

    \b
    Example:
      dfg view model.pb
      dfg view runs s3://bucket/runs --port 6007
    """
    announce = (lambda url: printing.say_json({"url": url})) if as_json else printing.say
    flags = click.get_current_context().meta[_FLAGS]
    serve_until_stopped(paths, port, announce, not no_group, flags=flags, **choices)


def serve_until_stopped(
    source: board.Source | Sequence[Path],
    port: int,
    announce: Callable[[str], None],
    group: bool,
    **choices: Any,
) -> None:
    """Serve `source` as `board.view` does, announce its address, and wait for Ctrl-C."""
    # A shell has its background jobs ignore SIGINT, but a server must stay possible to stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ending_as_ctrl_c(), ExitStack() as server:
        with progress("Starting TensorBoard"):
            running = server.enter_context(board.view(source, port, group=group, **choices))
        for change in running.changes:
            printing.note(f"{change} --no-group turns that off.")
        if not running.dashboard:
            printing.note("Nothing is logged there yet. Reload the page once something is.")
        if is_shared(choices.get("host", board.DEFAULT_HOST), choices.get("flags", ())):
            printing.note("Anyone who can reach this address can read the logs.")
        printing.note("TensorBoard is running; Ctrl-C stops it. Open:")
        announce(running.start_url)
        running.wait()
