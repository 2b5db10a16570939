"""Line plots side by side, as one SVG file."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 440, 290, 48, 20, 62, 46
_COLOURS, _FAINT = ("#1668b8", "#c4570c"), "#5b6879"


@dataclass
class Series:
    label: str
    values: Sequence[float]
    is_limit: bool = False


@dataclass
class Panel:
    title: str
    top: float
    tick_format: str
    series: Sequence[Series]


def write_plot(path, xs, x_label, panels):
    width = _WIDTH * len(panels)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {_HEIGHT}" font-family="sans-serif" '
        f'font-size="12" fill="{_FAINT}"><rect width="{width}" height="{_HEIGHT}" fill="white"/>'
    ]
    for at, panel in enumerate(panels):
        parts += [f'<g transform="translate({at * _WIDTH})">', *_panel(xs, x_label, panel), "</g>"]
    path.write_text("\n".join([*parts, "</svg>\n"]))


def _text(x, y, text, anchor="start", style=""):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" {style}>{escape(text)}</text>'


def _panel(xs, x_label, panel):
    def x_of(x):
        return _LEFT + (_WIDTH - _LEFT - _RIGHT) * x / xs[-1]

    def y_of(y):
        return _HEIGHT - _BOTTOM - (_HEIGHT - _TOP - _BOTTOM) * y / panel.top

    yield _text(_LEFT, 22, panel.title, style='font-size="14" font-weight="bold" fill="#1b2533"')
    for y in (panel.top * quarter / 4 for quarter in range(5)):
        yield f'<path d="M{_LEFT} {y_of(y):.0f}H{_WIDTH - _RIGHT}" stroke="#dfe5ec"/>'
        yield _text(_LEFT - 8, y_of(y) + 4, panel.tick_format.format(y), "end")
    yield from (_text(x_of(x), y_of(0) + 17, str(x), "middle") for x in range(0, xs[-1] + 1, xs[-1] // 5))
    yield _text(x_of(xs[-1] / 2), _HEIGHT - 10, x_label, "middle")
    legend = _LEFT
    for at, series in enumerate(panel.series):
        pen = f'stroke="{_FAINT}" stroke-dasharray="5 4"' if series.is_limit else f'stroke="{_COLOURS[at]}"'
        points = " ".join(f"{x_of(x):.1f},{y_of(y):.1f}" for x, y in zip(xs, series.values, strict=True))
        yield f'<path d="M{legend} 40h16M{points}" fill="none" stroke-width="2" stroke-linejoin="round" {pen}/>'
        yield _text(legend + 22, 44, series.label)
        legend += 40 + 7 * len(series.label)
