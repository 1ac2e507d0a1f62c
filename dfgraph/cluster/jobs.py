"""Calling one function on many inputs, in Dask's workers."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import dask.config
from distributed import Client, KilledWorker, LocalCluster, as_completed
from distributed.comm import CommClosedError

from dfgraph.cluster.links import FailFastClient
from dfgraph.cluster.tasks import LOOPBACK, dask_address
from dfgraph.core import errors

_AHEAD = 4
"""How many inputs are on their way to each thread. A long job holds no more in memory."""

_LOCAL_SETTINGS = {
    # Dask would give up on a worker that a busy machine is slow to restart.
    "distributed.deploy.lost-worker-timeout": "1h",
    # It would also return each freed array to the system, so that every run faults its pages in.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def client_for(cluster: Client | str | None, most_workers: int) -> Iterator[Client]:
    """Lend the given client, one for the given address, or one for a process per core."""
    if isinstance(cluster, Client):
        yield cluster
    elif cluster is not None:
        try:
            client = FailFastClient(dask_address(cluster), set_as_default=False)
        except OSError as error:
            raise errors.UnavailableError.of(f"Cannot reach {cluster}: {error}") from None
        with client:
            yield client
    else:
        workers = min(most_workers, os.cpu_count() or 1)
        with local_cluster(workers) as local, Client(local, set_as_default=False) as client:
            yield client


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    """Lend single-threaded workers that listen on loopback alone, and restart if they die."""
    with (
        dask.config.set(_LOCAL_SETTINGS),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            scheduler_port=0,
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.ERROR,
        ) as cluster,
    ):
        yield cluster


def outcomes(
    client: Client, function: Callable[[Any], Any], inputs: Iterable[Any]
) -> Iterator[tuple[int, Any]]:
    """Yield each input's position with its result, or a `KilledWorker`, as they finish.

    Dask gives the inputs of a worker that dies to another.
    """
    waiting = enumerate(inputs)
    positions: dict[Any, int] = {}
    running = as_completed(loop=client.loop)

    def top_up() -> None:
        # Workers may join while the job runs.
        room = _AHEAD * max(1, sum(client.nthreads().values())) - len(positions)
        for position, item in islice(waiting, max(room, 0)):
            future = client.submit(function, item, pure=False)
            positions[future] = position
            running.add(future)

    try:
        top_up()
        for future in running:
            try:
                outcome = future.result()
            except KilledWorker as error:  # This input has been the end of several workers.
                outcome = error
            yield positions.pop(future), outcome
            top_up()
    except Exception as error:
        if client.status == "running" and not isinstance(error, CommClosedError):
            raise
        raise errors.UnavailableError.of(f"Lost the scheduler: {error}") from None
