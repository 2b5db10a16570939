"""Sorting, and how well a z-order prunes."""

from benchmarks.compaction import TOTALS, totals
from benchmarks.engines import icewright, spark, spark_name
from benchmarks.report import check
from benchmarks.tables import fresh

_TARGET = 4 << 20
_DOMAINS = {"customer": 500_000, "quantity": 50, "score": 1.0, "id": 10_000_000}
_RANGES = 10


def sort(report):
    report.heading("Sort `small` by `customer`")
    table = fresh("small")
    before = icewright("fingerprint", table).facts["checksum"]
    ours = report.ours("icewright", lambda: icewright("compact", fresh("small"), "--sort", "customer"))
    check("checksum", icewright("fingerprint", table).facts["checksum"], before)
    before_it = "lag(customer) OVER (PARTITION BY _file ORDER BY _pos)"
    steps_down = f"SELECT count(*) FROM (SELECT customer < {before_it} AS down FROM t) WHERE down"
    check("rows out of order", icewright("sql", steps_down, "--table", f"t={table}").facts["rows"], [[0]])
    check("Spark's totals", spark(totals(table)).facts["results"][0]["rows"], [TOTALS["small"]])
    theirs = report.theirs("Spark", "spark-sort", lambda: spark(_call(fresh("small"), "customer")))
    report.faster(ours, theirs, "Spark", 3)


def _call(table, order, options=""):
    arguments = f"table => '{spark_name(table)}', strategy => 'sort', sort_order => '{order}'{options}"
    return f"CALL bench.system.rewrite_data_files({arguments})"


def zorder(report):
    for columns in (("customer", "id"), ("customer", "score")):
        report.heading(f"Z-order `small` by {' and '.join(columns)}, into files of 4 MiB")

        def sparks(columns=columns):
            table, options = fresh("small"), f", options => map('target-file-size-bytes', '{_TARGET}')"
            measured = spark(_call(table, f"zorder({', '.join(columns)})", options))
            measured.facts = {column: _pruned(table, column) for column in columns}
            return measured

        theirs = report.theirs("Spark", f"spark-zorder-{'-'.join(columns)}", sparks)
        table = fresh("small")
        report.once(
            "icewright", icewright("compact", table, "--zorder", ",".join(columns), "--target-file-size", _TARGET)
        )
        for column in columns:
            ours, sparks_share = _pruned(table, column), theirs.facts[column]
            report.target(
                f"a range of {column} prunes {ours:.1%} of the files, and {sparks_share:.1%} of Spark's",
                ours >= sparks_share,
            )


def _pruned(table, column):
    """The mean share of files ruled out, over ranges that each hold a tenth of the column's values."""
    shares, step = [], _DOMAINS[column] / _RANGES
    for at in range(_RANGES):
        where = f"{column} >= {at * step} AND {column} < {(at + 1) * step}"
        lines = icewright("scan", table, "--where", where, "--explain").facts["rows"]
        _, _, read, _, total, *_ = next(line for (line,) in lines if line.startswith("Data files")).split()
        shares.append(1 - int(read) / int(total))
    return sum(shares) / _RANGES
