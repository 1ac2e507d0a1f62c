"""`SqlDataset`: the rows of a query."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from dfgraph.api.data import structure
from dfgraph.api.data.dataset import Dataset
from dfgraph.ops.kit import DType, TensorLike, dtypes


class SqlDataset(Dataset):
    """The rows of an SQLite query, as scalars of `output_types`. NULL gives zero or ""."""

    def __init__(
        self,
        driver_name: TensorLike,
        data_source_name: TensorLike,
        query: TensorLike,
        output_types: Any,
    ) -> None:
        types = list(map(dtypes.as_dtype, structure.leaves(output_types)))

        def rows(driver: bytes, path: bytes, statement: bytes) -> Iterator[Any]:
            if driver != b"sqlite":
                raise ValueError(f"The only driver is 'sqlite', got {driver.decode()!r}.")
            if not os.path.exists(path):  # SQLite would create it.
                raise ValueError(f"There is no database at {os.fsdecode(path)!r}.")
            # Any thread may read the next row, though only one at a time.
            with closing(sqlite3.connect(path, check_same_thread=False)) as database:
                database.text_factory = bytes
                for row in database.execute(statement.decode()):
                    if len(row) != len(types):
                        raise ValueError(f"The query has {len(row)} columns, not {len(types)}.")
                    yield structure.packed(output_types, map(_converted, row, types))

        shapes = structure.mapped(lambda _: [], output_types)
        made = Dataset.from_generator(
            rows, output_types, shapes, (driver_name, data_source_name, query)
        )
        super().__init__(made._variant_tensor, made.element_spec)


def _converted(value: Any, dtype: DType) -> Any:
    if dtype is dtypes.string:
        return value if isinstance(value, bytes) else "" if value is None else str(value)
    return dtype.numpy.type(value or 0)
