"""Jobs that need several times `scale` GiB of memory unless they spill or stream. None changes a row."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tests.kit.tables import SmallTable, schema_of


class Case(NamedTuple):
    build: Callable
    command: Callable


def _texts(numbers, width):
    """Distinct, and cheap to store."""
    return pc.utf8_rpad(pa.array(numbers).cast(pa.string()), width, "-")


def _upserts(location, scale):
    """200 commits of 50,000 keys of 120 bytes."""
    table, keys = SmallTable(location, schema_of(id="string", commit="int")), int(50_000 * scale)
    for commit in range(200):
        ids = np.random.default_rng(commit).choice(2_000 * keys, keys, replace=False)
        table.upsert(pa.table({"id": _texts(ids, 120), "commit": np.full(keys, commit)}))


def _rows(files, rows, width):
    def build(location, scale):
        table, random = SmallTable(location, schema_of(id="long", part="int", text="string")), np.random.default_rng(0)
        for _ in range(int(files * scale)):
            ids = random.integers(0, 1 << 40, rows)
            table.append(pa.table({"id": ids, "part": ids % 5_000, "text": _texts(ids, width)}))
        return table

    return build


def _to_partitions(location, scale):
    _rows(20, 500_000, 200)(location, scale).repartition(("part", "identity" if scale == 1 else "truncate[10]"))


def _huge_strings(location, scale):
    """Of 4 MiB, which do not compress."""
    table = SmallTable(location, schema_of(id="long", blob="binary"))
    for file in range(int(32 * scale)):
        table.append(
            [(n, hashlib.shake_128(str(n).encode()).digest(4 << 20)) for n in range(16 * file, 16 * file + 16)]
        )


def _wide_rows(location, scale):
    table, random = SmallTable(location, schema_of(**{f"c{n}": "long" for n in range(1_000)})), np.random.default_rng(0)
    for _ in range(int(12 * scale)):
        table.append(pa.table({f"c{n}": random.integers(0, 1 << (4 + n % 20), 20_000) for n in range(1_000)}))


def _compact(*flags):
    return lambda table: ("compact", table, "--rewrite-all", *flags)


def _merge(table):
    statement = (
        "MERGE INTO t USING (FROM t ORDER BY id LIMIT 100000) s ON t.id = s.id AND t.part = s.part "
        "WHEN MATCHED THEN UPDATE SET *"
    )
    return "sql", statement, "--table", f"t={table}"


CASES = {
    "upserts": Case(_upserts, _compact()),
    "sort": Case(_rows(40, 500_000, 200), _compact("--sort", "id")),
    "merge": Case(_rows(16, 500_000, 200), _merge),
    "partitions": Case(_to_partitions, _compact()),
    "huge-strings": Case(_huge_strings, _compact("--sort", "id desc")),
    "wide-rows": Case(_wide_rows, _compact()),
}
