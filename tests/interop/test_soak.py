"""Java upserts every second through the REST catalog to S3, while icewright keeps the table."""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from icewright import ConflictError, Table
from icewright.runtime.environment import Environment
from tests.interop.judge import JavaTable

SECONDS = int(os.environ.get("ICEWRIGHT_SOAK_SECONDS", 30)) / 2


def write(table, record, stop):
    """As Flink does: a key's first change in a commit is an equality delete, and a repeat a position delete."""
    choose, commits = random.Random(1), 0
    while not stop.wait(1 - time.time() % 1):
        commits += 1
        batches = [
            [(key, f"{commits}.{n}") for n, key in enumerate([*keys, keys[0]])]
            for keys in (choose.sample(range(half, 500, 2), 20) for half in (0, 1))
        ]
        files = [table.write(rows)[0] for rows in batches]
        keys = table.write([row for rows in batches for row in rows[:-1]], keys=["id"])
        table.commit(files, [*keys, *table.write_positions([(file, 0) for file in files])])
        record.update(row for rows in batches for row in rows)
    return commits


@pytest.mark.parametrize("version", [2, 3])
def test_sparks_rows_equal_the_writers_record(judge, rest_catalog, version):
    table = judge.create(
        "id bigint, name string", version=version, catalog="rest", properties={"commit.retry.num-retries": 10}
    )
    record, stop, outcomes = dict.fromkeys(range(500), "loaded"), threading.Event(), Counter()
    table.append(list(record.items()))
    ours = Table(table.through(rest_catalog)._handle, Environment())
    steps = {
        "compaction": lambda: ours.compact(rewrite_all=True, verify="content"),
        "conversion": ours.convert_equality_deletes,
        "dangling": ours.remove_dangling_deletes,
        "expiry": lambda: ours.expire_snapshots(older_than="8s"),
    }
    with ThreadPoolExecutor(1) as thread:
        writer = thread.submit(write, JavaTable(judge, table.name), record, stop)
        deadline = time.monotonic() + SECONDS
        try:
            while time.monotonic() < deadline and not writer.done():
                for name, step in steps.items():
                    try:
                        step()
                        outcomes[name, "landed"] += 1
                    except ConflictError:
                        outcomes[name, "conflict"] += 1
                    time.sleep(0.3)
        finally:
            stop.set()
    print(f"\n{writer.result()} upsert commits; {dict(outcomes)}")  # noqa: T201
    assert table.rows() == sorted(record.items())
    assert outcomes["compaction", "landed"] >= 9 * outcomes["compaction", "conflict"]
    assert ours.check(deep=True).problems == ()
