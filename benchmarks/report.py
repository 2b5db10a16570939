"""One benchmark's runs, side by side, and its targets."""

import json
from dataclasses import asdict

from benchmarks.chart import remember
from benchmarks.measure import Measured
from devtools.cache import MissingToolError, cache_root

MIB = 1 << 20


class WrongAnswerError(Exception):
    pass


def check(what, found, expected):
    if found != expected:
        raise WrongAnswerError(f"{what}: found {found}, expected {expected}")


class Report:
    """With `reuse_peers`, a peer's figures from an earlier run stand in for running it. That is for tuning only."""

    def __init__(self, repeats, reuse_peers):
        self._repeats, self._reuse_peers = repeats, reuse_peers
        self._peers = {}
        self._heading = ""
        self.missed = []

    def heading(self, text):
        self._heading = text
        print(f"\n{text}\n  {'':34}{'Time':>9}{'CPU':>9}{'Peak memory':>14}", flush=True)

    def ours(self, label, job):
        """The run of median time."""
        runs = sorted((job() for _ in range(self._repeats)), key=lambda run: run.seconds)
        middle = runs[len(runs) // 2]
        middle.peak_bytes = max(run.peak_bytes for run in runs)
        return self.once(label, middle)

    def theirs(self, label, key, job):
        """None if the peer cannot be set up here."""
        stored = cache_root() / "bench" / "peers" / f"{key}.json"
        if key not in self._peers and self._reuse_peers and stored.exists():
            self._peers[key] = Measured(**json.loads(stored.read_text()))
            label += " (earlier run)"
        if key not in self._peers:
            try:
                self._peers[key] = job()
            except MissingToolError as error:
                print(f"  {label:34}not run: {error}")
                return None
            stored.parent.mkdir(parents=True, exist_ok=True)
            stored.write_text(json.dumps(asdict(self._peers[key])))
        return self.once(label, self._peers[key])

    def note(self, text):
        print(f"  {text}", flush=True)

    def target(self, text, is_met):
        self.note(f"{'met   ' if is_met else 'MISSED'} {text}")
        if not is_met:
            self.missed.append(text)

    def faster(self, ours, theirs, name, times):
        ratio = theirs.seconds / ours.seconds
        self.target(f"{ratio:.1f}x {name} (target {times}x)", ratio >= times)
        if name in ("Spark", "Spark's compaction"):
            remember(self._heading, ours.seconds, theirs.seconds)

    def within(self, ours, mebibytes):
        self.target(f"{ours.peak_bytes / MIB:,.0f} MiB (target under {mebibytes:,})", ours.peak_bytes < mebibytes * MIB)

    def once(self, label, run):
        print(f"  {label:34}{run.seconds:7.2f} s{run.cpu:7.1f} s{run.peak_bytes / MIB:10,.0f} MiB", flush=True)
        return run
