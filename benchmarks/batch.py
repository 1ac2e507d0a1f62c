"""The throughput of batch inference with two single-threaded workers, against one.

python benchmarks/batch.py mobilenet.pb
"""

import argparse
import time

import numpy as np
from distributed import Client

import dfgraph
from dfgraph.cluster.jobs import local_cluster
from dfgraph.formats import read_model
from dfgraph.inference.batch import map_model
from dfgraph.inference.model import Recipe

Inputs = list[dict[str, np.ndarray]]


def random_inputs(path: str, count: int) -> Inputs:
    """Return inputs of the model's shapes, with 1 for each size that it leaves open."""
    rng = np.random.default_rng(0)
    with dfgraph.load(path) as model:
        tensors = model.inputs.items()
    return [
        {name: rng.random([size or 1 for size in x.dims], np.float32) for name, x in tensors}
        for _ in range(count)
    ]


def throughput(recipe: Recipe, inputs: Inputs, workers: int, repeats: int) -> float:
    """Return the most inputs per second of any repeat, once every worker has the model."""
    with local_cluster(workers) as cluster, Client(cluster) as client:
        client.run(lambda given: recipe.load()(given), inputs[0])
        seconds = []
        for _ in range(repeats):
            start = time.perf_counter()
            map_model(recipe, inputs, client, progress=False)
            seconds.append(time.perf_counter() - start)
    return len(inputs) / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--inputs", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    recipe = Recipe.of(read_model(args.model), None, False).pinned()
    inputs = random_inputs(args.model, args.inputs)
    one, two = (throughput(recipe, inputs, workers, args.repeats) for workers in (1, 2))
    print(f"1 worker:  {one:.1f} inputs/s\n2 workers: {two:.1f} inputs/s, {two / one:.2f} times")


if __name__ == "__main__":
    main()
