"""Line charts as inline SVG, whose colours come from the page's style sheet."""

import io
import re
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from kspine.evaluation.results import percent

# Matplotlib draws in these stand-ins, which then become the page's variables, light or dark.
_VARIABLES = ("muted", "rule", "series0", "series1", "series2", "series3")
_STAND_INS = {name: f"#01020{at}" for at, name in enumerate(_VARIABLES)}
MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆"}  # so that colour is never the only cue

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kspine",
    "font.size": 10,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelpad": 8,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 0),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), 6),
    **dict.fromkeys(("grid.color", "axes.edgecolor"), _STAND_INS["rule"]),
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _STAND_INS["muted"]
    ),
}


class Line(NamedTuple):
    name: str
    x: Sequence[float]
    y: Sequence[float]
    spread: Sequence[float] = ()
    notes: Sequence[tuple[int, str]] = ()  # if there are any, only these points are marked


def chart(lines: Sequence[Line], x_title: str, y_title: str, log: bool = False) -> str:
    """Shares against shares, under a legend if there are several lines. The first stands out."""
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(5, 3.3), layout="constrained")
        axes = figure.add_subplot(xlabel=x_title, ylabel=y_title, xscale="log" if log else "linear")
        for at, (line, marker) in enumerate(zip(lines, MARKERS, strict=False)):
            colour = _STAND_INS[f"series{at}"]
            marked = [point for point, _ in line.notes] or None
            [drawn] = axes.plot(line.x, line.y, color=colour, marker=marker, markevery=marked)
            drawn.set(linewidth=1.3 if at else 2.4, markersize=4.5, zorder=9 - at, clip_on=False)
            if line.spread:
                low = [max(y - gap, 0) for y, gap in zip(line.y, line.spread, strict=True)]
                high = [y + gap for y, gap in zip(line.y, line.spread, strict=True)]
                axes.fill_between(line.x, low, high, color=colour, alpha=0.14, lw=0)
            for point, note in line.notes:
                place = (line.x[point], line.y[point])
                axes.annotate(note, place, (-5, -13), textcoords="offset points", ha="right")
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom - 0.01, 0), min(top, 1))
        if log:
            axes.set_xticks(lines[0].x)
            axes.xaxis.set_minor_locator(NullLocator())
        else:
            axes.set_xlim(0, 1)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda share, _: percent(share)))
        file = io.StringIO()
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(file, format="svg", transparent=True, metadata=unsigned)
    _, box, drawing = re.split(r'(viewBox="[^"]*")[^>]*>', file.getvalue(), maxsplit=1)
    for name, stand_in in _STAND_INS.items():
        drawing = drawing.replace(stand_in, f"var(--{name})")
    keys = "".join(
        f'<li><span style="color: var(--series{at})">{symbol}</span> {escape(line.name)}</li>'
        for at, (line, symbol) in enumerate(zip(lines, MARKERS.values(), strict=False))
    )
    legend = f'<ul class="legend">{keys}</ul>' * (len(lines) > 1)
    return f'{legend}<svg {box} role="img" aria-label="{y_title} against {x_title}">{drawing}'
