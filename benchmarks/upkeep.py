"""Cures that rewrite no data, a MERGE, and expiry."""

import shutil

import duckdb

from benchmarks.compaction import TOTALS, spark_compaction, totals
from benchmarks.engines import floor, icewright, peer, spark, spark_name
from benchmarks.queries import spark_query
from benchmarks.report import check
from benchmarks.synthetic import Synthetic
from benchmarks.tables import fresh
from devtools.cache import cached

_FAR_FUTURE = "2100-01-01 00:00:00"


def dangling(report):
    report.heading("Dangling deletes on `dangling`: 18,741 of 18,747 delete files reach nothing")

    def attempt():
        name = spark_name(fresh("dangling"))
        options = "map('remove-dangling-deletes', 'true')"
        return spark(f"CALL bench.system.rewrite_data_files(table => '{name}', options => {options})")

    theirs = report.theirs("Spark", "spark-dangling", attempt)
    table = fresh("dangling")
    nothing_chosen = icewright("compact", table, "-o", "min-file-size-bytes=1").facts
    check(
        "compact's removals",
        (nothing_chosen["rewritten_data_files_count"], nothing_chosen["removed_delete_files_count"]),
        (0, 18_741),
    )
    ours = report.ours("icewright", lambda: icewright("remove-dangling-deletes", fresh("dangling")))
    check(
        "removed and left", (ours.facts["removed_delete_files_count"], ours.facts["after"]["delete_files"]), (18_741, 6)
    )
    check("Spark's count", spark(f"SELECT count(*) FROM {spark_name(table)}").facts["results"][0]["rows"], [["289210"]])
    report.note(f"Spark removed {int(theirs.facts['results'][0]['rows'][0][4]):,} delete files")
    report.faster(ours, theirs, "Spark", 8)


def many_pairs(report):
    report.heading("Dangling deletes among 14,000 data files and 30.8 million attached pairs")
    table = Synthetic("pairs")
    table.commit([table.file(0, 0, 10**6) for _ in range(14_000)])
    table.commit([table.file(0, key, key, deletes=True) for key in (*range(2_200), *range(10**7, 10**7 + 16_000))])
    ours = report.once("icewright", icewright("remove-dangling-deletes", table.location))
    check(
        "removed and left",
        (ours.facts["removed_delete_files_count"], ours.facts["after"]["delete_files"]),
        (16_000, 2_200),
    )
    report.within(ours, 1024)
    shutil.rmtree(table.location)


def conversion(report):
    for kind in ("cdc", "cdc3"):
        report.heading(f"Convert the equality deletes of `{kind}`")
        ours = report.ours("icewright", lambda kind=kind: icewright("convert-equality-deletes", fresh(kind)))
        table = fresh(kind)
        icewright("convert-equality-deletes", table)
        after = spark(totals(table))
        check("Spark's totals", after.facts["results"][0]["rows"], [TOTALS["cdc"]])
        check("equality deletes left", ours.facts["remaining_equality_delete_files_count"], 0)
        if kind == "cdc":
            check("PyIceberg's rows", _pyiceberg_rows(table), 10_000_000)
        theirs = spark_compaction(report, kind)
        report.note(
            f"Spark's query takes {spark_query(report, kind).seconds:.1f} s before, and {after.seconds:.1f} s after"
        )
        report.faster(ours, theirs, "Spark's compaction", 35)
        share = ours.facts["added_bytes_count"] / ours.facts["before"]["data_bytes"]
        report.target(f"wrote {share:.2%} of the table's bytes (target under 2%)", share < 0.02)


def _pyiceberg_rows(table):
    from pyiceberg.table import StaticTable

    version = (table / "metadata/version-hint.text").read_text()
    return (
        StaticTable.from_metadata(f"{table}/metadata/v{version}.metadata.json")
        .scan(selected_fields=("id",))
        .to_arrow()
        .num_rows
    )


def merge(report):
    report.heading("Copy-on-write MERGE of 100,000 rows into `small3`")

    def write_source(directory):
        duckdb.sql(
            "SELECT range * 111 AS id, range AS customer, 'paid' AS status, 1.25::DECIMAL(12, 2) AS amount, "
            "0.5::DOUBLE AS score, 1 AS quantity, TIMESTAMPTZ '2026-01-01 00:00:00+00' AS updated_at, "
            "md5(range::VARCHAR) AS token, 'merged' AS note "
            "FROM range(100000)"
        ).write_parquet(str(directory / "source.parquet"))

    source = cached("bench/merge-source", write_source) / "source.parquet"
    statement = (
        "MERGE INTO {} t USING {} s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    digest = "SELECT count(*), sum(amount), count(DISTINCT _row_id), sum(_last_updated_sequence_number) FROM {}"

    def sparks():
        name = spark_name(fresh("small3"))
        return spark(statement.format(name, f"parquet.`{source}`"), digest.format(name))

    theirs = report.theirs("Spark", "spark-merge", sparks)
    table = fresh("small3")
    flags = ("--table", f"target={table}", "--table", f"source={source}")
    ours = report.ours(
        "icewright", lambda: fresh("small3") and icewright("sql", statement.format("target", "source"), *flags)
    )
    check(
        "Spark's digest",
        spark(digest.format(spark_name(table))).facts["results"][0]["rows"],
        theirs.facts["results"][1]["rows"],
    )
    report.faster(ours, theirs, "Spark", 4)
    report.within(ours, 1536)


def expiry(report):
    report.heading("Expire 100 of the 2,000 snapshots of `history`")

    def sparks():
        arguments = (
            f"table => '{spark_name(fresh('history'))}', older_than => TIMESTAMP '{_FAR_FUTURE}', retain_last => 1900"
        )
        return spark(f"CALL bench.system.expire_snapshots({arguments})")

    def expire(*flags):
        measured = icewright(
            "expire-snapshots", fresh("history"), "--older-than", _FAR_FUTURE, "--retain-last", 1900, "--yes", *flags
        )
        check("erased", [str(count) for name, count in measured.facts.items() if name.startswith("deleted_")], expected)
        return measured

    theirs = report.theirs("Spark", "spark-expire", sparks)
    expected = theirs.facts["results"][0]["rows"][0]
    repark = report.theirs("repark", "repark-expire", lambda: peer("repark", "expire", fresh("history")))
    ours, linear = (
        report.ours("icewright", expire),
        report.ours("icewright --linear-history", lambda: expire("--linear-history")),
    )
    report.ours("floor: read the manifests", lambda: floor("manifests", fresh("history")))
    report.faster(ours, theirs, "Spark", 10)
    report.faster(linear, theirs, "Spark with --linear-history", 20)
    if repark:
        report.faster(ours, repark, "repark", 1)
