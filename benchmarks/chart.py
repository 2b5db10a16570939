"""How many times faster than Spark each job was in its latest run, as bars."""

import json
from html import escape

from devtools.cache import cache_root

_LABELS, _BARS, _FIGURES, _ROW, _TOP = 400, 330, 170, 24, 44


def _stored():
    path = cache_root() / "bench" / "latest.json"
    return path, json.loads(path.read_text()) if path.exists() else {}


def remember(heading, ours, theirs):
    path, jobs = _stored()
    path.write_text(json.dumps(jobs | {heading.partition(":")[0].replace("`", ""): (ours, theirs)}))


def write_chart(path):
    jobs = sorted(_stored()[1].items(), key=lambda job: job[1][0] / job[1][1])
    width, height = _LABELS + _BARS + _FIGURES, _TOP + _ROW * len(jobs) + 10
    longest = max(theirs / ours for _, (ours, theirs) in jobs)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" '
        f'font-size="13" fill="#1b2533"><rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="{_LABELS}" y="24" font-size="15" font-weight="bold">Times faster than Spark</text>',
    ]
    for at, (label, (ours, theirs)) in enumerate(jobs):
        y, length = _TOP + _ROW * at, _BARS * theirs / ours / longest
        parts += [
            f'<text x="{_LABELS - 10}" y="{y + 13}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{_LABELS}" y="{y}" width="{length:.0f}" height="17" fill="#1668b8"/>',
            f'<text x="{_LABELS + length + 6:.0f}" y="{y + 13}"><tspan font-weight="bold">{theirs / ours:.1f}x</tspan>'
            f'<tspan dx="8" fill="#5b6879">{ours:.1f} s : {theirs:.0f} s</tspan></text>',
        ]
    path.write_text("\n".join([*parts, "</svg>\n"]))
