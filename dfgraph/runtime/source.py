"""Python source for one plan, with local names reused so that each array is freed at last use.

The source holds only names made here. Kernels and constants are its globals, so no text from a
graph ever becomes code.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from dfgraph.runtime.ir import PlanNode

_SEVERAL = -1
_VARIABLE = re.compile(r"\b[vg]\d+\b")


class Name:
    """A variable of the generated function. A local's text is chosen when all lines are known."""

    __slots__ = ("text", "is_ref", "depth", "last_use", "task")

    def __init__(self, depth: int, is_ref: bool = False, text: str = "") -> None:
        self.text = text
        self.is_ref = is_ref
        self.depth = depth
        self.last_use = -1
        self.task: int | None = None  # The one that uses it, or `_SEVERAL`.


class Line(NamedTuple):
    """One statement. `template` has a `%s` for each of `writes`, then each of `reads`."""

    template: str
    writes: Sequence[Name]
    reads: Sequence[Name]
    condition: str
    depth: int
    node: PlanNode | None
    tasks: tuple[int, ...]
    """The inner functions that it is in."""


class Source:
    """A function under construction."""

    def __init__(self) -> None:
        self.globals: dict[str, Any] = {}
        self.parameters: list[Name] = []
        self.lines: list[Line] = []
        self.line_at: dict[int, Line] = {}
        self._shared: dict[int, Name] = {}
        # For each open loop, the names from outside it that every iteration needs.
        self._outliving: list[set[Name]] = []
        self._tasks: tuple[int, ...] = ()
        self._task_count = 0

    @property
    def depth(self) -> int:
        """How many loops are open."""
        return len(self._outliving)

    def local(self, is_ref: bool = False) -> Name:
        return Name(len(self._outliving), is_ref)

    def parameter(self) -> Name:
        self.parameters.append(self.local())
        return self.parameters[-1]

    def share(self, item: Any) -> Name:
        """Return the name of a global that holds `item`."""
        name = self._shared.get(id(item))
        if name is None:
            name = self._shared[id(item)] = Name(0, text=f"k{len(self._shared)}")
            self.globals[name.text] = item
        return name

    def add(
        self,
        template: str,
        writes: Sequence[Name] = (),
        reads: Sequence[Name] = (),
        condition: str = "",
        node: PlanNode | None = None,
    ) -> None:
        """Append a statement that runs if `condition`, an expression over flags, holds."""
        depth, position = len(self._outliving), len(self.lines)
        task = self._tasks[-1] if self._tasks else 0
        for name in (*reads, *writes):
            name.last_use = position
            name.task = task if name.task in (None, task) else _SEVERAL
            if name.depth < depth:
                self._outliving[name.depth].add(name)
        self.lines.append(Line(template, writes, reads, condition, depth, node, self._tasks))

    @contextmanager
    def loop(self, condition: str, iterations: Name, node: PlanNode) -> Iterator[None]:
        """Put the statements added in a block into a loop, which they must break out of."""
        self.add(f"for _ in %s() if {condition or True} else ():", reads=[iterations], node=node)
        self._outliving.append(set())
        yield
        outliving = self._outliving.pop()
        self.add("pass")
        for name in outliving:
            name.last_use = len(self.lines) - 1

    @contextmanager
    def task(self) -> Iterator[str]:
        """Put the statements added in a block into an inner function, and give its name."""
        self._task_count += 1
        self.add(f"def t{self._task_count}():")
        outer, self._tasks = self._tasks, (*self._tasks, self._task_count)
        self.add("pass")  # Makes room for `nonlocal`.
        yield f"t{self._task_count}"
        self._tasks = outer

    def compile(self) -> tuple[str, Callable[..., Any]]:
        """Return the text and the function. `line_at` then maps line numbers to statements."""
        text = "\n".join(self._text())
        exec(compile(text, "<dfgraph plan>", "exec"), self.globals)
        return text, self.globals.pop("run")

    def _text(self) -> list[str]:
        dying: dict[int, list[Name]] = {}
        free: list[str] = []
        count = 0
        for count, name in enumerate(self.parameters, 1):
            name.text = f"v{count}"
        text = [f"def run({', '.join(name.text for name in self.parameters)}):"]
        open_block = ("", 0)
        tasks: tuple[int, ...] = ()
        if self._task_count:
            text.append(" pass")
        for position, line in enumerate(self.lines):
            if line.tasks != tasks:  # Tasks run in any order, so they cannot share a name.
                tasks, free = line.tasks, []
            freed = [name.text for name in dying.pop(position, ())]
            discarded = []
            for name in line.writes:
                if not name.text:
                    # Taking a dying input's name frees that input at no cost. An exit from a loop
                    # must last through later iterations, so it cannot share the loop's names.
                    reusable = (freed or free) if name.depth == line.depth else None
                    name.text = reusable.pop() if reusable else f"v{(count := count + 1)}"
                    if name.task == _SEVERAL:
                        continue
                    if name.last_use == position:
                        discarded.append(name.text)
                    else:
                        dying.setdefault(name.last_use, []).append(name)
            indent = " " * (line.depth + len(tasks) + 1)
            if line.condition:
                if open_block != (line.condition, line.depth):
                    text.append(f"{indent}if {line.condition}:")
                indent += " "
            open_block = (line.condition, line.depth)
            names = tuple([name.text for name in (*line.writes, *line.reads)])
            text.append(indent + line.template % names)
            self.line_at[len(text)] = line
            if freed := freed + discarded:
                text.append(f"{indent}{' = '.join(freed)} = None")
                free += freed
        if self._task_count:
            self._share_variables(text)
        return text

    def _share_variables(self, text: list[str]) -> None:
        """Make every variable that a task names a variable of the outermost function."""
        named: dict[int, set[str]] = {}
        first_row: dict[int, int] = {}
        task = 0
        for row, statement in enumerate(text):
            # A row that is no line is a condition, which only reads, or frees the line before it.
            if line := self.line_at.get(row + 1):
                task = line.tasks[-1] if line.tasks else 0
                first_row.setdefault(task, row)
            named.setdefault(task, set()).update(_VARIABLE.findall(statement))
        for task, names in named.items():
            if task and names:
                row = first_row[task]
                text[row] = text[row].replace("pass", f"nonlocal {', '.join(sorted(names))}")
        unset = set().union(*named.values()) - {name.text for name in self.parameters}
        text[1] = f" {' = '.join([*sorted(unset), 'None'])}"
