"""Runs the benchmarks. Nothing else should be running on the machine."""

import argparse
import sys
from pathlib import Path

from benchmarks import compaction, maintenance, object_store, queries, scale, shapes, sorting, upkeep
from benchmarks.chart import write_chart
from benchmarks.report import Report, WrongAnswerError

BENCHMARKS = {
    "compact-small": compaction.small,
    "compact-cdc": compaction.cdc,
    "query-cdc": queries.cdc,
    "query-join": queries.join_against_per_file,
    "dangling": upkeep.dangling,
    "pairs": upkeep.many_pairs,
    "convert": upkeep.conversion,
    "merge": upkeep.merge,
    "expire": upkeep.expiry,
    "s3": object_store.compact_small,
    "sort": sorting.sort,
    "zorder": sorting.zorder,
    "memory": scale.memory,
    "tenfold": scale.tenfold,
    "million": scale.million,
    "shapes": shapes.compact_each,
    "inspect": maintenance.inspection,
    "maintain": maintenance.steady_state,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all")
parser.add_argument("--repeats", type=int, default=3, help="runs of icewright, of which the median counts")
parser.add_argument("--reuse-peers", action="store_true", help="take the peers' figures from an earlier run")
parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the latest run of each job as an SVG")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(BENCHMARKS):
    parser.error(f"no benchmark is called {unknown.pop()}")

report = Report(arguments.repeats, arguments.reuse_peers)
for name in arguments.names or BENCHMARKS:
    try:
        BENCHMARKS[name](report)
    except (RuntimeError, WrongAnswerError) as error:
        report.target(f"{name} failed: {error}", False)
if arguments.chart:
    write_chart(arguments.chart)
print(f"\nTargets missed: {len(report.missed)}")
sys.exit(bool(report.missed))
