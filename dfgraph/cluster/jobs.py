"""Calling one function on many inputs, in Dask's workers."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from distributed import Client, LocalCluster, as_completed

from dfgraph.cluster.servers import LOOPBACK
from dfgraph.cluster.tasks import dask_address
from dfgraph.core import errors

_AHEAD = 4
"""How many inputs are on their way to each thread. A long job holds no more in memory."""


@contextmanager
def client_for(cluster: Client | str | None, most_workers: int) -> Iterator[Client]:
    """Lend the given client, one for the given address, or one for a process per core."""
    if isinstance(cluster, Client):
        yield cluster
    elif cluster is not None:
        try:
            client = Client(dask_address(cluster), set_as_default=False)
        except OSError as error:
            raise errors.UnavailableError.of(f"Cannot reach {cluster}: {error}") from None
        with client:
            yield client
    else:
        workers = min(most_workers, os.cpu_count() or 1)
        with local_cluster(workers) as local, Client(local, set_as_default=False) as client:
            yield client


def local_cluster(workers: int) -> LocalCluster:
    """Start single-threaded workers that listen on loopback alone, and restart if they die."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=LOOPBACK,
        scheduler_port=0,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.ERROR,
    )


def outcomes(
    client: Client, function: Callable[[Any], Any], inputs: Iterable[Any]
) -> Iterator[tuple[int, Any]]:
    """Yield each input's position with its result or its exception, as they finish.

    Dask gives the inputs of a worker that dies to another.
    """
    waiting, positions = enumerate(inputs), {}
    running = as_completed(loop=client.loop)

    def top_up() -> None:
        # Workers may join while the job runs.
        room = _AHEAD * max(1, sum(client.nthreads().values())) - len(positions)
        for position, item in islice(waiting, max(room, 0)):
            future = client.submit(function, item, pure=False)
            positions[future] = position
            running.add(future)

    top_up()
    for future in running:
        try:
            outcome = future.result()
        except Exception as error:
            if client.status != "running":
                raise errors.UnavailableError.of(f"Lost the scheduler: {error}") from None
            outcome = error
        yield positions.pop(future), outcome
        top_up()
