"""The public names, signatures and flags as text. Run as a module, it rewrites `surface.txt`.

A line is `name` or `name(parameters)`. Defaults that are plain literals are spelled out.
"""

import ast
import enum
import importlib
import inspect
import pkgutil
import re
from pathlib import Path
from types import ModuleType

import click

from dfgraph.api.namespaces import MODULES, TOOLS
from dfgraph_cli.main import main

SNAPSHOT = Path(__file__).with_name("surface.txt")

ROOTS = ["dfgraph", *(f"dfgraph.{name}" for name in MODULES if name not in TOOLS)]
ROOTS += ["dfgraph.contrib.slim.learning", "dfgraph.train.experimental"]

# dfgraph's own names outside those namespaces, by module. The manual must show each of them.
MANUAL = {
    "dfgraph.board": "view",
    "dfgraph.exporting": "export_graph",
    "dfgraph.formats": "read_model",
    "dfgraph.formats.collections": "register_proto_function",
    "dfgraph.inspection": "describe inputs likely_outputs",
    "dfgraph.inspection.details": "detail",
    "dfgraph.inspection.differences": "diff_models",
    "dfgraph.inspection.numerics": "NumericsChecker",
    "dfgraph.inspection.plans": "plan_of",
    "dfgraph.inspection.profiling": "Profiler",
    "dfgraph.ops.kit": "Dims DType Kernel Op Tensor TensorLike apply one_of op",
    "dfgraph.optimizing": "optimize_model",
    "dfgraph.runtime.tracing": "costs_by",
    "dfgraph.scripts": "answering_tensorflow run_script",
    "dfgraph.transforms": """bind change_shapes check_size compare_outputs cut drop_identities
        embed_tables expose_state fold_batch_norms fold_constants freeze freeze_tables
        freeze_variables inline_functions merge_duplicates optimize pipeline_ends prune
        remove_dead_branches repair_ref_ops resolve strip_default_attributes strip_devices""",
    "dfgraph_writer": """Damage GlobalSummaryWriter SummaryWriter install read_events run_table
        scalar_table""",
    "dfgraph_writer.points": "read_points",
}

# Members that serve the library itself, and that neither TensorFlow nor the manual has.
_HELPERS = re.compile(
    r".*\.(assemble|components|with_components|as_tensor|derive|encoded|error_class|index_keys)"
    r"|.*(Error\.(code|of)|DType\.numpy|TensorShape\.sizes|VariableScope\.full_name)"
    r"|.*\.Variable\.(as_graph_element|is_resource|resource_by_default|save_slice_info)"
    r"|.*\.(\w+_initializer|initializers\.\w+)\.(build|dtype)"
    r"|.*(Conv|Pooling)\dD\w*\.(function|rank)|.*Session\.(closed|extend)"
)

# These classes also have members for the library's own use, so the public ones are listed.
_MEMBERS = {
    "Graph": """add_to_collection add_to_collections as_default as_graph_def as_graph_element
        clear_collection colocate_with container control_dependencies device finalize
        get_all_collection_keys get_collection get_collection_ref get_name_scope
        get_operation_by_name get_operations get_tensor_by_name gradient_override_map
        graph_def_versions name_scope unique_name version""",
    "Op": "bind grad infer_shape kernel",
    "Operation": """control_inputs device get_attr graph inputs name node_def outputs run type
        values""",
    "Tensor": "consumers device dtype eval get_shape graph name op set_shape shape value_index",
}


def _is_ours(value):
    module = getattr(value, "__module__", None) or ""
    return module.startswith("dfgraph") and not module.endswith("_pb2")


def _public_names(module):
    if module.__name__.endswith(".raw_ops"):  # docs/ops.md lists them.
        return []
    if hasattr(module, "__all__"):
        return module.__all__
    if not hasattr(module, "__path__"):  # What a plain module imports is not its own.
        return [
            name
            for name, value in vars(module).items()
            if name[0] != "_" and getattr(value, "__module__", None) == module.__name__
        ]
    return [
        name
        for name in dir(module)  # With those that load on first use.
        if name[0] != "_"
        and name not in ("Any", "annotations")
        and not isinstance(getattr(module, name), ModuleType)
    ]


class _Unspelled:
    def __repr__(self):
        return "..."


def _bare(parameter):
    default = parameter.default
    if default is not parameter.empty and type(default) not in (type(None), bool, int, float, str):
        default = _Unspelled()
    return parameter.replace(annotation=parameter.empty, default=default)


def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([_bare(each) for each in parameters if each.name != "self"]))


def _members(cls):
    if cls.__name__ in _MEMBERS:
        return [name for name in _MEMBERS[cls.__name__].split() if hasattr(cls, name)]
    if issubclass(cls, enum.Enum):
        return list(cls.__members__)
    bases = filter(_is_ours, cls.__mro__)
    return sorted({name for base in bases for name in vars(base) if name[0] != "_"})


def _describe(name, value):
    if isinstance(value, ModuleType):
        yield name, ""
        if name not in ROOTS and value.__name__.startswith("dfgraph."):  # Not `compat.v1`.
            yield from _describe_module(name, value)
    elif inspect.isclass(value) and _is_ours(value):
        is_built = _is_ours(value.__init__) and value.__name__ not in ("Op", "Operation", "Tensor")
        yield name, _parameters(value.__init__) if is_built else ""
        for member in _members(value):
            found = getattr(value, member, None)
            is_method = inspect.isfunction(found) or inspect.ismethod(found)
            yield f"{name}.{member}", _parameters(found) if is_method else ""
    else:
        yield name, _parameters(value) if inspect.isfunction(value) and _is_ours(value) else ""


def _describe_module(name, module):
    for member in _public_names(module):
        yield from _describe(f"{name}.{member}", getattr(module, member))


def _describe_command(name, command):
    """A command's parameters are its arguments and its required options. A flag takes no value."""
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    options = [each for each in command.params if isinstance(each, click.Option)]
    parameters = [each.name + ("" if each.required else "=...") for each in arguments]
    if required := [each.name for each in options if each.required]:
        parameters += ["*", *required]
    yield name, f"({', '.join(parameters)})"
    for option in options:
        for flag in option.opts + option.secondary_opts:
            yield f"{name} {flag}", "()" if option.is_flag else "(value)"
            for choice in getattr(option.type, "choices", ()):
                yield f"{name} {flag} {choice}", ""
    for word, inner in getattr(command, "commands", {}).items():
        yield from _describe_command(f"{name} {word}", inner)


def current():
    """Return the parameters, or "", of everything that is public today."""
    found = dict(_describe_command("dfg", main))
    for root in ROOTS:
        found.update(_describe_module(root, importlib.import_module(root)))
    for module, names in MANUAL.items():
        for name in names.split():
            found.update(_describe(f"{module}.{name}", pkgutil.resolve_name(f"{module}:{name}")))
    return {name: text for name, text in found.items() if not _HELPERS.fullmatch(name)}


def pinned():
    """Return the same for the snapshot."""
    lines = [line.partition("(") for line in SNAPSHOT.read_text(encoding="utf-8").splitlines()]
    return {name: bracket + rest for name, bracket, rest in lines}


def _parsed(parameters):
    """Return the positional names, all defaults by name, and whether there is `*a` and `**k`."""
    tree = ast.parse(f"def f{parameters}: pass").body[0].args
    positional = [each.arg for each in tree.posonlyargs + tree.args]
    values = [None] * (len(positional) - len(tree.defaults)) + tree.defaults + tree.kw_defaults
    names = positional + [each.arg for each in tree.kwonlyargs]
    defaults = {name: x and ast.unparse(x) for name, x in zip(names, values, strict=True)}
    return positional, defaults, bool(tree.vararg), bool(tree.kwarg)


def still_accepts(old, new):
    """Return whether every call that fitted the `old` parameters means the same with the `new`."""
    if old in ("", new) or not new:
        return old in ("", new)
    old_order, old_defaults, had_rest, had_keywords = _parsed(old)
    order, defaults, has_rest, has_keywords = _parsed(new)
    return (
        (order if had_rest else order[: len(old_order)]) == old_order
        and has_rest >= had_rest
        and has_keywords >= had_keywords
        and all(
            name in defaults and x in (None, defaults[name]) for name, x in old_defaults.items()
        )
        and all(x or name in old_defaults for name, x in defaults.items())
    )


def broken(before, now):
    """Return a line for each promise of `before` that `now` does not keep."""
    return [
        f"{name}{old} is now {now.get(name, 'gone') or 'no function'}"
        for name, old in before.items()
        if name not in now or not still_accepts(old, now[name])
    ]


if __name__ == "__main__":
    surface = current()
    for line in broken(pinned() if SNAPSHOT.exists() else {}, surface):
        print("This breaks a promise:", line)
    text = "".join(f"{name}{parameters}\n" for name, parameters in sorted(surface.items()))
    SNAPSHOT.write_text(text, encoding="utf-8", newline="\n")
