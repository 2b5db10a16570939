import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import icewright
from icewright import DamagedTableError, InvalidRequestError
from icewright.table import Table
from tests.kit.faults import Handle, replayable
from tests.kit.tables import SmallTable, schema_of


def stray(directory, name="data/stray.parquet"):
    path = Path(directory, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"12345")
    return path


def age(directory):
    for path in Path(directory).rglob("*"):
        os.utime(path, (0, 0), follow_symlinks=False)


@pytest.fixture
def table(tmp_path):
    table = SmallTable(tmp_path / "w" / "t")
    table.append([(1, "x")], [(2, "x")])
    table.table.compact(rewrite_all=True)
    return table


def cleaned(table):
    age(Path(table.location).parent)
    return table.table.remove_orphans().orphan_file_locations


def test_only_old_files_that_nothing_names_go(table):
    old = stray(table.location)
    hidden = [stray(table.location, name) for name in ("_SUCCESS", "data/.staging/x", "../t2/data/x")]
    age(Path(table.location).parent)
    (uncommitted,) = table.write([(3, "x")])
    listed = icewright.sql("CALL system.remove_orphan_files('t', dry_run => true)", tables={"t": table.table}).rows
    result = table.table.remove_orphans()
    assert (listed, result.orphan_file_locations, result.freed_bytes, result.recent_files_count) == (
        [(str(old),)],
        (str(old),),
        5,
        1,
    )
    table.commit([uncommitted])
    assert (old.exists(), all(path.exists() for path in hidden), table.missing(), table.ids()) == (
        False,
        True,
        set(),
        [1, 2, 3],
    )


def test_an_age_under_a_day_must_be_meant(table):
    path = stray(table.location)
    with pytest.raises(InvalidRequestError, match="--allow-recent"):
        table.table.remove_orphans(older_than="23h")
    assert table.table.remove_orphans(older_than="0s", allow_recent=True).orphan_file_locations == (str(path),)


def test_a_partition_directory_may_start_with_an_underscore(new_table):
    table = new_table(schema_of(_day="int"), partition_by=[("_day", "identity")])
    table.append([(1,)])
    path = stray(table.location, "data/_day=1/stray.parquet")
    assert cleaned(table) == (str(path),)


def test_other_spellings_a_lagging_hint_statistics_and_old_versions_keep_their_files(table):
    (file,) = table.write([(3, "x")])
    table.commit([replace(file, path="file://" + file.path.replace("/data/", "//data/"))])
    with table.editing() as raw:
        path = str(stray(table.location, "metadata/s.stats"))
        raw["partition-statistics"] = [{"snapshot-id": raw["current-snapshot-id"], "statistics-path": path}]
    Path(table.location, "metadata/version-hint.text").write_text("1")
    assert cleaned(table) == ()


def test_a_commit_that_lands_during_the_listing_keeps_its_files(table):
    files = table.write([(3, "x")])
    age(table.location)

    def listing(directory):
        yield from table.handle.storage.files_under(directory)
        table.commit(files)

    handle = Handle(table.handle, storage=Handle(table.handle.storage, files_under=listing))
    assert Table(handle, replayable()).remove_orphans().orphan_file_locations == ()


def test_links_are_never_followed_and_what_they_point_at_stays(table, tmp_path):
    outside = stray(tmp_path / "outside")
    os.utime(outside, (0, 0))
    Path(table.location, "data/link").symlink_to(outside.parent)
    live = Path(table.files().data[0].path)
    live.symlink_to(live.rename(live.with_name("real.parquet")))
    assert (cleaned(table), outside.exists(), table.ids()) == ((), True, [1, 2])


def lose_a_live_file(table):
    os.remove(table.files().data[0].path)


def garble_a_manifest(table):
    Path(next(iter(table.files().by_manifest)).path).write_bytes(b"garbage")


def nest_another_table(table):
    SmallTable(f"{table.location}/data/other").append([(1, "x")])


def share_the_location(table):
    other = SmallTable(Path(table.location).parent / "other")
    shutil.copy(f"{other.location}/metadata/v1.metadata.json", f"{table.location}/metadata/theirs.metadata.json")


@pytest.mark.parametrize(
    ("harm", "error", "message"),
    [
        (lose_a_live_file, DamagedTableError, "listing of its location lacks"),
        (garble_a_manifest, DamagedTableError, "Cannot read the manifest"),
        (nest_another_table, InvalidRequestError, "another table"),
        (share_the_location, InvalidRequestError, "another table"),
    ],
)
def test_in_doubt_nothing_is_erased(table, harm, error, message):
    stray(table.location)
    harm(table)
    stored = table.stored()
    with pytest.raises(error, match=message):
        cleaned(table)
    assert table.stored() == stored


def test_the_same_path_under_another_scheme_stops_the_run(table):
    (file,) = table.write([(3, "x")])
    table.commit([replace(file, path=f"hdfs://namenode{file.path}")])
    with pytest.raises(DamagedTableError, match="scheme or authority"):
        cleaned(table)
    assert os.path.exists(file.path)
