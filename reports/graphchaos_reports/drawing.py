"""Charts as inline SVG, as wide as a phone. Their colours and font come from the page's CSS."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import matplotlib
from markupsafe import Markup, escape
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from graphchaos_reports.words import NOT_OBSERVED, clip, printable, seconds

_WIDTH = 330
_LINE = 18
_GAP = 9
# Matplotlib takes only real colours, so each variable has a stand-in that is replaced afterwards.
_VARIABLES = ("ink", "soft", "line", "good", "bad", "warn", "accent")
_COLOURS = {name: f"#0102{index:02x}" for index, name in enumerate(_VARIABLES)}
_SETTINGS = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 12}
_STYLE = re.compile(r"<style.*?</style>", re.DOTALL)
_TAG = re.compile(r"<[^>]+>")
_FONT = re.compile(r'font(?:-family)?: [^;"]*;? ?')


@dataclass(frozen=True)
class Bar:
    value: float | None
    text: str  # Beside the bar, so that no legend or colour is needed to read it.
    colour: str = "accent"


def bars(title: str, groups: Sequence[tuple[str, Sequence[Bar]]]) -> Markup:
    """Short labels stand beside their bars, and long ones above."""
    above = any(len(label) > 6 for label, _ in groups)
    left = 0 if above else 50
    every = [bar for _, group in groups for bar in group]
    longest = max((len(bar.text) for bar in every), default=0)
    most = max((bar.value or 0 for bar in every), default=0)
    room = max(_WIDTH - left - 8 - 7 * longest, 50)
    with _Canvas(_LINE * (len(every) + above * len(groups)) + _GAP * len(groups)) as canvas:
        y, shapes, colours = _LINE / 2, [], []
        for label, group in groups:
            canvas.text(0, y, clip(label, 42))
            y += _LINE * above
            for bar in group:
                right = left + max(room * (bar.value or 0) / (most or 1), 1)
                if bar.value is not None:
                    shapes.append([(left, y - 6), (right, y - 6), (right, y + 6), (left, y + 6)])
                    colours.append(_COLOURS[bar.colour if bar.value else "line"])
                canvas.text(right + 5, y, bar.text, "ink" if bar.value else "soft")
                y += _LINE
            y += _GAP
        canvas.axes.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0))
        return canvas.svg(title)


def histograms(title: str, groups: Sequence[tuple[str, Sequence[float]]]) -> Markup:
    """Seconds on a log axis. All groups share both scales, so that they can be compared."""
    logs = [[math.log10(max(value, 0.001)) for value in values] for _, values in groups]
    low = math.floor(min(min(each) for each in logs if each))
    high = max(math.ceil(max(max(each) for each in logs if each)), low + 1)
    left, right, row = 50, _WIDTH - 24, 56
    bottom = row * len(groups)

    def place(log: float) -> float:
        return left + (right - left) * (log - low) / (high - low)

    bins = [Counter(place(log) // 6 * 6 for log in each) for each in logs]
    tallest = max(count for each in bins for count in each.values())
    key = (
        "Across: time, on a logarithmic scale",
        f"Height: trials (the tallest bar is {tallest:,})",
    )
    with _Canvas(bottom + 10 + _LINE * len(key)) as canvas:
        for line, text in enumerate(key, 1):
            canvas.text(left, bottom + _LINE * line, text, "soft")
        ticks = range(low, high + 1, 1 + (high - low) // 5)
        for tick in ticks:
            canvas.text(
                place(tick),
                bottom,
                f"{10**tick:g} s" if tick >= 0 else f"{10 ** (tick + 3)} ms",
                "soft",
                "center",
            )
        for index, ((label, values), counts) in enumerate(zip(groups, bins, strict=True)):
            base = row * index + 42
            canvas.text(0, base - 33, label)
            canvas.text(50, base - 33, _spread_in_words(sorted(values)), "soft")
            axis = [[(place(tick), base), (place(tick), base + 4)] for tick in ticks]
            axis.append([(left, base), (right, base)])
            canvas.axes.add_collection(LineCollection(axis, colors=_COLOURS["line"], linewidths=1))
            tops = {x: base - max(22 * count / tallest, 2) for x, count in counts.items()}
            shapes = [[(x, base), (x + 5, base), (x + 5, y), (x, y)] for x, y in tops.items()]
            colour = _COLOURS["accent"]
            canvas.axes.add_collection(PolyCollection(shapes, facecolors=colour, linewidths=0))
        return canvas.svg(title)


def _spread_in_words(values: list[float]) -> str:
    if len(values) < 2:
        return seconds(values[0]) if values else NOT_OBSERVED
    median = (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2
    return f"median {seconds(median)}, slowest {seconds(values[-1])}"


class _Canvas:
    """Axes in pixels from the top left, with no ticks: those cost more than all the rest."""

    def __init__(self, height: float) -> None:
        self._height = height
        self._stack = ExitStack()

    def __enter__(self) -> _Canvas:
        self._stack.enter_context(matplotlib.rc_context())
        # The user's matplotlibrc may ask for TeX, or for text as paths.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)  # type: ignore[arg-type]
        # The browser draws the text, so a glyph that matplotlib's font lacks is no loss.
        self._stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        self._figure = Figure(figsize=(_WIDTH / 72, self._height / 72), frameon=False)
        self.axes = self._figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(self._height, 0))
        self.axes.set_axis_off()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def text(self, x: float, y: float, text: str, colour: str = "ink", align: str = "left") -> None:
        line = printable(" ".join(text.split()))
        self.axes.text(x, y + 4, line, color=_COLOURS[colour], horizontalalignment=align)

    def svg(self, title: str) -> Markup:
        """Matplotlib has escaped the text. Ids are made unique, as the page holds many charts."""
        matplotlib.rcParams["svg.hashsalt"] = title
        out = io.StringIO()
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        FigureCanvasSVG(self._figure).print_svg(out, metadata=unsigned)  # type: ignore[no-untyped-call]
        body = out.getvalue().partition("<svg")[2].partition(">")[2]
        body = _TAG.sub(lambda tag: _themed(tag[0]), _STYLE.sub("", body))
        size = f"0 0 {_WIDTH} {self._height:g}"
        return Markup(
            f'<svg class="chart" viewBox="{size}" role="img" aria-label="{escape(title)}">{body}'
        )


def _themed(tag: str) -> str:
    if tag.startswith("<g id="):
        return "<g>"
    for name, colour in _COLOURS.items():
        tag = tag.replace(colour, f"var(--{name})")
    return _FONT.sub("", tag)
