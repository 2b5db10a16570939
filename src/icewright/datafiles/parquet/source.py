"""Reading a Parquet file."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from icewright.datafiles.source import StoredField, stored_field
from icewright.storage.base import RandomAccess
from icewright.units import MIB

_BATCH_BYTES = 16 * MIB
_MAX_BATCH_ROWS = 1 << 18
_READ_BUFFER_BYTES = MIB


@lru_cache(maxsize=256)
def _columns(serialized_schema: bytes) -> tuple[tuple[StoredField, ...], list[int]]:
    """The top-level columns, and the number of the first leaf of each."""
    schema = pa.ipc.read_schema(pa.py_buffer(serialized_schema))
    columns = tuple(stored_field(field, b"PARQUET:field_id") for field in schema)
    return columns, [0, *accumulate(column.leaf_count for column in columns)]


class ParquetSource:
    def __init__(self, access: RandomAccess) -> None:
        self.file, self._announce = access
        self._reader = self._open(None, None)
        self.metadata = self._reader.metadata
        self.columns, self._first_leaves = _columns(
            self._reader.schema_arrow.remove_metadata().serialize().to_pybytes()
        )

    def _open(self, metadata: pq.FileMetaData | None, dictionary_leaves: list[int] | None) -> pq.ParquetReader:
        reader = pq.ParquetReader()
        reader.open(
            self.file,
            metadata=metadata,
            read_dictionary=dictionary_leaves,
            pre_buffer=False,
            # Without a buffer size a whole column chunk is read at once, which costs nothing only from memory.
            buffer_size=0 if isinstance(self.file, pa.BufferReader) else _READ_BUFFER_BYTES,
            coerce_int96_timestamp_unit="us",  # As nanoseconds, years after 2262 would overflow.
            page_checksum_verification=True,
        )
        return reader

    def row_group_starts(self) -> list[int]:
        """The position of each row group's first row, and then the file's row count."""
        return [0, *accumulate(self.metadata.row_group(at).num_rows for at in range(self.metadata.num_row_groups))]

    def row_group_sizes(self) -> list[tuple[int, int]]:
        """The stored bytes and the rows of each row group."""
        groups = [self.metadata.row_group(at) for at in range(self.metadata.num_row_groups)]
        return [(sum(g.column(at).total_compressed_size for at in range(g.num_columns)), g.num_rows) for g in groups]

    def announce(self, row_group: int, leaves: Sequence[int] | None = None) -> None:
        """These column chunks, or all of the row group's, will be read next."""
        if self._announce:
            group = self.metadata.row_group(row_group)
            chunks = [group.column(at) for at in (range(group.num_columns) if leaves is None else leaves)]
            starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
            self._announce([(at, at + chunk.total_compressed_size) for at, chunk in zip(starts, chunks, strict=True)])

    def batches(
        self,
        columns: Sequence[int],
        row_groups: Sequence[int] | None = None,
        dictionaries: Collection[int] = (),
        max_rows: int = _MAX_BATCH_ROWS,
    ) -> Iterator[tuple[int, Sequence[pa.Array]]]:
        """`dictionaries` are string columns to return dictionary-encoded. No batch spans two row groups."""
        leaves = [leaf for at in columns for leaf in range(self._first_leaves[at], self._first_leaves[at + 1])]
        reader = (
            self._open(self.metadata, [self._first_leaves[at] for at in dictionaries]) if dictionaries else self._reader
        )
        for number in range(self.metadata.num_row_groups) if row_groups is None else row_groups:
            group = self.metadata.row_group(number)
            size = min(
                max(_BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1), 1), max_rows, _MAX_BATCH_ROWS
            )
            if not leaves:
                yield from ((min(size, group.num_rows - start), ()) for start in range(0, group.num_rows, size))
            elif group.num_rows:
                self.announce(number, leaves)
                for batch in reader.iter_batches(size, [number], leaves, use_threads=False):
                    yield batch.num_rows, batch.columns
