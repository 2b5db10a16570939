"""How many rows of a row group to decode at a time, so that a batch has about `BATCH_BYTES` in memory.

The footer gives only a chunk's encoded size, and size statistics are often absent. That misleads in three ways:

- A dictionary stores a long value once, however many rows hold it. The dictionary is looked at.
- Long values may lie together in one part of a large chunk. The page headers show where.
- Prefix encoding stores a repeated value in no bytes. Batches start small, and follow the size of the one before.

Each is looked into only if the footer leaves room for a batch that is far too large, so most files pay nothing.
The encodings are described in https://parquet.apache.org/docs/file-format/data-pages/encodings/.
"""

# ruff: noqa: RUF009 (`tag` makes a dataclass field)

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from icewright.datafiles.parquet.structs import DictionaryPageHeader
from icewright.datafiles.parquet.thrift import I32, decode_prefix, tag
from icewright.datafiles.source import leaves_of
from icewright.lazy import pc, pq
from icewright.units import MIB

BATCH_BYTES = 16 * MIB
_TOO_LARGE = 2 * BATCH_BYTES
_SHORT_VALUE_BYTES = 1024
"""If no value is longer, batches sized for the longest still have enough rows to be fast."""
_MANY_ENTRIES = 1024
"""Looking through a dictionary of more costs a good part of what decoding its chunk does."""
_BLOCK_BYTES = 128
_MEASURED_ROWS = 4096
_FIRST_PREFIX_ROWS = 64
_HEADER_BYTES = (256, 1 << 16)
"""What a page header usually fits in, and what one with long statistics does."""


@dataclass(slots=True)
class _DataPage:
    num_values: int = tag(1, I32)


@dataclass(slots=True)
class _PageHeader:
    """Only the sizes, of data pages of either version."""

    uncompressed_size: int = tag(2, I32)
    compressed_size: int = tag(3, I32)
    data: _DataPage | None = tag(5, _DataPage)
    dictionary: DictionaryPageHeader | None = tag(7, DictionaryPageHeader)
    data_v2: _DataPage | None = tag(8, _DataPage)


class _Curve(NamedTuple):
    """The first `rows[i]` rows take `sizes[i]` bytes. In between, it is a straight line."""

    rows: list[float]
    sizes: list[float]


class BatchSizes:
    """For one row group. `widths` has each leaf that is read, with the bytes of a value, or None if they vary.

    `as_dictionary` reads one leaf of the row group dictionary-encoded, in batches of so many rows.
    `spare_memory` is what one batch could take without harm. A large dictionary that cannot pass it is not looked at.
    """

    def __init__(
        self,
        file: pa.NativeFile,
        group: "pq.RowGroupMetaData",
        widths: Mapping[int, int | None],
        as_dictionary: Callable[[int, int], Iterator[pa.RecordBatch]],
        *,
        most_rows: int,
        kept_encoded: frozenset[int],
        spare_memory: int,
    ) -> None:
        self._file, self._as_dictionary, self._spare_memory = file, as_dictionary, spare_memory
        self._rows, self._most_rows = group.num_rows, min(most_rows, group.num_rows)
        self._curves: list[_Curve] = []
        self._follows_last = False
        even, slots = group.total_byte_size, 0
        for leaf, width in widths.items():
            chunk = group.column(leaf)
            slots += chunk.num_values * (width or 4)
            if width is None:
                even -= self._look_into(leaf, chunk, is_decoded=leaf not in kept_encoded)
        # Runs of one number take no room in the file either. Half, so that narrow tables keep their full batches.
        self._curves.append(_Curve([0, self._rows], [0, max(even, slots // 2, 1)]))

    def next_rows(self, position: int, last: pa.RecordBatch | None) -> int:
        """The size of the batch that starts at this row, and comes after `last`."""
        most = self._most_rows
        if position >= self._rows:
            return most
        if self._follows_last and last is None:
            most = min(most, _FIRST_PREFIX_ROWS)
        elif self._follows_last and last is not None:
            most = min(most, 4 * last.num_rows, _MEASURED_ROWS, last.num_rows * BATCH_BYTES // (last.nbytes + 1))
        if all(curve.rows == [0, self._rows] for curve in self._curves):
            return max(min(int(BATCH_BYTES * self._rows // sum(curve.sizes[1] for curve in self._curves)), most), 1)
        rows = np.unique(np.concatenate([curve.rows for curve in self._curves]))
        sizes = sum((np.interp(rows, *curve) for curve in self._curves), np.zeros(len(rows)))
        end = np.interp(np.interp(position, rows, sizes) + BATCH_BYTES, sizes, rows)
        return max(min(int(end) - position, most), 1)

    def _look_into(self, leaf: int, chunk: "pq.ColumnChunkMetaData", *, is_decoded: bool) -> int:
        """Adds the curves of a chunk of strings. Returns the encoded bytes that they account for."""
        size, values = chunk.total_uncompressed_size, chunk.num_values
        if values * size <= _TOO_LARGE:
            return 0
        self._follows_last |= "DELTA_BYTE_ARRAY" in chunk.encodings
        if is_decoded and any("DICTIONARY" in encoding for encoding in chunk.encodings):
            first, start = next(self._page_headers(chunk), (None, 0))
            entries = first.dictionary.num_values if first and first.dictionary else None
            if first and entries and first.uncompressed_size:
                # Each entry is some row's value, and the other rows can at worst all repeat one that fills the page.
                repeats = min(values - entries, values * self._most_rows // self._rows)
                if (worst := repeats * (first.uncompressed_size - 4 * entries)) > _TOO_LARGE:
                    is_affordable = entries > _MANY_ENTRIES and worst <= self._spare_memory
                    if is_affordable or self._has_only_short_entries(chunk.compression, first, start, entries):
                        decoded = values * first.uncompressed_size / entries
                        self._curves.append(_Curve([0, self._rows], [0, max(decoded - size, 0)]))
                    else:
                        self._curves.append(self._dictionary_curve(leaf, values))
        if size > _TOO_LARGE and (curve := self._page_curve(chunk)):
            self._curves.append(curve)
            return int(size)
        return 0

    def _has_only_short_entries(self, codec: str, header: _PageHeader, start: int, entries: int) -> bool:
        """A quick test that most dictionaries of text pass, which spares them from being decoded twice.

        A short entry starts with its length, of whose four bytes three are zero, or all for the one empty entry. If
        those are all the zeros, and every block has one, no entry spans a whole block.
        """
        if header.uncompressed_size > BATCH_BYTES:
            return False
        page = self._file.read_at(header.compressed_size, start)
        try:
            if codec != "UNCOMPRESSED":
                page = pa.decompress(page, header.uncompressed_size, codec.lower())
        except (ValueError, OSError, pa.ArrowException):
            return False
        zeros = np.frombuffer(page, np.uint8) == 0
        blocks = zeros[: len(zeros) - len(zeros) % _BLOCK_BYTES].reshape(-1, _BLOCK_BYTES)
        return bool(np.count_nonzero(zeros) <= 3 * entries + 1 and blocks.any(axis=1).all())

    def _page_headers(self, chunk: "pq.ColumnChunkMetaData") -> Iterator[tuple[_PageHeader, int]]:
        """Each with the offset of its body. They end at any damage, which is left for the decoder to report."""
        at = chunk.dictionary_page_offset or chunk.data_page_offset
        end = min(at + chunk.total_compressed_size, self._file.size())
        while 0 < at < end:
            header = None
            for length in _HEADER_BYTES:
                with suppress(ValueError):
                    header, used = decode_prefix(_PageHeader, self._file.read_at(min(length, end - at), at))
                    break
            if header is None or not 0 < (header.compressed_size or 0) <= end - at:
                return
            yield header, at + used
            at += used + header.compressed_size

    def _page_curve(self, chunk: "pq.ColumnChunkMetaData") -> _Curve | None:
        """A list has several values to a row, and its rows are taken to be spread as its values are."""
        curve = _Curve([0], [0])
        for header, _ in self._page_headers(chunk):
            if (page := header.data or header.data_v2) and (page.num_values or 0) > 0:
                curve.rows.append(curve.rows[-1] + page.num_values * self._rows / chunk.num_values)
                curve.sizes.append(curve.sizes[-1] + max(header.uncompressed_size or 0, 0))
        return curve if round(curve.rows[-1]) == self._rows else None

    def _dictionary_curve(self, leaf: int, values: int) -> _Curve:
        """What the rows that refer to the dictionary take once they are decoded."""
        (first,) = leaves_of(next(self._as_dictionary(leaf, 1)).column(0))
        if not pa.types.is_dictionary(first.type) or not len(first.dictionary):
            return _Curve([0], [0])
        lengths = pc.binary_length(first.dictionary.cast(pa.large_binary())).to_numpy()
        if (longest := int(lengths.max())) * values <= _SHORT_VALUE_BYTES * self._rows:
            return _Curve([0, self._rows], [0, longest * values])
        curve = _Curve([0], [0])
        for batch in self._as_dictionary(leaf, min(_MEASURED_ROWS, max(4 * BATCH_BYTES // longest, 64))):
            (encoded,) = leaves_of(batch.column(0))
            indices = encoded.indices.drop_null().to_numpy()
            curve.rows.append(curve.rows[-1] + batch.num_rows)
            curve.sizes.append(curve.sizes[-1] + int(lengths[indices[indices < len(lengths)]].sum()))
            if len(encoded.dictionary) > len(lengths):
                break  # The writer has fallen back to plain pages, which the chunk's encoded size covers.
        return curve
