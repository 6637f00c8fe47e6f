"""Parquet files, read a batch at a time however large their row groups are."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from clustervet.errors import InputError
from clustervet.tables.levels import is_ordered, level_orders
from clustervet.tables.parts import Batch, Part, batch_rows, block_rows, reachable
from clustervet.tables.survey import Source

_BUFFER_BYTES = 2**16


class ParquetPart(Part):
    """Consecutive row groups of one file."""

    def __init__(self, path: Path, groups: list[int]) -> None:
        self.path, self.groups = path, groups

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        try:
            with pq.ParquetFile(
                reachable(self.path), buffer_size=_BUFFER_BYTES, pre_buffer=False
            ) as file:
                names = file.schema_arrow.names
                by_name = len(set(names)) == len(names)
                wanted = [names[column] for column in columns] if by_name else None
                size = batch_rows(len(names))
                for batch in file.iter_batches(size, self.groups, wanted, use_threads=False):
                    yield [batch.column(key) for key in wanted or columns]
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self.path.name} is damaged: {error}") from error


def parquet_source(path: Path) -> Source:
    """The parts of a Parquet file, from its footer alone."""
    with pq.ParquetFile(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
    parts: list[ParquetPart] = []
    sizes: list[int] = []
    for group in range(metadata.num_row_groups):
        if not (n_rows := metadata.row_group(group).num_rows):
            continue
        if not parts or sizes[-1] >= block_rows(len(schema)):
            parts.append(ParquetPart(path.absolute(), []))
            sizes.append(0)
        parts[-1].groups.append(group)
        sizes[-1] += n_rows
    source = Source(schema.names, schema.types, list(parts), sizes)
    if parts and any(map(is_ordered, schema.types)):
        source.orders = level_orders(next(parts[0].batches(range(len(schema)))))
    return source
