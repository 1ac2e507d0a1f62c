"""The script that runs stock TensorBoard. It imports nothing of dfgraph's, so it starts sooner.

With `--private` as its first argument, it answers only the user who started it.
"""

from __future__ import annotations

import os
import socket
import sys
import threading
from collections import deque
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import psutil
from absl import app
from tensorboard import main_lib, program
from tensorboard.plugins.base_plugin import FlagsError

_REFUSAL = b"This TensorBoard admits only its user's programs. --host 127.0.0.1 admits others.\n"

_last_client: deque[psutil.Process] = deque(maxlen=1)


def _owners(port: int, peer_port: int) -> set[int]:
    """Return the users who have a socket connected from `port` to `peer_port`."""
    ends = f":{port:04X}", f":{peer_port:04X}"
    tables = (path.read_text() for path in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table.splitlines())
    return {int(row[7]) for row in rows if (row[1][-5:], row[2][-5:]) == ends}


def is_own_socket(client: Any, server: Any) -> bool:
    """Whether this user has the socket that connects these addresses. Only Linux lists that."""
    # A table that changes while it is read may skip a row. A browser outside WSL has none.
    found = _owners(client[1], server[1]) or _owners(client[1], server[1])
    return found <= {os.geteuid(), 0}  # Root can read the files anyway, and relays for others.


def is_own_process(client: Any, server: Any) -> bool:
    """Whether a process of this user has a connection between these addresses."""
    user, ends = psutil.Process().username(), _plain(client, server)
    for process in chain(_last_client.copy(), psutil.process_iter()):
        with suppress(psutil.Error, OSError):  # It has ended, or is another user's.
            held = process.net_connections("tcp") if process.username() == user else []
            if any(each.raddr and _plain(each.laddr, each.raddr) == ends for each in held):
                _last_client.append(process)
                return True
    return False


def _plain(*addresses: Any) -> list[tuple[str, int]]:
    return [(host.removeprefix("::ffff:"), port) for host, port, *_ in addresses]


class PrivateServer(program.WerkzeugServer):  # type: ignore[misc]
    """Refuses the connections of this computer's other users."""

    def finish_request(self, request: socket.socket, client_address: Any) -> None:
        is_own = is_own_socket if sys.platform == "linux" else is_own_process
        if is_own(client_address, request.getsockname()):
            super().finish_request(request, client_address)
        else:
            request.recv(1 << 16)  # Closing with the request unread would lose the reply.
            request.sendall(b"HTTP/1.0 403 Forbidden\r\n\r\n" + _REFUSAL)


def _end_with(pipe: int) -> None:
    """The pipe closes when the parent ends, even by a kill, as when a notebook restarts."""
    os.read(pipe, 1)
    os._exit(0)


def main(arguments: list[str]) -> None:
    threading.Thread(target=_end_with, args=[os.dup(0)], daemon=True).start()
    # On Windows, loading a library waits for any read of the standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    main_lib.global_init()
    is_private = arguments[:1] == ["--private"]
    server = PrivateServer if is_private else program.WerkzeugServer
    board = program.TensorBoard(server_class=program.with_port_scanning(server))
    try:
        app.run(board.main, ["tensorboard", *arguments[is_private:]], flags_parser=board.configure)
    except FlagsError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
