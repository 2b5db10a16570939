"""Compaction of many small files, and of a table that takes upserts."""

from benchmarks.engines import floor, icewright, peer, spark, spark_name
from benchmarks.report import check
from benchmarks.tables import fresh

TOTALS = {"small": ["10000000", "50002946710.16"], "cdc": ["10000000", "49999618342.45"]}


def totals(table):
    return f"SELECT count(*), sum(amount) FROM {spark_name(table)}"


def spark_compaction(report, kind):
    def job():
        table = fresh(kind)
        name = spark_name(table)
        call = f"CALL bench.system.rewrite_data_files(table => '{name}')"
        return spark(call, f"SELECT sum(file_size_in_bytes) FROM {name}.data_files")

    return report.theirs("Spark, compaction", f"spark-compact-{kind}", job)


def our_compaction(report, kind):
    """Spark reads what the last run left, and so does our own fingerprint."""
    table = fresh(kind)
    before = icewright("fingerprint", table).facts["checksum"]
    ours = report.ours("icewright", lambda: icewright("compact", fresh(kind)))
    check("checksum", icewright("fingerprint", table).facts["checksum"], before)
    check("Spark's totals", spark(totals(table)).facts["results"][0]["rows"], [TOTALS[kind]])
    return ours


def small(report):
    report.heading("Compact `small`: 10 million rows in 1,000 files")
    ours = our_compaction(report, "small")
    report.ours("floor: copy the bytes", lambda: floor("copy", fresh("small")))
    theirs = spark_compaction(report, "small")
    peers = [
        report.theirs(name, f"{name}-compact", lambda n=name: _peer_compaction(n)) for name in ("zamboni", "repark")
    ]
    report.faster(ours, theirs, "Spark", 8)
    report.faster(ours, min(filter(None, peers), key=lambda run: run.seconds), "the fastest JVM-free peer", 3)
    ratio = ours.facts["after"]["data_bytes"] / int(theirs.facts["results"][1]["rows"][0][0])
    report.target(f"output {ratio:.1%} of Spark's (target at most 105%)", ratio <= 1.05)
    report.within(ours, 1024)


def _peer_compaction(name):
    table = fresh("small")
    measured = peer(name, "compact", table)
    result = max((table / "metadata").glob("0*.metadata.json"))
    check(f"rows after {name}", icewright("fingerprint", result).facts["row_count"], 10_000_000)
    check(f"{name} committed", result.name.startswith("00001-"), False)
    return measured


def cdc(report):
    report.heading("Compact `cdc`: 10 million rows, then 150 upsert commits")
    ours = our_compaction(report, "cdc")
    report.ours("floor: decode and encode", lambda: floor("recode", fresh("cdc")))
    report.faster(ours, spark_compaction(report, "cdc"), "Spark", 12)
    report.target(f"{ours.facts['after']['delete_files']} delete files left", not ours.facts["after"]["delete_files"])
    report.within(ours, 1024)
