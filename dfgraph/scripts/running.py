"""Running a script as `python` would."""

from __future__ import annotations

import builtins
import os
import re
import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from multiprocessing import spawn
from pathlib import Path
from types import ModuleType
from typing import Any

from dfgraph.formats.scripts import as_invoked
from dfgraph.runtime.session import Session
from dfgraph.scripts.bridges import idioms
from dfgraph.scripts.bridges.hints import hint_for
from dfgraph.scripts.bridges.lending import replacing
from dfgraph.scripts.importing import answering_tensorflow
from dfgraph_proto.files import StrPath

_PYTHON_2_NAMES = re.compile(
    r"xrange|unicode|unichr|basestring|raw_input|cPickle|c?StringIO|urllib2|iter(items|keys|values)"
)
_PYTHON_2_SYNTAX = re.compile(
    r"""\b(print|exec)\s*["']|\b(print|exec)\s+[^\s(=]|^\s*except\s[^(]+,|^\s*raise\s+[\w.]+\s*,"""
    r"""|\b\d+L\b|\bur["']|<>|`.+`"""
)
_CONVERT = "Convert it with `python -m fissix -w {}` (pip install fissix), or with 2to3."
_INTERRUPTED = 130
_UNTIL_EXIT = ExitStack()


def run_script(path: StrPath, args: Sequence[str] = (), *, is_module: bool = False) -> int:
    """Run a TensorFlow 1 script in this process, and return its exit code.

    With `is_module`, `path` is a module's name, as for `python -m`. What the script fails with is
    printed as Python prints it. Python 2 syntax raises `ValueError`.
    """
    script = os.fspath(path)
    if not (is_module or os.path.isfile(script)):
        raise FileNotFoundError(f"There is no script {script}. Check the path.")
    try:
        with answering_tensorflow(), _in_new_processes_too(), as_invoked(script, args):
            if is_module:
                sys.path[0] = os.getcwd()
                runpy.run_module(script, run_name="__main__", alter_sys=True)
            else:
                _run_as_main(script)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except (Exception, KeyboardInterrupt) as error:
        _report(error, script)
        return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _answer_until_exit() -> None:
    _UNTIL_EXIT.enter_context(answering_tensorflow())
    _UNTIL_EXIT.enter_context(_in_new_processes_too())


class _AnswersWhenUnpickled:
    def __reduce__(self) -> tuple[Any, ...]:
        return _answer_until_exit, ()


def _in_new_processes_too() -> AbstractContextManager[None]:
    """A spawned process unpickles its settings, and then imports the script again."""
    settings = spawn.get_preparation_data

    def with_answers(name: str) -> dict[str, Any]:
        return settings(name) | {"dfgraph": _AnswersWhenUnpickled()}

    return replacing(spawn, {"get_preparation_data": with_answers})


def _run_as_main(script: str) -> None:
    # Not with runpy: its frames have no file, so each makes `inspect.stack` search all modules.
    code = idioms.compile_old(Path(script).read_bytes(), script)
    outer, main = sys.modules["__main__"], ModuleType("__main__")
    vars(main).update(__file__=os.path.abspath(script), __builtins__=builtins)
    sys.modules["__main__"] = main
    try:
        exec(code, vars(main))
    finally:
        sys.modules["__main__"] = outer


@contextmanager
def keeping_sessions() -> Iterator[list[Session]]:
    """List the sessions that a block runs, latest last, and close them only when it ends."""
    from unittest.mock import patch

    sessions: list[Session] = []
    run = Session.run

    def listing(session: Session, *args: Any, **options: Any) -> Any:
        if sessions[-1:] != [session]:
            sessions[:] = [*(each for each in sessions if each is not session), session]
        return run(session, *args, **options)

    try:
        with patch.object(Session, "run", listing), patch.object(Session, "close", lambda _: None):
            yield sessions
    finally:
        for session in sessions:
            session.close()


def _report(error: BaseException, script: str) -> None:
    if isinstance(error, SyntaxError) and _PYTHON_2_SYNTAX.search(error.text or ""):
        where = f"{error.filename} is written in Python 2 (line {error.lineno})."
        raise ValueError(f"{where} {_CONVERT.format(error.filename)}") from error
    if _PYTHON_2_NAMES.fullmatch(str(getattr(error, "name", None))):
        error.add_note(f"That name is Python 2's. {_CONVERT.format(script)}")
    elif hint := hint_for(error):
        error.add_note(hint)
    frames = error.__traceback__
    runners = (__name__, idioms.__name__, "ast", "runpy")
    while frames and frames.tb_frame.f_globals.get("__name__") in runners:
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames, compact=True)
    report.stack[:] = [frame for frame in report.stack if frame.filename != idioms.__file__]
    print(*report.format(), sep="", end="", file=sys.stderr)
