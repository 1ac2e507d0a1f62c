"""Writing the edited body of a function back into the library."""

from __future__ import annotations

from dfgraph.core.attributes import Function
from dfgraph.core.function_defs import FlatFunction
from dfgraph.core.importer import Edge, parse_edge
from dfgraph.core.library import LibraryCall
from dfgraph.transforms.editing import Editor, Node
from dfgraph_proto import FunctionDef

# They describe the original's arguments, or offer TensorFlow a twin that takes those.
_STALE_ATTRS = ("_input_shapes", "api_implements", "api_preferred_device", "_implements")


def define(body: Editor, flat: FlatFunction, name: str, original: Function) -> Function:
    """Add a function with the nodes of `body` and the ends of `flat`, under a name like `name`."""
    library = body.library
    while name in library:
        name += "_"
    source = library[original.name]
    attrs = {key: value for key, value in source.attr.items() if key not in _STALE_ATTRS}
    definition = FunctionDef(attr=attrs, control_ret=source.control_ret)
    signature = definition.signature
    signature.name, signature.is_stateful = name, source.signature.is_stateful
    signature.control_output[:] = source.signature.control_output
    for argument in flat.arguments:
        signature.input_arg.add(name=argument.name, type=argument.attr["dtype"].type)
        definition.attr["_input_shapes"].list.shape.append(argument.attr["shape"].shape)
    texts: dict[Edge, str] = {(each.name, 0): each.name for each in flat.arguments}
    nodes = [node for node in body.sweep() if (node.name, 0) not in texts]
    for node in nodes:
        texts.update({(node.name, at): text for at, text in enumerate(_output_texts(node))})
    for node in nodes:
        node.write(definition.node_def.add(), texts.__getitem__)
    for index, edge in enumerate(map(parse_edge, flat.results)):
        result = body.free_name(f"result_{index}")
        signature.output_arg.add(name=result, type=body.dtype(edge).base_dtype.as_datatype_enum)
        definition.ret[result] = texts[edge]
    body.header.library.function.append(definition)
    return Function(name)


def _output_texts(node: Node) -> list[str]:
    """Within a function, an edge is spelled `node:output_name:index`."""
    spec = node.spec
    if spec is None or isinstance(spec, LibraryCall):
        counts = node.library.output_counts(node.stored)
    else:
        counts = {arg.name: len(arg.dtypes_in(spec.attrs)) for arg in spec.signature.outputs}
    return [f"{node.name}:{name}:{at}" for name, count in counts.items() for at in range(count)]
