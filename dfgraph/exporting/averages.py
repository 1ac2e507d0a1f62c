"""The moving averages of weights, which training keeps for evaluation."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.ops.basic import placeholder
from dfgraph.ops.saving.reading import CheckpointReader
from dfgraph.ops.state.assignment import ASSIGN, add_update
from dfgraph.ops.state.storage import stored_dtype
from dfgraph.runtime.session import Session
from dfgraph.transforms.capturing import variable_values

_AVERAGE = re.compile(r"(.+)/(ExponentialMovingAverage|MovingAverage|EMA|ema|average|avg)")
NO_AVERAGES = "The model has no moving averages of its weights. Leave out --moving-averages."


def averages_of(weights: Collection[str], names: Iterable[str]) -> dict[str, str]:
    """Return, for each of `weights` that has one, the name of its average among `names`."""
    found = {}
    for match in filter(None, map(_AVERAGE.fullmatch, sorted(names))):
        # An average that was made within a variable scope has that before its weight's name.
        parts = match[1].split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        if weight := next((each for each in endings if each in weights), None):
            found[weight] = match[0]
    return found


def take_averages(session: Session, checkpoint: str | None) -> None:
    """Give variables the values of their averages, which are in the graph or in the checkpoint."""
    nodes = session.graph.get_operations()
    variables = {x.name: x.outputs[0] for x in nodes if x.type in VARIABLE_TYPES}
    if averages := averages_of(variables, variables):
        values = variable_values(session, averages.values())
    elif checkpoint:
        reader = CheckpointReader(checkpoint)
        averages = averages_of(variables, reader.get_variable_to_shape_map())
        values = {name: reader.read(name) for name in averages.values()}
    if not averages:
        raise ValueError(NO_AVERAGES)
    with session.graph.as_default():
        given = {name: placeholder(stored_dtype(variables[name])) for name in averages}
        updates = [add_update(ASSIGN, variables[name], each, None) for name, each in given.items()]
    session.run(updates, {given[name]: values[average] for name, average in averages.items()})
