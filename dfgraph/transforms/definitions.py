"""Writing the edited body of a function back into the library."""

from __future__ import annotations

from dfgraph.core.attributes import Function
from dfgraph.core.edges import parse_edge
from dfgraph.core.function_defs import FlatFunction, complete_function
from dfgraph.transforms.editing import Editor
from dfgraph_proto import FunctionDef

# They describe the original's arguments, or offer TensorFlow a twin that takes those.
_STALE_ATTRS = ("_input_shapes", "api_implements", "api_preferred_device", "_implements")


def define(body: Editor, flat: FlatFunction, name: str, original: Function) -> Function:
    """Add a function with the nodes of `body` and the signature of `flat`, named like `name`."""
    library = body.library
    while name in library:
        name += "_"
    source = library[original.name]
    attrs = {key: value for key, value in source.attr.items() if key not in _STALE_ATTRS}
    definition = FunctionDef(attr=attrs, control_ret=source.control_ret)
    signature = definition.signature
    signature.name, signature.is_stateful = name, source.signature.is_stateful
    signature.control_output[:] = source.signature.control_output
    arguments = {each.name for each in flat.arguments}
    for node in body.sweep():
        if node.name not in arguments:
            node.write(definition.node_def.add())
    results = {
        body.free_name(f"result_{index}"): (edge, body.dtype(parse_edge(edge)))
        for index, edge in enumerate(flat.results)
    }
    complete_function(definition, library, flat.arguments, results)
    body.header.library.function.append(definition)
    return Function(name)
