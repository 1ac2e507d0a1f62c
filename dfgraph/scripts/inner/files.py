"""`lib.io.file_io` and `pywrap_tensorflow.EventsWriter`."""

from __future__ import annotations

import os
from typing import Any

from dfgraph.api import gfile, summary
from dfgraph.api.compat import as_str

FileIO = gfile.GFile
copy = gfile.copy
create_dir = gfile.mkdir
delete_file = gfile.remove
delete_recursively = gfile.rmtree
file_exists = gfile.exists
get_matching_files = gfile.glob
is_directory = gfile.isdir
list_directory = gfile.listdir
recursive_create_dir = gfile.makedirs
rename = gfile.rename
stat = gfile.stat
walk = gfile.Walk


def read_file_to_string(filename: gfile.Path, binary_mode: bool = False) -> Any:
    with FileIO(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: gfile.Path, file_content: str | bytes) -> None:
    with FileIO(filename, "w") as file:
        file.write(file_content)


def atomic_write_string_to_file(
    filename: str, contents: str | bytes, overwrite: bool = True
) -> None:
    partial = f"{filename}.tmp{os.urandom(8).hex()}"
    write_string_to_file(partial, contents)
    try:
        rename(partial, filename, overwrite)
    finally:
        if file_exists(partial):
            delete_file(partial)


class EventsWriter:
    """Writes an event file in the folder of `prefix`."""

    def __init__(self, prefix: str | bytes) -> None:
        writer = summary.FileWriter(os.path.dirname(as_str(prefix)) or ".")
        self.WriteEvent, self.Flush, self.Close = writer.add_event, writer.flush, writer.close
