"""Answers equal Spark's, on tables that Java wrote."""

import random

import pytest

import icewright
from tests.interop.every_type import field, struct_of
from tests.interop.judge import in_order

FIELDS = [
    field(1, "id", "int"),
    field(2, "part", "int"),
    field(3, "tag", "string"),
    field(4, "s", struct_of(field(6, "k", "int"), field(7, "v", "string"))),
    field(5, "old", "string"),
]
QUERIES = [
    "SELECT id, part, tag, s.k, s.v FROM {t}",
    "SELECT part, count(*), max(id) FROM {t} WHERE tag IS NULL OR id > 20 GROUP BY part",
    "SELECT id, _pos, _file, _spec_id FROM {t} WHERE part = 1 AND s.k <> 2",
    "SELECT count(*) FROM {t} VERSION AS OF 'midway'",
    "SELECT content, file_path, record_count, spec_id, file_size_in_bytes FROM {t}.files",
    "SELECT partition.part, record_count, file_count, equality_delete_file_count FROM {t}.partitions",
    "SELECT snapshot_id, parent_id, operation, summary['total-records'] FROM {t}.snapshots",
    "SELECT content, path, added_data_files_count, added_delete_files_count FROM {t}.manifests",
]


@pytest.mark.parametrize("version", [2, 3])
def test_several_key_sets_across_schema_and_spec_changes(spark4, version):
    table, choose = spark4.create_from_json(FIELDS, version=version), random.Random(version)

    def rows(count):
        return [
            {
                "id": choose.randrange(60),
                "part": choose.choice([0, 1, None]),
                "tag": choose.choice([*"abcdef", None]),
                "s": choose.choice([None, {"v": "only"}, *({"k": k, "v": "v"} for k in range(12))]),
                "old": choose.choice("mnopqrstuvwxyz"),
            }
            for _ in range(count)
        ]

    def churn(**options):
        files = table.append(rows(60))
        table.delete_keys(rows(5), **options)
        table.delete_keys(rows(2), keys=["tag", "part"], **options)
        table.delete_positions((files[0], 1))

    churn()
    table.delete_keys(rows(2), keys=["old"])
    table.sql("ALTER TABLE {t} CREATE TAG midway")
    for change in ("ADD PARTITION FIELD part", "ALTER COLUMN id TYPE bigint", "ALTER COLUMN s.k TYPE bigint"):
        table.sql(f"ALTER TABLE {{t}} {change}")
    churn()
    churn(spec_id=0)
    table.sql("ALTER TABLE {t} DROP COLUMN old")
    table.append(rows(5))

    lineage = ["SELECT id, _row_id, _last_updated_sequence_number FROM {t}"] if version == 3 else []
    for query in (*QUERIES, *lineage):
        expected = table.sql(query)
        for method in ("join", "per-file"):
            ours = icewright.sql(query.replace("{t}", "t"), tables={"t": table.location}, equality_deletes=method)
            assert in_order(ours.rows) == expected, query
    assert 40 < len(table.ids()) < 170

    # Java applies a nested key only where the query reads it, so this comes last.
    table.delete_keys([{"s": {"k": 3}, "part": 1}, {"s": {"k": 4}, "part": 0}], keys=["s.k"])
    table.delete_keys([{"s": {"k": 5}}], keys=["s.k"], spec_id=0)
    ours = icewright.sql(QUERIES[0].replace("{t}", "t"), tables={"t": table.location})
    assert in_order(ours.rows) == table.sql(QUERIES[0])
    assert {row[3] for row in ours.rows} >= {3, 4} and 5 not in {row[3] for row in ours.rows}


def test_a_variant_can_be_queried(spark4):
    table = spark4.create("id bigint, v variant", version=3)
    table.sql("""INSERT INTO {t} VALUES (1, parse_json('{"a": [1, 2]}')), (2, NULL)""")
    assert icewright.sql("SELECT id, v.a[2]::int FROM t ORDER BY 1", tables={"t": table.location}).rows == [
        (1, 2),
        (2, None),
    ]
