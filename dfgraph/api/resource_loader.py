"""`tf.resource_loader`: files that lie beside the calling module."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from dfgraph.api.importing import declare_namespace

__all__ = ["get_data_files_path", "get_path_to_datafile", "load_resource", "readahead_file_path"]


def _folder_of_caller() -> str:
    return os.path.dirname(sys._getframe(2).f_code.co_filename)


def get_data_files_path() -> str:
    """Return the folder of the calling module."""
    return _folder_of_caller()


def get_path_to_datafile(path: str) -> str:
    """Return the place of a file, given its path from the calling module."""
    return os.path.join(_folder_of_caller(), path)


def load_resource(path: str) -> bytes:
    """Return the contents of a file. A relative path starts at the package, here dfgraph."""
    return (Path(__file__).parents[1] / path).read_bytes()


def readahead_file_path(path: str, readahead: str = "128M") -> str:
    """Return `path`, as TensorFlow does."""
    return path


declare_namespace(__name__)
