"""How every command reports failures and warnings: one line each, on standard error."""

from __future__ import annotations

import warnings
from typing import Any

import click

from dfgraph.core import errors
from dfgraph_cli.printing import note
from dfgraph_cli.wildcards import expand_paths
from dfgraph_proto.text import printable

_DEBUG = "dfg.debug"
_HEAD, _TAIL = 340, 160  # A message starts with its cause, and ends with its remedy.


def _remember_debug(context: click.Context, parameter: click.Parameter, value: bool) -> None:
    if value:
        context.meta[_DEBUG] = True


debug_option = click.option(
    "--debug",
    is_flag=True,
    expose_value=False,
    callback=_remember_debug,
    help="Show the traceback of an error.",
)


class Command(click.Command):
    """A command that takes `--debug`, and without it fails with a line and no traceback."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        debug_option(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, expand_paths(self, ctx, args))
        except click.UsageError as error:
            vars(error)["message"] = _abridged(error.message)
            raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda said, *_, **__: note(_abridged(f"Warning: {said}"))
                return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if ctx.meta.get(_DEBUG):
                raise
            raise click.ClickException(explain(error)) from None


def explain(error: Exception) -> str:
    """Return the cause of an error, and a remedy, as one short line."""
    return _abridged(_cause_and_remedy(error))


def _abridged(message: str) -> str:
    """Names come from files, so any message may have any length."""
    text = printable(message)
    if len(text) <= _HEAD + _TAIL:
        return text
    return f"{text[:_HEAD]} ... {text[-_TAIL:]}"


def _cause_and_remedy(error: Exception) -> str:
    if isinstance(error, errors.OpError):
        # A stored node was "made" by the loader, which is of no interest.
        lines = [line.strip() for line in error.message.splitlines()]
        cause = "; ".join(line.rstrip(".") for line in lines if not line.startswith("made at "))
        return f"{cause}.{_remedy(error)}"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename2 or error.filename}: {error.strerror}. Check the path."
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
    said = " ".join(line.strip() for line in str(error).splitlines())
    if isinstance(error, ImportError | OSError | RuntimeError | TypeError | ValueError):
        return said
    return f"{type(error).__name__}: {said}. Pass --debug to see where."


def _remedy(error: errors.OpError) -> str:
    if error.op is not None and error.op.type in ("Placeholder", "PlaceholderV2"):
        return f" Pass --feed {error.op.name}=VALUE."
    if isinstance(error, errors.FailedPreconditionError):
        return " A graph file holds no values of variables; --init OP runs their initializer."
    return ""
