"""Parquet files, read a batch at a time however large their row groups are."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from clustervet.errors import InputError
from clustervet.tables.levels import is_ordered, level_orders
from clustervet.tables.parts import Batch, Part, batch_rows, block_rows, reachable
from clustervet.tables.sources.arrow import regular, regular_type, stored_index
from clustervet.tables.survey import Source

_BUFFER_BYTES = 2**16


class ParquetPart(Part):
    """Consecutive row groups of one file, whose rows hold `width` values each."""

    def __init__(self, path: Path, groups: list[int], width: int) -> None:
        self.path, self.groups, self.width = path, groups, width

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        try:
            with _open(reachable(self.path)) as file:
                names = file.schema_arrow.names
                by_name = len(set(names)) == len(names)
                wanted = [names[column] for column in columns] if by_name else None
                size = batch_rows(self.width)
                for batch in file.iter_batches(size, self.groups, wanted, use_threads=False):
                    yield [regular(batch.column(key)) for key in wanted or columns]
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self.path.name} is damaged: {error}") from error


def parquet_source(path: Path) -> Source:
    """The parts of a Parquet file, from its footer."""
    with _open(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
    parts: list[ParquetPart] = []
    sizes: list[int] = []
    for index in range(metadata.num_row_groups):
        if not (group := metadata.row_group(index)).num_rows:
            continue
        if not parts or sizes[-1] >= block_rows(parts[-1].width):
            values = sum(group.column(leaf).num_values for leaf in range(group.num_columns))
            parts.append(ParquetPart(path.absolute(), [], values // group.num_rows))
            sizes.append(0)
        parts[-1].groups.append(index)
        sizes[-1] += group.num_rows
    types = [regular_type(kind) for kind in schema.types]
    source = Source(schema.names, types, list(parts), sizes, carried=stored_index(schema))
    if parts and any(map(is_ordered, types)):
        source.orders = level_orders(parts[0].head(range(len(types))))
    return source


def _open(path: Path) -> pq.ParquetFile:
    file = pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    extensions = ((f.metadata or {}).get(b"ARROW:extension:name", b"") for f in file.schema_arrow)
    if any(name.startswith(b"pandas.") for name in extensions):
        # Until pandas has told Arrow of its types, periods would pass for integers.
        import pandas as pd

        pa.array(pd.array([], "period[D]"))
        file.close()
        file = pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    return file
