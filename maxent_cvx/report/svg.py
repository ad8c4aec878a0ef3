"""A chart as inline SVG."""

from __future__ import annotations

import base64
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.report.charts import Chart, shortened, ticks
from maxent_cvx.report.markup import Markup, tag
from maxent_cvx.report.scales import EMPTY, LEVELS

WIDTH, TALLEST = 480, 390
LETTER = 7.0  # about the width of one, at the size of the labels
GAP, LINE = 6, 18
SHAPES_UP_TO = 700  # cells; a larger heat map is one image


@dataclass(frozen=True)
class Frame:
    """Where the cells lie."""

    left: float
    top: float
    width: float
    height: float
    upright: bool  # the labels above the columns have room to lie flat


def charts_html(charts: Sequence[Chart]) -> Markup:
    """Charts side by side, as far as the page is wide enough."""
    return tag("div", *map(_figure, charts), kind="charts")


def _figure(chart: Chart) -> Markup:
    frame = _frame(chart)
    marks = _heat_map(chart, frame) if len(chart.sides) == 2 else _bars(chart, frame)
    drawing = tag(
        "svg",
        *marks,
        *_labels(chart, frame),
        *_legend(chart, frame),
        viewBox=f"0 0 {WIDTH} {frame.top + frame.height + 3 * LINE:.0f}",
        role="img",
        aria_label=shortened(chart.title, 200),
    )
    return tag("figure", tag("h3", chart.title), drawing, tag("figcaption", chart.caption))


def _frame(chart: Chart) -> Frame:
    rows, *columns = chart.sides
    left = LINE + 2 * GAP + LETTER * max(len(text) for _, text in ticks(rows))
    height = float(min(len(rows.labels) * (40 if columns else 26), TALLEST))
    if not columns:
        return Frame(left, GAP, WIDTH - left - 56, height, True)
    labelled = ticks(columns[0])
    longest = LETTER * max(len(text) for _, text in labelled)
    if upright := longest + GAP < (WIDTH - left - GAP) / len(labelled):
        return Frame(left, 2 * LINE + GAP, WIDTH - left - GAP, height, upright)
    return Frame(left, 2 * LINE + 0.75 * longest, WIDTH - left - max(0.5 * longest, GAP), height, upright)


def _heat_map(chart: Chart, frame: Frame) -> Iterator[Markup]:
    palette, levels = chart.scale.palette(), chart.scale.levels(chart.values)
    if levels.size > SHAPES_UP_TO:
        yield _image(levels, palette, frame.left, frame.top, frame.width, frame.height)
        return
    (rows, columns), inks = chart.sides, chart.inks()
    height, width = frame.height / len(rows.labels), frame.width / len(columns.labels)
    gap = 1.5 if min(width, height) > 12 else 0.0
    for (i, j), value in np.ndenumerate(chart.values):
        x, y, colour = frame.left + j * width, frame.top + i * height, _hex(palette[levels[i, j]])
        place = f"{shortened(rows.labels[i], 60)}, {shortened(columns.labels[j], 60)}"
        hint = tag("title", f"{place}: {chart.number(value) or chart.empty}")
        yield tag("rect", hint, x=x, y=y, width=width - gap, height=height - gap, fill=colour)
        if chart.is_numbered:
            text = chart.number(value)
            size = min(12.0, 1.6 * width / max(len(text), 1))
            yield _text(
                text, x + width / 2, y + height / 2, style=f"fill:{inks[i][j]};font-size:{size:.1f}px"
            )


def _bars(chart: Chart, frame: Frame) -> Iterator[Markup]:
    scale, height = chart.scale, frame.height / len(chart.values)
    origin, *ends = frame.left + frame.width * scale.place(np.append(scale.origin, chart.values))
    colours, gap = scale.palette()[scale.levels(chart.values)], height / 5 if height > 5 else 0.0
    for k, (value, end) in enumerate(zip(chart.values, ends, strict=True)):
        if np.isnan(value):
            continue
        y, hint = frame.top + k * height, f"{shortened(chart.sides[0].labels[k], 60)}: {chart.number(value)}"
        box = {"x": min(origin, end), "y": y + gap / 2, "width": abs(end - origin), "height": height - gap}
        yield tag("rect", tag("title", hint), fill=_hex(colours[k]), **box)
        if chart.is_numbered:
            yield _text(chart.number(value), max(origin, end) + GAP, y + height / 2, "start")
    yield tag("line", x1=origin, x2=origin, y1=frame.top, y2=frame.top + frame.height)


def _labels(chart: Chart, frame: Frame) -> Iterator[Markup]:
    rows, *others = chart.sides
    for k, text in ticks(rows):
        yield _text(text, frame.left - GAP, frame.top + (k + 0.5) * frame.height / len(rows.labels), "end")
    yield _text(shortened(rows.name, 30), LINE / 3, frame.top + frame.height / 2, turn=90, kind="name")
    for columns in others:
        yield _text(shortened(columns.name, 50), frame.left + frame.width / 2, LINE / 2, kind="name")
        for k, text in ticks(columns):
            x, y = frame.left + (k + 0.5) * frame.width / len(columns.labels), frame.top - 1.5 * GAP
            yield _text(text, x, y) if frame.upright else _text(text, x, y, "start", turn=55)


def _legend(chart: Chart, frame: Frame) -> Iterator[Markup]:
    """The colours in order. Under bars, this is also their axis."""
    has_empty = len(chart.sides) == 2 and bool(chart.empty) and bool(np.isnan(chart.values).any())
    y, width = frame.top + frame.height + 2 * GAP, frame.width - 70 * has_empty
    yield _image(np.arange(LEVELS, dtype=np.uint8)[None], chart.scale.palette(), frame.left, y, width, 8)
    for (place, text), anchor in zip(chart.scale.ticks(), ("start", "middle", "end"), strict=True):
        yield _text(text, frame.left + place * width, y + LINE + 1, anchor)
    if has_empty:
        yield tag("rect", x=frame.left + frame.width - 40, y=y, width=40, height=8, fill=EMPTY)
        yield _text(chart.empty, frame.left + frame.width - 20, y + LINE + 1)


def _text(text: str, x: float, y: float, anchor: str = "middle", turn: int = 0, **more: str) -> Markup:
    transform = f"rotate({-turn} {x:.1f} {y:.1f})" if turn else ""
    return tag("text", text, x=x, y=y, text_anchor=anchor, transform=transform, **more)


def _hex(colour: Any) -> str:
    return f"#{bytes(colour).hex()}"


def _image(levels: Any, palette: Any, x: float, y: float, width: float, height: float) -> Markup:
    source = f"data:image/png;base64,{base64.b64encode(_png(levels, palette)).decode()}"
    return tag("image", href=source, x=x, y=y, width=width, height=height, preserveAspectRatio="none")


def _png(levels: Any, palette: Any) -> bytes:
    """A PNG file with one byte for each pixel."""
    height, width = levels.shape
    chunks = (
        b"IHDR" + struct.pack(">2I5B", width, height, 8, 3, 0, 0, 0),
        b"PLTE" + palette.tobytes(),
        b"IDAT" + zlib.compress(np.pad(levels, ((0, 0), (1, 0))).tobytes()),  # a 0 begins an unfiltered row
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
