"""The parts of a report, which are written once and then laid out as text or as HTML."""

from __future__ import annotations

import io
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from maxent_cvx.errors import counted

WIDTH, MARGIN = 100, 11
INCHES, INK, RULE = (5.2, 4.4), "#4a5568", "#8893a5"  # of a chart
_CHART_STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), RULE),
    "font.size": 9,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "",  # the same chart gives the same bytes
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Listing:
    """A table of text whose last columns are `numbers`. With a title, a page can fold it away."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: int = 0
    title: str = ""
    aside: str = ""

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, str]], words: int, title: str = "", aside: str = "") -> Listing:
        """From rows by column. After the first `words` columns come numbers, where any row has one."""
        columns = [
            name for row in rows[:1] for k, name in enumerate(row) if k < words or any(x[name] for x in rows)
        ]
        texts = [[row[name] or "–" * (k >= words) for k, name in enumerate(columns)] for row in rows]
        return cls(columns, texts, len(columns) - words, title, aside)


@dataclass(frozen=True)
class Chart:
    """`draw` fills a matplotlib figure, or a part of one."""

    title: str
    draw: Callable[[Any], None]
    caption: str = ""

    def svg(self) -> str:
        """An svg element, from its last attribute on."""
        from matplotlib import figure, style

        written = io.StringIO()
        with style.context(["default", _CHART_STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the letters
            self.draw(drawing := figure.Figure(INCHES, layout="constrained"))
            drawing.savefig(written, format="svg", dpi=150, transparent=True)
        marks = written.getvalue().partition("</defs>")[2]  # after the prolog and a style for the whole page
        return f'viewBox="0 0 {72 * INCHES[0]:g} {72 * INCHES[1]:g}">{marks}'


Part = str | Listing | Sequence[Chart]  # a paragraph, a table, or charts side by side


class Section:
    """A topic, which is left out if it has nothing to say. A summary has room only for the `heading`."""

    def __init__(self, heading: str, *parts: Part, title: str = "") -> None:
        self.heading, self.title = heading, title or heading
        self.parts = [part for part in parts if (part.rows if isinstance(part, Listing) else part)]


def as_html(sections: Iterable[Section], *, title: str | None, verdict: str, lead: str, **more: Any) -> str:
    """A page or, with no title, a fragment for a notebook. The template also takes `cards` and `cautions`.

    It refers to no other file, and Jinja2 escapes all text but the charts' SVG.
    """
    import jinja2

    def finalize(value: Any) -> Any:
        return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value

    loader = jinja2.PackageLoader("maxent_cvx.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, finalize=finalize)
    template = environment.get_template("page.html")
    return template.render(sections=sections, title=title, verdict=verdict, lead=lead, **more)


def as_text(sections: Iterable[Section]) -> str:
    """Each heading in the margin, and a few lines beside it."""
    return "\n".join(
        f"{'' if k else section.heading:{MARGIN}}{line}".rstrip()
        for section in sections
        for k, line in enumerate(line for part in section.parts for line in _lines(part))
    )


def printable(text: str) -> str:
    """Text in which a label's line break or terminal code shows as an escape."""
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def more(count: int, noun: str) -> str:
    return f"and {counted(count, f'more {noun}')}" if count > 0 else ""


def _lines(part: Part) -> list[str]:
    if not isinstance(part, Listing):
        text = printable(part) if isinstance(part, str) else ""
        return textwrap.wrap(text, WIDTH - MARGIN, break_long_words=False, break_on_hyphens=False)
    rows, columns = [part.columns] * bool(part.numbers) + [*part.rows], []  # words need no column headings
    for k, column in enumerate(zip(*rows, strict=True)):
        texts = list(map(printable, column))
        width = max(map(_width, texts))
        pad = str.ljust if k < len(part.columns) - part.numbers else str.rjust
        columns.append([pad(text, width - _width(text) + len(text)) for text in texts])
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def _width(text: str) -> int:
    """The columns that a terminal gives the text."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
