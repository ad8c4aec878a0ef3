"""Sections as plain text: a heading in the margin, and a few lines beside it."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from maxent_cvx.errors import counted
from maxent_cvx.report.document import Listing, Part, Section

WIDTH, MARGIN = 100, 11
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def as_text(sections: Iterable[Section]) -> str:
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


def aligned(rows: Sequence[Sequence[str]], numbers_from: int) -> list[str]:
    """Rows in columns. Those from `numbers_from` on are set to the right."""
    columns = []
    for k, column in enumerate(zip(*rows, strict=True)):
        texts = list(map(printable, column))
        width, pad = max(map(_width, texts)), str.rjust if k >= numbers_from else str.ljust
        columns.append([pad(text, width - _width(text) + len(text)) for text in texts])
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def _lines(part: Part) -> list[str]:
    if isinstance(part, Listing):  # words need no column headings
        return aligned([part.columns] * bool(part.numbers) + [*part.rows], len(part.columns) - part.numbers)
    text = printable(part) if isinstance(part, str) else ""
    return textwrap.wrap(text, WIDTH - MARGIN, break_long_words=False, break_on_hyphens=False)


def _width(text: str) -> int:
    """The columns that a terminal gives the text."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
