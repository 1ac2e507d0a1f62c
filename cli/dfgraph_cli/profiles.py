"""The tables of `dfg run --profile`."""

from __future__ import annotations

from dfgraph.inspection.profiling import Profile
from dfgraph_cli.printing import count, file_size, say, say_table

_MOST_ROWS = 10


def say_profile(profile: Profile) -> None:
    """Print the slowest op types, scopes and nodes, with the memory that they allocated."""
    say()
    say(f"{count(len(profile.nodes), 'node')} took {_time(profile.seconds)}, each run on its own.")
    tables = {"op type": profile.ops, "scope": profile.scopes, "node": profile.nodes}
    for title, costs in tables.items():
        rows = [
            [
                name,
                _time(cost.seconds).rjust(len(_time(profile.seconds))),
                f"{cost.seconds / (profile.seconds or 1):6.1%}",
                file_size(cost.bytes),
                "" if costs is profile.nodes else count(cost.nodes, "node"),
            ]
            for name, cost in costs.items()
        ]
        say_table(f"Slowest by {title}", rows[:_MOST_ROWS])


def _time(seconds: float) -> str:
    return f"{seconds * 1000:,.3f} ms"
