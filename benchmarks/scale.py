"""Memory under a limit, and time as tables grow."""

import shutil
from functools import partial

from benchmarks.engines import icewright
from benchmarks.report import check
from benchmarks.synthetic import Synthetic
from benchmarks.tables import fresh, restored
from tests.kit.heavy import CASES

_LIMIT = ("--memory-limit", "1GiB")
_PEAK_MEBIBYTES = 1280


def memory(report):
    report.heading("Under --memory-limit 1GiB")
    for name, case in CASES.items():
        table = restored(name, partial(case.build, scale=1))
        before = icewright("fingerprint", table).facts["checksum"]
        ours = report.once(name, icewright(*case.command(table), *_LIMIT))
        check(f"the checksum after {name}", icewright("fingerprint", table).facts["checksum"], before)
        report.within(ours, _PEAK_MEBIBYTES)
        shutil.rmtree(table)


def tenfold(report):
    report.heading("Compact `cdc` at ten times its size, under --memory-limit 1GiB")
    small = report.ours("cdc", lambda: icewright("compact", fresh("cdc"), *_LIMIT))
    table = fresh("cdc", 10)
    before = icewright("fingerprint", table).facts["checksum"]
    large = report.once("cdc x 10", icewright("compact", table, *_LIMIT))
    check("checksum", icewright("fingerprint", table).facts["checksum"], before)
    check("delete files left", large.facts["after"]["delete_files"], 0)
    report.target(
        f"{large.seconds / small.seconds:.1f}x the time (target at most 12x)", large.seconds <= 12 * small.seconds
    )
    report.within(large, _PEAK_MEBIBYTES)
    shutil.rmtree(table)


def million(report):
    report.heading("Metadata of many files: plan a compaction; remove dangling deletes and commit")
    times = []
    for files in (100_000, 1_000_000):
        table = restored(f"files-{files}", partial(_many_files, files))
        planned = report.once(f"{files:,} files, plan", icewright("compact", table, "--dry-run"))
        removed = report.once(f"{files:,} files, dangling", icewright("remove-dangling-deletes", table))
        check("removed", removed.facts["removed_delete_files_count"], files // 20)
        times.append(planned.seconds + removed.seconds)
    report.target(f"ten times the files take {times[1] / times[0]:.1f}x as long", times[1] <= 12 * times[0])
    report.within(max(planned, removed, key=lambda run: run.peak_bytes), 2048)


def _many_files(files, location):
    """In 1,000 partitions. One file in a hundred is small, and one in twenty is a delete that reaches nothing."""
    table = Synthetic(location.name)
    for start in range(0, files - files // 20, 19_000):
        numbers = range(start, start + 19_000)
        table.commit([table.file(n % 1000, n, n + 1, size=1 << 20 if n % 100 == 0 else 512 << 20) for n in numbers])
    table.commit([table.file(n % 1000, 10**9 + n, 10**9 + n, deletes=True) for n in range(files // 20)])
