"""Segments: stretches of rows that are prepared for writing independently, on any thread.

A chunk has one dictionary and one bloom filter, so a column that needs either is *held* as Arrow values until its whole
row group is known. Every other column becomes plain pages at once, spliced from the input or freshly encoded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from icewright.datafiles.parquet.encoding import dictionary_choices, encode_column, sample_size
from icewright.datafiles.parquet.layout import Column, ParquetLayout
from icewright.datafiles.parquet.pages import PageRun


@dataclass
class Segment:
    rows: int = 0
    pages: dict[Column, list[list[PageRun]]] = field(default_factory=dict)
    """Consecutive stretches of a column, each with one run per leaf."""
    held: dict[Column, list[pa.Array]] = field(default_factory=dict)
    page_bytes: int = 0
    held_bytes: int = 0


@dataclass(frozen=True)
class ColumnPlan:
    held: frozenset[Column]
    held_bytes_per_row: float
    """What the held columns are expected to take in the file."""
    bytes_per_row: float
    """The same for all columns."""
    held_memory_per_row: float
    """What the held columns take as Arrow values, which is far more where they compress well."""

    @classmethod
    def from_sample(cls, layout: ParquetLayout, sample: Sequence[pa.Array], total_rows: int) -> "ColumnPlan":
        rows = len(sample[0])
        held, held_bytes, all_bytes, held_memory = set(), 0, 0, 0
        arrow_bytes_per_row = sum(array.nbytes for array in sample) / rows
        group_rows = min(total_rows, max(int(4 * layout.row_group_size / (arrow_bytes_per_row + 1)), 1))
        for column, values in zip(layout.columns, sample, strict=True):
            dictionaries = dictionary_choices(layout, column, values, group_rows)
            size = sum(len(run.data) for run in encode_column(layout, column, [values], dictionaries))
            all_bytes += size
            if any(dictionaries) or any(leaf.bloom_filter for leaf in column.leaves):
                held.add(column)
                held_bytes += size
                held_memory += values.nbytes
        return cls(frozenset(held), held_bytes / rows, all_bytes / rows, held_memory / rows)

    @classmethod
    def holding_all(cls, layout: ParquetLayout, bytes_per_row: float) -> "ColumnPlan":
        """For so few rows that a sample would be most of them."""
        return cls(frozenset(layout.columns), bytes_per_row, bytes_per_row, bytes_per_row)


class SegmentBuilder:
    """Values of neighbouring inputs are encoded together, so that tiny files do not become tiny pages."""

    def __init__(self, layout: ParquetLayout, plan: ColumnPlan) -> None:
        self._layout, self._plan = layout, plan
        self._segment = Segment()
        self._unencoded: dict[Column, list[pa.Array]] = {}
        self.decoded_bytes = 0

    @property
    def rows(self) -> int:
        return self._segment.rows

    def add_rows(self, rows: int) -> None:
        """Declare rows that every column is given, as values or as pages."""
        self._segment.rows += rows

    def add_values(self, column: Column, values: pa.Array) -> None:
        if not len(values):
            return
        size = values.get_total_buffer_size()
        if column in self._plan.held:
            self._segment.held.setdefault(column, []).append(values)
            self._segment.held_bytes += size
        else:
            self._unencoded.setdefault(column, []).append(values)
            self.decoded_bytes += size

    def add_pages(self, spliced: Mapping[Column, list[PageRun]]) -> None:
        for column, runs in spliced.items():
            self._encode(column)
            self._add_runs(column, runs)

    def encode_pending(self) -> None:
        for column in list(self._unencoded):
            self._encode(column)
        self.decoded_bytes = 0

    def take(self) -> Segment:
        """The finished segment. The builder starts the next."""
        self.encode_pending()
        segment, self._segment = self._segment, Segment()
        return segment

    def _encode(self, column: Column) -> None:
        if arrays := self._unencoded.pop(column, None):
            self._add_runs(column, encode_column(self._layout, column, arrays))

    def _add_runs(self, column: Column, runs: list[PageRun]) -> None:
        self._segment.pages.setdefault(column, []).append(runs)
        self._segment.page_bytes += sum(len(run.data) for run in runs)


def encode_held(layout: ParquetLayout, column: Column, arrays: Sequence[pa.Array]) -> list[PageRun]:
    """A held column of a whole row group."""
    rows = sum(map(len, arrays))
    parts = [array.slice(0, len(array) * sample_size(rows) // rows + 1) for array in arrays]
    sample = pa.concat_arrays([p.dictionary_decode() if pa.types.is_dictionary(p.type) else p for p in parts])
    return encode_column(layout, column, arrays, dictionary_choices(layout, column, sample, rows))
