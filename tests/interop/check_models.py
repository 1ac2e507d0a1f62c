"""Check that published models give their recorded outputs after each transform.

    python tests/interop/check_models.py MODELS [--tensorflow PYTHON]

MODELS has a folder for each model, with its files, a `case.json` that lists its runs, and their
arrays in `io.npz`. Each model is frozen, optimized, and taken to text and back by `dfg`.
The results run in dfgraph and, given a Python that has it, in TensorFlow.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

FORMS = ("frozen", "optimized", "reread")


def read_array(arrays, key):
    """Strings are stored as their lengths and their joined bytes."""
    if key in arrays:
        return arrays[key]
    lengths, data = arrays[f"{key}.lengths"], arrays[f"{key}.bytes"].tobytes()
    ends = zip(lengths.flat, np.cumsum(lengths), strict=True)
    return np.array([data[end - n : end] for n, end in ends], object).reshape(lengths.shape)


def runs_by_tensor(case, meta_graph):
    """Return each run's feeds and fetches, from tensor names to the keys of their arrays."""
    runs = []
    for run in case["runs"]:
        feeds, fetches = run["feeds"], run["fetches"]
        if "signature" in run:
            signature = meta_graph.signature_def[run["signature"]]
            feeds = {signature.inputs[name].name: key for name, key in feeds.items()}
            fetches = {signature.outputs[name].name: key for name, key in fetches.items()}
        runs.append({"feeds": feeds, "fetches": fetches})
    return runs


def changes_state(case, graph, runs):
    from dfgraph.runtime.ir import prune

    if case["init_ops"] or any(run.get("targets") for run in case["runs"]):
        return True
    find = graph.get_tensor_by_name
    plan_graphs = [prune([*map(find, x["feeds"])], [*map(find, x["fetches"])], []) for x in runs]
    return any(node.spec.mutates for ir in plan_graphs for node in ir.nodes)


def dfg(*arguments):
    from click.testing import CliRunner

    from dfgraph_cli.main import main

    result = CliRunner().invoke(main, list(map(str, arguments)))
    if result.exit_code:
        raise RuntimeError(f"dfg {arguments[0]}: {result.output.strip()}")
    return result.stdout


def transform(folder, scratch):
    """Write the model's three forms for each of its runs; return what to check, if anything."""
    from dfgraph.formats import read_model

    case = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    model, tags = folder / case["model"], ",".join(case.get("tags", ()))
    stored = read_model(model, tags or None)
    runs = runs_by_tensor(case, stored.meta_graph)
    if changes_state(case, stored.graph, runs):
        return []
    checks = []
    for number, run in enumerate(runs):
        paths = {form: scratch / f"{folder.name}-{number}-{form}.pb" for form in FORMS}
        text = paths["frozen"].with_suffix(".pbtxt")
        common = [model, "--outputs", ",".join(run["fetches"]), *(["--tags", tags] if tags else [])]
        dfg("export", *common, "--freeze", "-o", paths["frozen"])
        dfg("optimize", *common, "--inputs", ",".join(run["feeds"]), "-o", paths["optimized"])
        dfg("export", paths["frozen"], "-o", text)
        dfg("export", text, "-o", paths["reread"])
        shared = run | {"folder": str(folder), "tolerance": case["tolerance"]}
        checks += [shared | {"form": form, "path": str(path)} for form, path in paths.items()]
    return checks


def check(tf, path, folder, feeds, fetches, tolerance, form):
    with np.load(Path(folder, "io.npz")) as stored:
        arrays = dict(stored)
    config = tf.ConfigProto(allow_soft_placement=True)
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        tf.import_graph_def(tf.GraphDef.FromString(Path(path).read_bytes()), name="")
        given = {name: read_array(arrays, key) for name, key in feeds.items()}
        values = session.run(list(fetches), given)
    for value, key in zip(values, fetches.values(), strict=True):
        want = read_array(arrays, key)
        got = np.asarray(value, object if isinstance(value, bytes) else None)
        if want.dtype.kind == "f":
            atol = tolerance["scaled_atol"] * np.abs(want).max(initial=0)
            np.testing.assert_allclose(got, want, tolerance["rtol"], atol, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


def check_all(module, checks):
    """Print the failures and a count for each form, and return whether all passed."""
    tf = importlib.import_module(module)
    failed = {form: set() for form in FORMS}
    for each in checks:
        try:
            check(tf, **each)
        except Exception as error:
            failed[each["form"]].add(each["folder"])
            print(f"FAIL {Path(each['path']).stem} in {module}: {brief(error)}", flush=True)
    total = len({each["folder"] for each in checks})
    counts = ", ".join(f"{form} {total - len(failed[form])}/{total}" for form in FORMS)
    print(f"{module}: {counts}", flush=True)
    return not any(failed.values())


def brief(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", type=Path)
    parser.add_argument("--tensorflow", metavar="PYTHON", help="a Python that has TensorFlow")
    parser.add_argument("--only", default="*", metavar="GLOB", help="check only these models")
    parser.add_argument("--listed", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.listed:  # This is the process that has TensorFlow, and `models` lists the checks.
        return check_all("tensorflow.compat.v1", json.loads(arguments.models.read_text()))
    checks, passed = [], True
    with tempfile.TemporaryDirectory() as scratch:
        for case in sorted(arguments.models.glob(f"{arguments.only}/case.json")):
            try:
                if not (found := transform(case.parent, Path(scratch))):
                    print(f"Skipped {case.parent.name}: its runs change its state.", flush=True)
                checks += found
            except RuntimeError as error:
                print(f"FAIL {case.parent.name}: {brief(error)}", flush=True)
                passed = False
        passed &= check_all("dfgraph", checks) and bool(checks)
        if arguments.tensorflow:
            (listed := Path(scratch, "checks.json")).write_text(json.dumps(checks))
            settings = {"TF_ENABLE_ONEDNN_OPTS": "0", "TF_CPP_MIN_LOG_LEVEL": "3"}
            command = [arguments.tensorflow, __file__, listed, "--listed"]
            passed &= not subprocess.run(command, env=os.environ | settings, check=False).returncode
    return passed


if __name__ == "__main__":
    sys.exit(not main())
