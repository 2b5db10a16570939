"""Merge-on-read queries."""

from benchmarks.compaction import TOTALS, totals
from benchmarks.engines import floor, icewright, peer, spark
from benchmarks.report import check
from benchmarks.tables import fresh


def our_query(table, *flags, version=""):
    return icewright("sql", f"SELECT count(*), sum(amount) FROM t {version}", "--table", f"t={table}", *flags)


def spark_query(report, kind="cdc"):
    return report.theirs("Spark, query", f"spark-query-{kind}", lambda: spark(totals(fresh(kind))))


def cdc(report):
    report.heading("SELECT count(*), sum(amount) on `cdc`")
    table = fresh("cdc")
    ours = report.ours("icewright", lambda: our_query(table))
    report.ours("floor: decode two columns", lambda: floor("decode", table))
    theirs = spark_query(report)
    clickhouse = report.theirs("ClickHouse", "clickhouse-query", lambda: peer("clickhouse", "scan", table))
    check("our totals", [str(value) for value in ours.facts["rows"][0]], TOTALS["cdc"])
    check("Spark's totals", theirs.facts["results"][0]["rows"], [TOTALS["cdc"]])
    check("ClickHouse's totals", clickhouse.output.strip().split(","), TOTALS["cdc"])
    report.faster(ours, theirs, "Spark", 30)
    report.faster(ours, clickhouse, "ClickHouse", 12)
    report.within(ours, 600)


def join_against_per_file(report):
    report.heading("The same query on `deletes`, by the number of delete files")
    table, seconds = fresh("deletes"), []
    for files in (15, 150, 1500):
        version = f"VERSION AS OF 'files{files}'"
        join = report.ours(f"{files:,} files, join", lambda version=version: our_query(table, version=version))
        per_file = report.once(
            f"{files:,} files, per-file", our_query(table, "--equality-deletes", "per-file", version=version)
        )
        check("the two methods", join.facts["rows"], per_file.facts["rows"])
        seconds.append(join.seconds)
    growth = max(seconds[1] / seconds[0], seconds[2] / seconds[1])
    report.target(f"ten times the delete rows take the join at most {growth:.1f}x as long", growth <= 10)
