"""Calling one function on many inputs, in Dask's workers."""

from __future__ import annotations

import gc
import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import dask.config
import dask.system
from distributed import Client, KilledWorker, Nanny, SpecCluster, as_completed
from distributed.comm import CommClosedError

from dfgraph.cluster import credentials
from dfgraph.cluster.dask_nodes import DaskScheduler, DaskWorker
from dfgraph.cluster.links import FailFastClient
from dfgraph.cluster.tasks import LOOPBACK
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
    """Lend the given client, one for the given address, or one for a process per usable core."""
    if isinstance(cluster, Client):
        yield cluster
    elif cluster is not None:
        address, security = credentials.route(cluster)
        try:
            client = FailFastClient(address, security=security, set_as_default=False)
        except OSError as error:
            raise credentials.failure_to_connect(address, error) from None
        with client:
            yield client
    else:
        workers = min(most_workers, dask.system.cpu_count())
        with local_cluster(workers) as local, Client(local, set_as_default=False) as client:
            yield client
        # Dask's objects form cycles. One that is left until Python exits stalls it for seconds.
        gc.collect()


@contextmanager
def local_cluster(workers: int) -> Iterator[SpecCluster]:
    """Lend single-threaded workers on loopback that admit only this job. Dead ones restart."""
    with (
        tempfile.TemporaryDirectory(prefix="dfgraph-", ignore_cleanup_errors=True) as scratch,
        dask.config.set(_LOCAL_SETTINGS),
    ):
        security = credentials.from_file(Path(scratch, "job.pem"))
        # Dask imports from its scratch folder, which by default lies in one that all users share.
        shared = {"security": security, "local_directory": scratch, "dashboard": False}
        shared |= {"protocol": "tls://", "host": LOOPBACK, "port": 0}
        quiet = {"silence_logs": logging.ERROR}
        worker = {"worker_class": DaskWorker, "nthreads": 1, "memory_limit": 0, **shared, **quiet}
        with SpecCluster(
            scheduler={"cls": DaskScheduler, "options": shared},
            workers={number: {"cls": Nanny, "options": worker} for number in range(workers)},
            security=security,
            **quiet,
        ) as cluster:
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
