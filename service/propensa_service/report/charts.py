"""The report's charts, as inline SVG whose text stays text."""

import math
import re
import threading
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from itertools import accumulate

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from propensa.result import Histogram
from propensa_service.report.numbers import printable

# Okabe and Ito's colours. Each series also has its own marker or side, so none depends on colour.
BLUE, VERMILION, GREY, INK = "#0072b2", "#d55e00", "#7b8794", "#1c2530"
SERIES = ((BLUE, "o"), ("#e69f00", "s"), ("#009e73", "^"), ("#cc79a7", "D"))
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "propensa",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 5),
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "legend.frameon": False,
}
WIDTH, TALLEST, LINE, LETTER = 400, 720, 11.5, 5.8  # points
LABEL_LETTERS, LABEL_LINES = 26, 3

_drawing = threading.Lock()  # Matplotlib's settings and fonts are shared by the whole process


@dataclass(frozen=True)
class Point:
    """A row of a forest plot."""

    label: str
    value: float | None
    lower: float | None
    upper: float | None
    style: str = "plain"  # or `unreliable`, `raw`


@contextmanager
def _figure(width: float, height: float, left: float, top: float, bottom: float = 36) -> Iterator[Axes]:
    """With margins worked out by the caller: measuring the text would take most of the time."""
    with _drawing, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # the browser draws text
        figure = Figure(figsize=(width / 72, height / 72))
        axes = figure.add_axes((left / width, bottom / height, 1 - (left + 14) / width, 1 - (top + bottom) / height))
        axes.set_yticks([])
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        yield axes


def _svg(axes: Axes, description: str) -> Markup:
    text = StringIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(text, format="svg", transparent=True)
    box, body = re.split(r'<svg [^>]*viewBox="([^"]*)"[^>]*>', text.getvalue(), maxsplit=1)[1:]
    # A page holds many charts: their groups' ids would repeat, and their one style rule would apply to it all.
    body = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", body, flags=re.DOTALL)
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    opening = Markup('<svg role="img" aria-label="{}" viewBox="{}">').format(printable(description), box)
    return opening + Markup(re.sub(r">\s+<", "><", body))


def _letters(text: str) -> float:
    """Its width in average letters. The reader's font is unknown, so a rough measure does as well as any."""
    return sum(
        1.8 if letter in "MW" or unicodedata.east_asian_width(letter) in "WF" else 1.25 if letter.isupper() else 1
        for letter in text
    )


def _wrap(label: str) -> list[str]:
    """Too long a label loses its middle, since names of one family differ at the end."""
    label, lines = printable(label), [""]
    longest = max(int(LABEL_LETTERS * len(label) / max(_letters(label), 1)), 1)
    for word in re.findall(rf"[^ _]{{1,{longest}}}[ _]?|[ _]", label):
        if lines[-1] and _letters(lines[-1] + word.rstrip()) > LABEL_LETTERS:
            lines.append("")
        lines[-1] += word
    if len(lines) > LABEL_LINES:
        lines[LABEL_LINES - 1 :] = ["…" + label[1 - longest :]]
    return [line.strip() for line in lines]


class Rows:
    """Labelled rows, each as tall as its label needs. Positions are in points from the top."""

    def __init__(self, labels: Sequence[str], gap: float) -> None:
        self.labels = [_wrap(label) for label in labels]
        self.limits = [0, *accumulate(len(lines) * LINE + max(gap, 7 * (len(lines) > 1)) for lines in self.labels)]
        self.middles = (np.array(self.limits[1:]) + self.limits[:-1]) / 2
        self.height = self.limits[-1]
        self.width = 14 + LETTER * max(_letters(line) for lines in self.labels for line in lines)

    def draw(self, axes: Axes) -> None:
        axes.set_ylim(self.height, 0)
        axes.axvline(0, color=INK, linewidth=0.8)
        for lines, middle in zip(self.labels, self.middles, strict=True):
            for number, line in enumerate(lines):
                y = middle + (number - (len(lines) - 1) / 2) * LINE + 3.5
                axes.text(-0.025, y, line, ha="right", transform=axes.get_yaxis_transform())

    def guide(self, axes: Axes) -> None:
        axes.hlines(self.middles, 0, 1, color="#e3e8ee", linewidth=0.6, transform=axes.get_yaxis_transform(), zorder=0)


def forest(points: Sequence[Point], axis: str, description: str) -> Markup:
    rows = Rows([point.label for point in points], gap=9)
    with _figure(WIDTH, rows.height + 40, rows.width, top=4) as axes:
        rows.draw(axes)
        for style, colour, marker in (("plain", BLUE, "o"), ("unreliable", VERMILION, "X"), ("raw", GREY, "s")):
            pairs = zip(points, rows.middles, strict=True)
            if own := [(p.value, p.lower, p.upper, y) for p, y in pairs if p.style == style]:
                values, lower, upper, y = np.array(own, dtype=float).T
                axes.hlines(y, lower, upper, color=colour, linewidth=1.8)
                axes.plot(values, y, marker, color=colour, markersize=6.5)
        axes.margins(x=0.06)
        axes.set_xlabel(axis)
        return _svg(axes, description)


def love(
    labels: Sequence[str], before: Sequence[float | None], after: dict[str, list[float | None]], description: str
) -> Markup:
    """A long one comes in parts on the same scale, each of which fits a printed page."""
    rows = Rows(labels, gap=3.5)
    smds = np.array([before, *after.values()], dtype=float)  # series x rows
    low, high = min(np.nanmin(smds), -0.1), max(np.nanmax(smds), 0.1)
    names = [name if len(name) <= 20 else f"{name[:9]}…{name[-10:]}" for name in after]
    top = 10 + 15 * (len(after) // 2 + 1)
    parts = np.array_split(np.arange(len(labels)), math.ceil(rows.height / TALLEST))
    drawn = Markup()
    for number, part in enumerate(parts, 1):
        own = Rows([labels[i] for i in part], gap=3.5)
        with _figure(WIDTH, own.height + top + 36, rows.width, top) as axes:
            own.draw(axes)
            own.guide(axes)
            axes.axvspan(-0.1, 0.1, color="#e6f2ec", zorder=-1, linewidth=0)
            axes.plot(smds[0, part], own.middles, "o", color=GREY, fillstyle="none", label="Before")
            for i, (name, (colour, marker)) in enumerate(zip(names, SERIES, strict=False), 1):
                axes.plot(smds[i, part], own.middles, marker, color=colour, markersize=4.5, label=name, zorder=9 - i)
            axes.figure.legend(loc="upper right", ncols=2, handletextpad=0.1, borderaxespad=0)
            axes.set_xlim(low - (high - low) / 20, high + (high - low) / 20)
            axes.set_xlabel("Standardised mean difference")
            drawn += _svg(axes, description if len(parts) == 1 else f"{description} Part {number} of {len(parts)}.")
    return drawn


def mirrored(histogram: Histogram, axis: str, description: str) -> Markup:
    """The treated above the line and the controls below. Pooled bins differ in width, so area is share."""
    edges = np.array(histogram.edges)
    arms = [("Treated", histogram.treated, BLUE, 1), ("Control", histogram.control, "#e69f00", -1)]
    with _figure(290, 170, left=14, top=14, bottom=36 if axis else 20) as axes:
        for name, counts, colour, side in arms:
            if sum(counts):
                density = side * np.array(counts) / sum(counts) / np.diff(edges)
                axes.stairs(density, edges, fill=True, color=colour, alpha=0.85)
                axes.text(1, 0.98 if side > 0 else 0.04, name, ha="right", transform=axes.transAxes)
        axes.axhline(0, color=INK, linewidth=0.6)
        axes.margins(x=0.02, y=0.12)
        axes.set_xlabel(axis)
        return _svg(axes, description)
