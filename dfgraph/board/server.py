"""Starting and stopping TensorBoard, in a process of its own."""

from __future__ import annotations

import html
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

DEFAULT_PORT = 6006
DEFAULT_HOST = "localhost"

_START_SECONDS = 120
_LOAD_SECONDS = 10
_STOP_SECONDS = 10
_SAMPLED_PLUGINS = ("scalars", "histograms", "images", "audio", "text", "pr_curves", "mesh")
_SHOW_EVERYTHING = (
    # With 0, which is said to mean all, the Python loader shows nothing.
    "--samples_per_plugin=" + ",".join(f"{name}={(1 << 31) - 1}" for name in _SAMPLED_PLUGINS),
    # Otherwise that loader follows only the newest file of a run.
    "--reload_multifile=true",
    "--reload_multifile_inactive_secs=-1",
)
_PROGRAM = Path(__file__).with_name("program.py")
# The compiled loader would serve the logs to every user, on a port of its own.
_PRIVATE = ("--private", "--load_fast=false")


@dataclass(frozen=True)
class Board:
    """A running TensorBoard. `changes` say how the graph was arranged in order to draw it.

    It stops at `close`, at the end of a `with` block, or with this process. A notebook shows it.
    """

    url: str
    process: subprocess.Popen[bytes]
    changes: Sequence[str] = ()
    dashboard: str = ""
    """The name of a dashboard that has data, if any has."""
    _cleanup: ExitStack = field(default_factory=ExitStack, repr=False)

    @property
    def start_url(self) -> str:
        """The address to open first."""
        return f"{self.url}#{self.dashboard}" if self.dashboard else self.url

    @property
    def graphs_url(self) -> str:
        """The address of the Graphs dashboard."""
        return f"{self.url}#graphs"

    def wait(self) -> None:
        """Block until Ctrl-C. Raise `RuntimeError` if TensorBoard ends first."""
        try:
            while self.process.poll() is None:
                time.sleep(0.2)  # On Windows, Ctrl-C does not interrupt waiting for a process.
        except KeyboardInterrupt:
            return
        if self.process.returncode:
            raise RuntimeError(f"TensorBoard stopped with exit code {self.process.returncode}.")

    def close(self) -> None:
        """Stop TensorBoard, and remove what was written for it."""
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _repr_html_(self) -> str:
        address = self.start_url
        if proxy := os.environ.get("TENSORBOARD_PROXY_URL"):  # As for TensorBoard's own magic.
            address = f"{proxy.replace('%PORT%', str(urlsplit(self.url).port))}#{self.dashboard}"
        return f'<iframe src="{html.escape(address)}" width="100%" height="800"></iframe>'


def is_shared(host: str, flags: Sequence[str]) -> bool:
    """Whether the user has named an address, and so admits whoever can reach it."""
    return host != DEFAULT_HOST or "--bind_all" in flags


@contextmanager
def running(
    port: int | None, host: str, flags: Sequence[str]
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Run TensorBoard for the length of a block, and yield its address and its process."""
    # -P keeps the script's neighbours from hiding the modules that TensorBoard imports.
    command = [sys.executable, "-P", str(_PROGRAM), *(() if is_shared(host, flags) else _PRIVATE)]
    command += _SHOW_EVERYTHING
    command += [] if port is None else [f"--port={port}"]
    command += [] if "--bind_all" in flags else [f"--host={host}"]
    with tempfile.TemporaryDirectory(prefix="dfgraph-", ignore_cleanup_errors=True) as scratch:
        log = Path(scratch, "tensorboard.log")
        with log.open("wb") as sink:
            # In a session of its own, it outlasts the interruption of a notebook's cell.
            process = subprocess.Popen(
                [*command, *flags],
                stdin=subprocess.PIPE,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )
        with process:
            try:
                yield _announced_url(process, log, port), process
            finally:
                _stop(process)


def await_data(url: str, dashboard: str) -> None:
    """Give TensorBoard some time to load a dashboard. Opened sooner, it says that it is empty."""
    address, deadline = urlsplit(url), time.monotonic() + _LOAD_SECONDS
    connection = http.client.HTTPConnection(address.netloc, timeout=_LOAD_SECONDS)
    with closing(connection), suppress(OSError, http.client.HTTPException, ValueError):
        while time.monotonic() < deadline:
            connection.request("GET", f"{address.path}data/plugins_listing")
            if json.load(connection.getresponse()).get(dashboard, {}).get("enabled"):
                return
            time.sleep(0.1)


def _announced_url(process: subprocess.Popen[bytes], log: Path, port: int | None) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        has_ended = process.poll() is not None
        said = log.read_text("utf-8", errors="replace").strip()
        if has_ended and "already in use" in said:
            raise OSError(f"Port {port} is in use. Choose another port, or 0 for any free one.")
        if has_ended:
            raise RuntimeError("TensorBoard did not start: " + said.rpartition("\n")[2])
        if found := re.search(r"TensorBoard \S+ at (http://\S+/) ", said):
            return re.sub(r"//(0\.0\.0\.0|\[::\]):", "//localhost:", found[1])
        time.sleep(0.1)
    raise TimeoutError(f"TensorBoard did not start within {_START_SECONDS} seconds.")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
