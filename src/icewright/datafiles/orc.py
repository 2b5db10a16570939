"""Reading an ORC file."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.orc as orc

from icewright.datafiles.source import StoredField, stored_field
from icewright.errors import InvalidRequestError

_BATCH_ROWS = 1 << 16


class OrcSource:
    def __init__(self, file: pa.NativeFile) -> None:
        self._file = orc.ORCFile(file)
        self._schema = self._file.schema
        self.columns: tuple[StoredField, ...] = tuple(stored_field(field, b"iceberg.id") for field in self._schema)

    def batches(self, columns: Sequence[int]) -> Iterator[tuple[int, Sequence[pa.Array]]]:
        for number in range(self._file.nstripes):
            # A stripe read without columns has no row count, so one is always read.
            stripe = self._stripe(number, columns or [0])
            for start in range(0, stripe.num_rows, _BATCH_ROWS):
                batch = stripe.slice(start, _BATCH_ROWS)
                yield batch.num_rows, batch.columns[: len(columns)]

    def _stripe(self, number: int, columns: Sequence[int]) -> pa.RecordBatch:
        try:
            return self._file.read_stripe(number, [self._schema.names[at] for at in columns])
        except pa.ArrowInvalid as error:
            if "out of range for nanosecond" in str(error):
                raise InvalidRequestError("ORC timestamps outside the years 1678 to 2261 are not supported") from error
            raise
