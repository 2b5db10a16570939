"""Reading an ORC file."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.orc as orc

from icewright.datafiles.source import StoredField, stored_field

_BATCH_ROWS = 1 << 16
_INVERSE_OF_125 = np.uint64(pow(125, -1, 1 << 64))
_NANOSECOND_ATTRIBUTE = b"iceberg.timestamp-unit", b"NANOS"


class OrcSource:
    def __init__(self, file: pa.NativeFile) -> None:
        self._file = orc.ORCFile(file)
        self._schema = self._file.schema
        self._fields = [_in_stored_unit(field) for field in self._schema]
        self.columns: tuple[StoredField, ...] = tuple(stored_field(field, b"iceberg.id") for field in self._fields)

    def batches(self, columns: Sequence[int]) -> Iterator[tuple[int, Sequence[pa.Array]]]:
        for number in range(self._file.nstripes):
            # A stripe read without columns has no row count, so one is always read.
            stripe = self._file.read_stripe(number, [self._schema.names[at] for at in columns or [0]])
            arrays = [_restored(stripe.column(n), self._fields[at].type) for n, at in enumerate(columns)]
            for start in range(0, stripe.num_rows, _BATCH_ROWS):
                yield min(_BATCH_ROWS, stripe.num_rows - start), [array.slice(start, _BATCH_ROWS) for array in arrays]


def _in_stored_unit(field: pa.Field) -> pa.Field:
    """PyArrow reports every ORC timestamp as nanoseconds. Only those that Iceberg marks so really are."""
    type_ = field.type
    key, nanos = _NANOSECOND_ATTRIBUTE
    if pa.types.is_timestamp(type_) and (field.metadata or {}).get(key) != nanos:
        return field.with_type(pa.timestamp("us", type_.tz))
    if pa.types.is_map(type_):
        return field.with_type(pa.map_(_in_stored_unit(type_.key_field), _in_stored_unit(type_.item_field)))
    if pa.types.is_list(type_):
        return field.with_type(pa.list_(_in_stored_unit(type_.value_field)))
    if pa.types.is_struct(type_):
        return field.with_type(pa.struct([_in_stored_unit(member) for member in type_]))
    return field


def _restored(array: pa.Array, type_: pa.DataType) -> pa.Array:
    if array.type == type_:
        return array
    if pa.types.is_timestamp(type_):
        return _microseconds(array).view(type_)
    if pa.types.is_struct(type_):
        members = [_restored(array.field(at), member.type) for at, member in enumerate(type_)]
        return pa.StructArray.from_arrays(
            members, fields=list(type_), mask=array.is_null() if array.null_count else None
        )
    items = _restored(array.values, type_.field(0).type)
    return pa.Array.from_buffers(type_, len(array), array.buffers()[:2], array.null_count, array.offset, [items])


def _microseconds(array: pa.Array) -> pa.Array:
    """Undo the wrap-around that PyArrow's nanoseconds suffer outside the years 1677 to 2262.

    The number read is 8 * 125 * microseconds, modulo 2**64. 125 is odd and so has an inverse, which gives back the
    microseconds modulo 2**61: exactly, for 36,000 years either way. A value with digits below the microsecond gives
    something else, which is almost never a multiple of 8 that also lands in the calendar, and is refused.
    """
    wrapped = array.view(pa.int64()).fill_null(0).to_numpy().view(np.uint64)
    micros = (wrapped * _INVERSE_OF_125).view(np.int64) >> 3
    if (
        (wrapped & np.uint64(7)).any()
        or (micros < -62_167_219_200 * 10**6).any()
        or (micros >= 253_402_387_200 * 10**6).any()
    ):
        raise ValueError("it holds a timestamp finer than a microsecond or outside the years 0 to 9999")
    return pa.array(micros, mask=array.is_null().to_numpy(False))
