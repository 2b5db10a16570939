"""Deleted keys that are single integers, the usual case, held so that any thread can look keys up without DuckDB."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Integers = NDArray[np.int64]

BYTES_PER_KEY = 80
"""At the peak, while the index is built."""
_SLOTS_PER_KEY = 16
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


class KeyIndex:
    """A table of flags rules out most keys in one step, and a binary search settles the rest."""

    def __init__(self, deleted: pa.Array, ages: Integers) -> None:
        """`deleted` is not empty, and `ages` has the sequence number of each of its keys."""
        keys, self._latest_null = _integers(deleted), -1
        if deleted.null_count:
            is_null = deleted.is_null().to_numpy(zero_copy_only=False)
            self._latest_null = int(ages[is_null].max())
            ages = np.where(is_null, -1, ages)
        order = np.argsort(keys)
        keys = keys[order]
        starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
        self._keys, self._latest = keys[starts], np.maximum.reduceat(ages[order], starts)
        self._bits = (len(self._keys) * _SLOTS_PER_KEY).bit_length()
        # Dense keys need no scattering, and rising ones then find their flags side by side in the cache.
        self._is_dense = (int(self._keys[-1]) - int(self._keys[0])).bit_length() <= self._bits + 4
        self._flags = np.zeros(1 << self._bits, np.bool_)
        self._flags[self._slots(self._keys)] = True

    def _slots(self, keys: Integers) -> Integers:
        if self._is_dense:
            return keys & ((1 << self._bits) - 1)
        return ((keys.view(np.uint64) * _SCATTER) >> np.uint64(64 - self._bits)).view(np.int64)

    def deleted_after(self, array: pa.Array, age: int) -> Integers:
        """The places of those keys that a delete later than `age` names. Null equals null."""
        keys = _integers(array)
        suspects = np.flatnonzero(self._flags.take(self._slots(keys)))
        wanted = keys.take(suspects)
        at = np.minimum(np.searchsorted(self._keys, wanted), len(self._keys) - 1)
        found: Integers = suspects[(self._keys.take(at) == wanted) & (self._latest.take(at) > age)]
        if not array.null_count:
            return found
        is_null = array.is_null().to_numpy(zero_copy_only=False)
        found = found[~is_null[found]]
        return np.concatenate((found, np.flatnonzero(is_null))) if self._latest_null > age else found


def _integers(array: pa.Array) -> Integers:
    return np.asarray((array.fill_null(0) if array.null_count else array).to_numpy(), np.int64)
