"""Twin tables get the same statements, one from Spark and one from icewright. Spark reads both."""

import json
from pathlib import Path

import pytest

import icewright

MERGE_ON_READ = {f"write.{command}.mode": "merge-on-read" for command in ("delete", "update", "merge")}
SOURCE = "(SELECT * FROM (VALUES (3, 'three', 1), (4, 'drop', 0), (40, 'forty', 0), (41, 'no', 1)) v(id, name, part))"
STATEMENTS = [
    "UPDATE {t} SET name = concat(name, '!') WHERE id % 5 = 1",
    "DELETE FROM {t} WHERE id = 2 OR name IS NULL",
    f"MERGE INTO {{t}} t USING {SOURCE} s ON t.id = s.id WHEN MATCHED AND s.name = 'drop' THEN DELETE "
    "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED AND s.name <> 'no' THEN INSERT * "
    "WHEN NOT MATCHED BY SOURCE AND t.id = 8 THEN UPDATE SET part = 1 - part",
    "COMPACT",
    "INSERT INTO {t} VALUES (50, 'fifty', 0)",
    "UPDATE {t} SET part = 1 WHERE id IN (6, 10)",
]
OLD_ROWS = [(n, None if n == 9 else f"n{n}", n % 2) for n in range(12)]


def run(table, statement, by_us):
    if statement != "COMPACT":
        ours = statement.replace("{t}", "target")
        return icewright.sql(ours, tables={"target": table.location}) if by_us else table.sql(statement)
    return (
        table.ours.compact(rewrite_all=True)
        if by_us
        else table.call("rewrite_data_files", "options => map('rewrite-all', 'true')")
    )


def twins(judge, **options):
    tables = [judge.create("id int, name string, part int", **options) for _ in range(2)]
    for table in tables:
        table.append(OLD_ROWS)
    return tables


def assert_alike(ours, sparks, ids_before):
    columns = "id, name, part, _last_updated_sequence_number, _row_id"
    mine, theirs = ours.rows(columns), sparks.rows(columns)
    assert [row[:4] for row in mine] == [row[:4] for row in theirs]
    assert len({row[4] for row in mine} - {None}) == len(mine)
    assert [row[4] for row in mine if row[0] in ids_before] == [
        ids_before[row[0]] for row in mine if row[0] in ids_before
    ]
    assert [row for row in mine if row[0] < 12] == [row for row in theirs if row[0] < 12]


@pytest.mark.parametrize("properties", [{}, MERGE_ON_READ], ids=["copy", "merge"])
@pytest.mark.parametrize("turns", ["we alone", "taking turns"])
def test_rows_and_lineage_agree_after_every_statement(each_judge, properties, turns):
    ours, sparks = twins(each_judge, version=3, partitioned_by="part", properties=properties)
    for number, statement in enumerate(STATEMENTS):
        ids_before = {row[0]: row[1] for row in ours.lineage()}
        run(ours, statement, by_us=turns == "we alone" or number % 2 == 0)
        run(sparks, statement, by_us=False)
        assert_alike(ours, sparks, ids_before)
    ours.expire_incrementally()
    assert ours.rows() == sparks.rows()


@pytest.mark.parametrize("properties", [{}, MERGE_ON_READ], ids=["copy", "merge"])
def test_the_metrics_of_the_lineage_columns_equal_javas(each_judge, properties):
    ours, sparks = twins(each_judge, version=3, properties=properties)
    maps = ("value_counts", "null_value_counts", "lower_bounds", "upper_bounds")
    columns = ", ".join(f"{name}[{key}]" for name in maps for key in (2147483540, 2147483539))
    query = f"SELECT record_count, {columns} FROM {{t}}.data_files"
    for statement in (*STATEMENTS[:2], "COMPACT", STATEMENTS[2], STATEMENTS[4]):
        run(ours, statement, by_us=True)
        run(sparks, statement, by_us=False)
        assert ours.sql(query) == sparks.sql(query), statement


@pytest.mark.parametrize(("version", "properties"), [(1, {}), (2, {}), (2, MERGE_ON_READ)])
def test_older_formats_and_then_an_upgrade(each_judge, version, properties):
    ours, sparks = twins(each_judge, version=version, properties=properties)
    for statement in STATEMENTS[:3]:
        run(ours, statement, by_us=True)
        run(sparks, statement, by_us=False)
    assert ours.rows() == sparks.rows()
    assert ours.core.currentSnapshot().operation() == sparks.core.currentSnapshot().operation()
    ours.ours.upgrade(format_version=3)
    sparks.sql("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")
    ids = {}
    for statement in (STATEMENTS[5], STATEMENTS[0], STATEMENTS[4]):
        run(ours, statement, by_us=True)
        run(sparks, statement, by_us=False)
        columns = "id, name, part, _last_updated_sequence_number"
        assert ours.rows(columns) == sparks.rows(columns)
        now = {row[0]: row[1] for row in ours.lineage()}
        assert now.items() >= ids.items()
        assert len(set(now.values()) - {None}) == len(now)
        ids = now


@pytest.mark.parametrize(("version", "kind"), [(2, "positions"), (2, "keys"), (3, "positions")])
def test_a_copy_on_write_delete_does_not_bring_back_a_deleted_row(judge, version, kind):
    table = judge.create("id bigint", version=version)
    (file,) = table.append([(1,), (2,), (3,)])
    table.delete_keys([(1,)]) if kind == "keys" else table.delete_positions((file, 0))
    table.ours.delete("id = 2")
    assert (table.ids(), table.count("delete_files")) == ([3], 0)


@pytest.mark.parametrize("version", [2, 3])
def test_a_delete_carries_the_spec_of_its_data_file(judge, version):
    table = judge.create(
        "id bigint, ts timestamp", version=version, partitioned_by="days(ts)", properties=MERGE_ON_READ
    )
    table.append([(1, "2024-01-01T01:00:00Z"), (2, "2024-01-01T02:00:00Z")])
    table.sql("ALTER TABLE {t} REPLACE PARTITION FIELD days(ts) WITH hours(ts)")
    table.ours.delete("id = 1")
    assert (table.ids(), table.sql("SELECT spec_id FROM {t}.delete_files")) == ([2], [(0,)])


@pytest.mark.parametrize("properties", [{}, MERGE_ON_READ], ids=["copy", "merge"])
@pytest.mark.parametrize("partitioning", ["days(ts)", "bucket(4, id)"])
def test_merging_a_key_leaves_one_row_also_after_a_spec_change(judge, partitioning, properties):
    table = judge.create("id bigint, ts timestamp, n int", partitioned_by=partitioning, properties=properties)
    table.append([(1, "2024-01-01T01:00:00Z", 0)])
    for number in (1, 2):
        table.ours.upsert([{"id": 1, "ts": f"2024-01-0{number}", "n": number}], on=["id"])
        assert table.rows() == [(1, f"2024-01-0{number}T00:00:00Z", number)]
        table.sql(f"ALTER TABLE {{t}} ADD PARTITION FIELD truncate({number + 1}, n)")


@pytest.mark.parametrize("start", [2, 3])
def test_lineage_survives_rewritten_manifests_and_compaction(spark4, start):
    table = spark4.create("id bigint", version=start)
    table.append([(1,), (2,)])
    table.ours.upgrade(format_version=3)
    table.ours.append([{"id": 3}])
    before = table.lineage()
    assert table.ours.rewrite_manifests().added_manifests_count == 1
    assert table.lineage() == before
    table.ours.compact(rewrite_all=True)
    table.append([(4,)])
    assert table.lineage()[:3] == before
    assert len({row[1] for row in table.lineage()} - {None}) == 4


def test_a_vector_is_a_whole_puffin_file_whose_footer_agrees_with_its_entry(judge):
    table = judge.create("id bigint", version=3, properties=MERGE_ON_READ)
    table.append([(1,), (2,)])
    table.ours.delete("id = 1")
    columns = "file_path, file_size_in_bytes, content_offset, content_size_in_bytes, referenced_data_file, record_count"
    ((path, size, offset, length, data_file, rows),) = table.sql(f"SELECT {columns} FROM {{t}}.delete_files")
    reader = judge.iceberg.puffin.Puffin.read(table.core.io().newInputFile(path)).build()
    (blob,) = reader.fileMetadata().blobs()
    assert (blob.type(), blob.offset(), blob.length(), Path(path.removeprefix("file:")).stat().st_size) == (
        "deletion-vector-v1",
        offset,
        length,
        size,
    )
    assert json.dumps(dict(blob.properties()), sort_keys=True) == json.dumps(
        {"cardinality": str(rows), "referenced-data-file": data_file}
    )


def test_spark_reads_variants_that_we_wrote_and_carried(spark4):
    table = spark4.create("id bigint, v variant", version=3)
    table.sql("""INSERT INTO {t} VALUES (1, parse_json('{"a": 1.50}'))""")
    table.ours.append("""SELECT 2 AS id, '{"b": [true, "x"]}'::JSON AS v""")
    table.ours.update({"id": "id + 10"})
    assert table.rows("id, to_json(v)") == [(11, '{"a":1.5}'), (12, '{"b":[true,"x"]}')]
