"""Whether the keys of an equality delete file can occur in a data file, judged by age and column metrics alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icewright.format.files import NO_METRICS, ContentFile
from icewright.format.types import Primitive

_PAIRS_PER_STEP = 1 << 20
"""Pairs are tested as a matrix of this many cells at a time, which bounds memory whatever their number."""


class KeyColumn(NamedTuple):
    id: int
    type: Primitive


class _Keys(NamedTuple):
    """What one key column may hold, per file. Bounds are ranks, so that every type compares as an integer."""

    lower: NDArray[np.int32]
    upper: NDArray[np.int32]
    may_hold_null: NDArray[np.bool_]
    may_hold_nan: NDArray[np.bool_]

    def rows(self, start: int, stop: int) -> "_Keys":
        return _Keys(*(values[start:stop, np.newaxis] for values in self))  # type: ignore[arg-type]

    def may_share_a_key(self, other: "_Keys") -> NDArray[np.bool_]:
        shared = (self.lower <= other.upper) & (other.lower <= self.upper)
        for mine, theirs in ((self.may_hold_null, other.may_hold_null), (self.may_hold_nan, other.may_hold_nan)):
            if mine.any() and theirs.any():
                shared |= mine & theirs
        return shared


def _keys(column: KeyColumn, files: Sequence[ContentFile]) -> _Keys:
    metrics = [file.metrics.get(column.id, NO_METRICS) for file in files]
    bounds = [m.bounds(column.type) for m in metrics]
    ranks = {value: rank for rank, value in enumerate(sorted({v for pair in bounds for v in pair if v is not None}))}
    unbounded, empty = (-1, len(ranks)), (len(ranks) + 1, -2)
    ranges = np.array(
        [
            empty if m.is_all_null else unbounded if lower is None or upper is None else (ranks[lower], ranks[upper])
            for m, (lower, upper) in zip(metrics, bounds, strict=True)
        ],
        np.int32,
    )
    return _Keys(
        ranges[:, 0].copy(),
        ranges[:, 1].copy(),
        np.array([m.nulls != 0 for m in metrics]),
        np.array([column.type.is_float and m.nans != 0 for m in metrics]),  # Bounds leave NaN out.
    )


def overlaps(
    columns: Sequence[KeyColumn], data: Sequence[ContentFile], deletes: Sequence[ContentFile]
) -> tuple[list[int], list[bool]]:
    """For each data file, how many of the deletes reach it; and for each delete, whether it reaches any."""
    both = [_keys(column, [*data, *deletes]) for column in columns]
    delete_keys = [_Keys(*(values[len(data) :] for values in keys)) for keys in both]  # type: ignore[arg-type]
    data_ages, delete_ages = (np.array([file.age for file in files], np.int64) for files in (data, deletes))
    counts = np.zeros(len(data), np.int64)
    reaching = np.zeros(len(deletes), np.bool_)
    step = max(_PAIRS_PER_STEP // len(deletes), 1)
    for start in range(0, len(data), step):
        stop = min(start + step, len(data))
        pairs = data_ages[start:stop, np.newaxis] < delete_ages
        for keys, deleted in zip(both, delete_keys, strict=True):
            pairs &= keys.rows(start, stop).may_share_a_key(deleted)
        counts[start:stop] = np.count_nonzero(pairs, axis=1)
        reaching |= pairs.any(axis=0)
    return counts.tolist(), reaching.tolist()
