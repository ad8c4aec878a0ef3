"""The parts of a report, which are written once and then laid out as text or as HTML."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Listing:
    """A table of text whose last columns are `numbers`. With a title, a page can fold it away."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: int = 0
    title: str = ""
    aside: str = ""


@dataclass(frozen=True)
class Chart:
    """`draw` fills a matplotlib figure, or a part of one."""

    title: str
    draw: Callable[[Any], None]
    caption: str = ""


Part = str | Listing | Sequence[Chart]  # a paragraph, a table, or charts side by side


class Section:
    """A topic, which is left out if it has nothing to say. A summary has room only for the `heading`."""

    def __init__(self, heading: str, *parts: Part, title: str = "") -> None:
        self.heading, self.title = heading, title or heading
        self.parts = [part for part in parts if (part.rows if isinstance(part, Listing) else part)]
