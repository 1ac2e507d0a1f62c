"""MNIST, or any data in its IDX files, read from a folder and served in batches."""

from __future__ import annotations

import gzip
import math
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfgraph.core import dtypes
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.graph import get_default_graph
from dfgraph_proto.files import StrPath
from dfgraph_proto.limits import limits

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"
_FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_FAKE_EXAMPLES = 10000


class DataSet:
    """Images and their labels. As float32, pixels are scaled to lie between 0 and 1."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: DTypeLike = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        dtype = dtypes.as_dtype(dtype).base_dtype
        if dtype not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"The dtype of images must be uint8 or float32, got {dtype.name}.")
        if len(images) != len(labels):
            raise ValueError(f"There are {len(images)} images, but {len(labels)} labels.")
        # Batches are drawn by NumPy's global generator, and follow `tf.set_random_seed`.
        seed = get_default_graph().seed if seed is None else seed
        if seed is not None:
            np.random.seed(seed % (2**31 - 1))
        if reshape and not fake_data:
            images = images.reshape(len(images), math.prod(images.shape[1:]))
        if dtype is dtypes.float32 and not fake_data:
            images = images.astype(np.float32) * np.float32(1 / 255)
        # Programs assign to the private names to swap in data of their own.
        self._images, self._labels = images, labels
        self._num_examples = _FAKE_EXAMPLES if fake_data else len(images)
        self._epochs_completed = 0
        self._index_in_epoch = 0
        self.one_hot = one_hot

    @property
    def images(self) -> Any:
        return self._images

    @property
    def labels(self) -> Any:
        return self._labels

    @property
    def num_examples(self) -> int:
        return self._num_examples

    @property
    def epochs_completed(self) -> int:
        return self._epochs_completed

    def next_batch(
        self, batch_size: int, fake_data: bool = False, shuffle: bool = True
    ) -> tuple[Any, Any]:
        """Return the next images and labels. A batch runs on from one epoch into the next."""
        if fake_data:
            label = [1] + [0] * 9 if self.one_hot else 0
            return [[1] * 784] * batch_size, [label] * batch_size
        if shuffle and self._epochs_completed == self._index_in_epoch == 0:
            self._shuffle()
        left = self._num_examples - self._index_in_epoch
        if batch_size <= left:
            return self._take(batch_size)
        images, labels = self._take(left)
        self._epochs_completed += 1
        self._index_in_epoch = 0
        if shuffle:
            self._shuffle()
        more_images, more_labels = self._take(min(batch_size - left, self._num_examples))
        return np.concatenate([images, more_images]), np.concatenate([labels, more_labels])

    def _take(self, count: int) -> tuple[Any, Any]:
        rows = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch = rows.stop
        return self._images[rows], self._labels[rows]

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def dense_to_one_hot(labels_dense: Any, num_classes: int) -> Any:
    """Return a row per label, with a one at the label's place."""
    return np.eye(num_classes)[np.ravel(labels_dense)]


def read_data_sets(
    train_dir: StrPath,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: DTypeLike = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = DEFAULT_SOURCE_URL,
) -> Datasets:
    """Read the four IDX files in `train_dir`, gzipped or not. Nothing is downloaded."""

    def data_set(images: Any, labels: Any) -> DataSet:
        labels = dense_to_one_hot(labels, 10) if one_hot and not fake_data else labels
        return DataSet(images, labels, fake_data, one_hot, dtype, reshape, seed)

    if fake_data:
        return Datasets(data_set([], []), data_set([], []), data_set([], []))
    paths = _find_files(Path(train_dir), source_url or DEFAULT_SOURCE_URL)
    images, labels, test_images, test_labels = map(_read_idx, paths, (3, 1, 3, 1))
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size must be from 0 to {len(images)}, got {validation_size}.")
    return Datasets(
        data_set(images[validation_size:, ..., None], labels[validation_size:]),
        data_set(images[:validation_size, ..., None], labels[:validation_size]),
        data_set(test_images[..., None], test_labels),
    )


def load_mnist(train_dir: str = "MNIST-data") -> Any:
    """Call `read_data_sets` with its defaults."""
    return read_data_sets(train_dir)


def _find_files(folder: Path, source_url: str) -> list[Path]:
    found = {
        name: folder / spelling
        for name in _FILES
        for spelling in (name.replace("-idx", ".idx"), name, f"{name}.gz")
        if (folder / spelling).is_file()
    }
    if missing := [f"{name}.gz" for name in _FILES if name not in found]:
        raise FileNotFoundError(
            f"{folder} lacks the MNIST files {', '.join(missing)}. dfgraph downloads nothing: "
            f"get them from {source_url} and put them in that folder."
        )
    return list(found.values())


def _read_idx(path: Path, rank: int) -> Any:
    with path.open("rb") as stored:
        file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(b"\x1f\x8b") else stored
        try:
            magic, *shape = struct.unpack(f">{1 + rank}I", file.read(4 + 4 * rank))
            if magic != 0x800 + rank:
                raise ValueError(f"it is no IDX file of bytes in {rank} dimensions")
            limits.check("file_bytes", math.prod(shape), "its content")
            return np.frombuffer(bytearray(file.read(math.prod(shape))), np.uint8).reshape(shape)
        except (EOFError, ValueError, gzip.BadGzipFile, struct.error, zlib.error) as error:
            raise ValueError(f"{path} is damaged: {error}. Get a new copy.") from None
