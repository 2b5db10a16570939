"""The core's join, DuckDB's join and the plain way find the same rows, on random keys of every type."""

import pickle
import random
import struct
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyroaring import BitMap64

from icewright import native
from icewright.executors.local import LocalExecutor
from icewright.format.arrow import arrow_schema
from icewright.runtime.pool import Pool
from icewright.runtime.resources import Resources
from icewright.scan.deletes import equality
from icewright.scan.deletes.keys import KeyBatch
from tests.kit.tables import schema_of

pytestmark = pytest.mark.skipif(not native.is_enabled(), reason="The core is absent or switched off")

OTHER_NAN = struct.unpack("<d", struct.pack("<Q", 0xFFF8_0000_0000_0123))[0]
VALUES = {
    "boolean": [False, True],
    "int": [0, 1, -1, 4096, 2**31 - 1, -(2**31)],
    "long": [0, 1, -1, 2**32, 2**63 - 1, -(2**63)],
    "float": [0.0, -0.0, 1.5, float("nan"), OTHER_NAN],
    "double": [0.0, -0.0, 1.5, float("inf"), float("nan"), OTHER_NAN],
    "date": [0, 1, -1],
    "time": [0, 1, 86_399_999_999],
    "timestamptz": [0, 1, -1],
    "timestamp_ns": [0, 1, 1_000],
    "decimal(9, 2)": [Decimal(0), Decimal("0.01"), Decimal("-0.01")],
    "decimal(38, 0)": [Decimal(1), Decimal(-1), Decimal(1 + 2**64)],
    "string": ["", "\0", "a", "ab", "b", "é", "x" * 300, "x" * 299 + "y"],
    "binary": [b"", b"\0", b"\0\0", b"\xff" * 17],
    "uuid": [bytes(16), bytes(15) + b"\1", b"\xff" * 16],
    "fixed[3]": [b"\0\0\0", b"abc", b"abd"],
}


def random_table(new_table, seed):
    draw = random.Random(seed)
    kinds = [list(VALUES)[seed % len(VALUES)], *draw.choices(list(VALUES), k=draw.randrange(3))]
    keys = {f"key{at}": kind for at, kind in enumerate(kinds)}
    schema = schema_of(n="long", part="int", **keys)
    table = new_table(schema, format_version=3, partition_by=[("part", "identity")] if draw.random() < 0.6 else [])
    numbers = iter(range(10**6))

    def rows(count):
        nulls = [None] * draw.randrange(2)
        columns = [[next(numbers) for _ in range(count)], draw.choices([0, 1, None], k=count)]
        columns += [draw.choices(VALUES[kind] + nulls, k=count) for kind in kinds]
        return pa.table(columns, schema=arrow_schema(schema))

    table.append(rows(40))
    for _ in range(3):
        names = list(keys)[: draw.choice([1, len(keys), len(keys)])]
        table.commit([*table.write(rows(8)), *table.write_keys(rows(draw.randint(1, 4)), names)])
    return table.table


def answers(table):
    live = sorted(table.scan(select=["n"]).to_arrow()["n"].to_pylist())
    return live, table.remove_dangling_deletes(exact=True, dry_run=True).removed_delete_files_count


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed % 16 != 11)) for seed in range(3 * len(VALUES))]
)
def test_every_method_finds_the_same_rows_and_dangling_files(new_table, monkeypatch, seed):
    table = random_table(new_table, seed)
    by_core = answers(table)
    assert by_core[0] == sorted(table.scan(select=["n"], equality_deletes="per-file").to_arrow()["n"].to_pylist())
    monkeypatch.setenv("ICEWRIGHT_NATIVE", "0")
    assert answers(table) == by_core


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 10, 11, 13])
def test_keys_that_travel_between_the_workers_of_a_cluster_delete_the_same_rows(new_table, monkeypatch, seed):
    table, travelled = random_table(new_table, seed), []
    here = table.fingerprint()

    def keep(executor, *arguments):
        travelled.append(pickle.dumps(executor.run(*arguments), protocol=5))
        return pickle.loads(travelled[-1])

    for name, value in {"is_distributed": True, "slots": 3, "keep": keep}.items():
        monkeypatch.setattr(LocalExecutor, name, value)
    spread = table.fingerprint()
    assert travelled
    assert (spread.row_count, spread.checksum) == (here.row_count, here.checksum)


def batches_of(draw, keys, files):
    """Spans of random files, over columns that are slices of longer arrays."""
    start, position = 0, 0
    while start < len(keys[0]):
        spans, first = [], start
        for _ in range(draw.integers(1, 5)):
            rows, file = min(int(draw.integers(0, 30_000)), len(keys[0]) - start), int(draw.integers(len(files)))
            spans.append((file, position, rows, *files[file]))
            start, position = start + rows, position + rows + int(draw.choice([0, 2**32 - 70_000]))
        yield KeyBatch([column.slice(first, start - first) for column in keys], spans)


def rows_of(batches):
    for columns, spans in batches:
        keys = zip(*(column.to_pylist() for column in columns), strict=True)
        for file, position, rows, scope, sequence_number in spans:
            yield from (((scope, next(keys)), file, position + at, sequence_number) for at in range(rows))


SHAPES = {
    "dense integers": lambda numbers: [pa.array(numbers)],
    "integers far apart": lambda numbers: [pa.array(numbers << 40)],
    "integers with nulls": lambda numbers: [pa.array(numbers.astype("i4"), mask=numbers % 9_000 == 1)],
    "text": lambda numbers: [pa.array(numbers).cast(pa.string())],
    "two columns": lambda numbers: [pa.array(numbers % 300).cast(pa.string()), pa.array(numbers // 300)],
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_an_index_of_many_shards_agrees_with_a_dictionary(shape):
    from icewright.scan.deletes.native_index import NativeIndex

    draw = np.random.default_rng(len(shape))
    files = [(number % 2, number // 2) for number in range(10)]
    deletes, data = (list(batches_of(draw, SHAPES[shape](draw.integers(0, 70_000, 150_000)), files)) for _ in "ab")
    latest, oldest, expected, found = {}, {}, {}, {}
    for key, _, _, sequence_number in rows_of(deletes):
        latest[key] = max(latest.get(key, -1), sequence_number)
    for key, file, position, sequence_number in rows_of(data):
        oldest[key] = min(oldest.get(key, 99), sequence_number)
        if latest.get(key, -1) > sequence_number:
            expected.setdefault(file, BitMap64()).add(position)
    with Pool(Resources.of(2)) as pool:
        index = NativeIndex(pool, deletes)
        for batch in data:
            index.note_rows(batch)
            for file, positions in index.deleted(batch):
                found[file] = found.get(file, BitMap64()) | positions
        matching = set(index.matching())
    assert expected
    assert found == expected
    assert matching == {file for key, file, _, later in rows_of(deletes) if oldest.get(key, 99) < later}


@pytest.mark.parametrize("count", [1, 4_096, 4_097, 65_536, 70_000])
@pytest.mark.parametrize("first", [0, 2**32 - 2])
def test_bitmaps_of_any_density_come_out_whole(first, count):
    from icewright.scan.deletes.native_index import NativeIndex

    with Pool(Resources.of(1)) as pool:
        index = NativeIndex(pool, [KeyBatch([pa.array([7])], [(0, 0, 1, 0, 2)])])
    found = index.deleted(KeyBatch([pa.repeat(7, count)], [(3, first, count, 0, 1)]))
    assert found == [(3, BitMap64(range(first, first + count)))]


def test_a_null_is_not_the_number_that_stands_for_it():
    from icewright.scan.deletes.native_index import NativeIndex

    keys = pa.array([None, 0x243F_6A88_85A3_08D3])
    for deleted in (0, 1):
        with Pool(Resources.of(1)) as pool:
            index = NativeIndex(pool, [KeyBatch([keys.slice(deleted, 1)], [(0, 0, 1, 0, 2)])])
        assert index.deleted(KeyBatch([keys], [(0, 0, 2, 0, 1)])) == [(0, BitMap64([deleted]))]
        assert index.deleted(KeyBatch([keys.slice(1 - deleted, 1)], [(0, 0, 1, 0, 1)])) == []


def test_keys_that_outgrow_the_lease_while_they_are_read_go_to_duckdb(new_table, monkeypatch):
    table = new_table(schema_of(id="string", n="int"))
    table.append([("a", 1), ("b", 2), (None, 3)])
    table.upsert([("a", 4), (None, 5)])
    joins, in_sql = [], equality.KeyJoin._in_sql
    monkeypatch.setattr(equality.KeyJoin, "_in_sql", lambda join: joins.append(join) or in_sql(join))
    assert ({n for _, n in table.rows()}, len(joins)) == ({2, 4, 5}, 0)
    monkeypatch.setattr(KeyBatch, "size", 1 << 60)
    assert ({n for _, n in table.rows()}, len(joins)) == ({2, 4, 5}, 1)


@pytest.mark.slow
def test_text_keys_need_no_duckdb(new_table):
    table = new_table(schema_of(id="string", day="date"))
    table.append([("a", 1), ("a", 2)])
    table.delete_keys([("a", 1)], ("id", "day"))
    program = "import sys, icewright; table = icewright.open_table(sys.argv[1]); "
    program += "print(table.fingerprint().row_count, 'duckdb' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program, table.location], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["1", "False"]


def test_per_file_with_far_more_deleted_keys_than_rows(new_table):
    table = new_table(schema_of(id="string", day="date", n="int"))
    table.append([("a", 1, 1), ("a", 2, 2), (None, 1, 3), ("b", None, 4)])
    table.delete_keys([("a", 2), (None, 1), ("b", 1), *((f"x{n}", 1) for n in range(20))], ("id", "day"))
    assert table.table.scan(select=["n"], equality_deletes="per-file").to_arrow()["n"].to_pylist() == [1, 4]
