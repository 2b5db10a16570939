"""Spark and icewright each work on the same table, put back in between, and must erase the same files."""

import os
import shutil
from pathlib import Path

import pytest

import icewright
from tests.interop.judge import JavaTable

FUTURE = "TIMESTAMP '2100-01-01 00:00:00'"


def history(judge, version):
    """With a tag, a branch, a rollback, a cherry-picked snapshot, deletes and statistics."""
    table = judge.create("id bigint", version=version)
    a, _ = table.append([(1,), (2,)], [(3,)])
    table.core.manageSnapshots().createTag("early", table.core.currentSnapshot().snapshotId()).commit()
    table.delete_positions((a, 0))
    table.call("compute_table_stats")
    table.upsert([(3,)])
    table.call("rewrite_data_files", "options => map('rewrite-all', 'true')")
    base = table.core.currentSnapshot().snapshotId()
    table.core.manageSnapshots().createBranch("side", base).setMinSnapshotsToKeep("side", 2).commit()
    for number in (10, 11, 12):
        table.core.newAppend().appendFile(table.write([(number,)])[0]).toBranch("side").commit()
    table.append([(20,)])
    table.core.manageSnapshots().rollbackTo(base).commit()
    table.core.newAppend().appendFile(table.write([(30,)])[0]).stageOnly().commit()
    staged = list(table.core.snapshots())[-1].snapshotId()
    table.append([(31,)])
    table.core.manageSnapshots().cherrypick(staged).commit()
    return table, staged


def outcome(table):
    table = JavaTable(table.judge, table.name)
    files = {path.name for path in Path(table.location).rglob("*") if not path.name.startswith(("v", "."))}
    snapshots = [snapshot.snapshotId() for snapshot in table.core.snapshots()]
    return files, snapshots, [entry.snapshotId() for entry in table.core.history()], len(table.core.statisticsFiles())


def by_each(table, statement, tmp_path):
    shutil.copytree(table.location, tmp_path / "saved")
    sparks = table.sql(statement), outcome(table)
    shutil.rmtree(table.location)
    shutil.copytree(tmp_path / "saved", table.location)
    result = icewright.sql(statement.replace("{t}", "t"), tables={"t": table.location})
    return (result.rows, outcome(table)), sparks


@pytest.mark.parametrize(
    ("version", "arguments"),
    [
        (2, f"older_than => {FUTURE}"),
        (3, f"older_than => {FUTURE}, retain_last => 3"),
        (2, "snapshot_ids => array({staged}L)"),
    ],
)
def test_expiry_takes_the_same_snapshots_and_files(judge, tmp_path, version, arguments):
    table, staged = history(judge, version)
    before = {
        each.snapshotId(): table.sql(f"SELECT * FROM {{t}} VERSION AS OF {each.snapshotId()}")
        for each in table.core.snapshots()
    }
    statement = f"CALL files.system.expire_snapshots(table => '{{t}}', {arguments.format(staged=staged)})"

    ours, sparks = by_each(table, statement, tmp_path)

    assert ours == sparks
    assert staged not in ours[1][1]
    for snapshot_id in ours[1][1]:
        assert table.sql(f"SELECT * FROM {{t}} VERSION AS OF {snapshot_id}") == before[snapshot_id]
    assert table.ids() == [2, 3, 30, 31]
    assert table.ours.check(deep=True).problems == ()


def test_orphan_removal_takes_the_same_files(judge, tmp_path):
    table, _ = history(judge, 2)
    table.write([(99,)])
    for path in Path(table.location).rglob("*"):
        os.utime(path, (1, 1))
    (our_rows, ours), (spark_rows, sparks) = by_each(
        table, "CALL files.system.remove_orphan_files(table => '{t}')", tmp_path
    )
    assert ours == sparks
    assert [Path(path).name for (path,) in our_rows] == [Path(path).name for (path,) in spark_rows] != []


def test_java_goes_on_from_our_rollback(judge):
    table = judge.create("id bigint", version=3)
    table.append([(1,)])
    first = table.core.currentSnapshot().snapshotId()
    table.append([(2,)])
    table.ours.rollback(to_snapshot=first, yes=True)
    table.append([(3,)])
    assert [row[:2] for row in table.lineage()] == [(1, 0), (3, 2)]
