"""Integer keys are looked up in an index if they fit in memory, and joined by DuckDB if not. Both must be right."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from icewright.scan.deletes import equality
from icewright.scan.deletes.key_index import KeyIndex
from tests.kit.tables import schema_of

KEYS = st.none() | st.integers(-4, 70) | st.sampled_from([-(2**63), 2**63 - 1, 1 << 40])


@pytest.mark.slow
@settings(max_examples=10 * settings.default.max_examples)
@given(st.lists(st.tuples(KEYS, st.integers(0, 3)), min_size=1), st.lists(KEYS), st.integers(0, 3))
def test_the_index_finds_exactly_the_keys_deleted_later(deleted, keys, age):
    index = KeyIndex(pa.array([key for key, _ in deleted], pa.int64()), np.array([when for _, when in deleted]))
    later = {key for key, when in deleted if when > age}
    found = index.deleted_after(pa.array(keys, pa.int64()), age)
    assert sorted(found) == [at for at, key in enumerate(keys) if key in later]


@pytest.mark.parametrize("bytes_per_key", [1, 1 << 60])
def test_either_way_deletes_keep_to_their_partition_and_age(new_table, monkeypatch, bytes_per_key):
    monkeypatch.setattr(equality, "_index_bytes", lambda keys: keys * bytes_per_key)
    table = new_table(schema_of(id="int", part="string", note="string"), partition_by=[("part", "identity")])
    table.append([(key, part, "old") for key in (None, 0, 1) for part in "ab"])
    table.upsert([(None, "a", "new"), (0, "b", "new")])
    assert {row for row in table.rows() if row[2] == "old"} == {
        (0, "a", "old"),
        (1, "a", "old"),
        (None, "b", "old"),
        (1, "b", "old"),
    }
    assert len(table.rows()) == 6
