"""The summary as plain text: a heading in the margin, and a few lines beside it."""

from __future__ import annotations

import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from maxent_cvx.report import wording
from maxent_cvx.report.account import Account

WIDTH, MARGIN = 100, 11
CONSTRAINTS_SHOWN, MOVES_SHOWN, FORCED_SHOWN, NOTES_SHOWN = 15, 10, 8, 20


def summary_text(account: Account) -> str:
    lines = []
    for heading, body in _sections(account):
        for k, line in enumerate(body):
            lines.append(f"{'' if k else heading:{MARGIN}}{line}".rstrip())
    return "\n".join(lines)


def _sections(account: Account) -> Iterator[tuple[str, list[str]]]:
    yield "Table", _wrapped([wording.headline(account)])
    yield "Prior", _wrapped([" ".join(wording.prior(account))])
    yield "Files", _wrapped(wording.notes(account, NOTES_SHOWN))
    rows, hidden = wording.constraint_rows(account, CONSTRAINTS_SHOWN)
    yield "Known", [*aligned(rows), *_wrapped([wording.more(hidden, "constraint")])]
    if account.moved:
        moves = aligned([wording.MOVE_COLUMNS, *wording.largest_moves(account, MOVES_SHOWN)], numbers_from=2)
        yield "Moved", [*_wrapped([wording.moved(account, MOVES_SHOWN)]), *moves]
    if account.forced_count:
        yield "Forced", _wrapped([wording.forced(account, FORCED_SHOWN)])
    yield "Caution", _wrapped([wording.caution(account)])
    yield "Objective", [wording.OBJECTIVES[account.objective]]
    yield "Method", _wrapped([wording.route(account)])
    certificate = account.certificate
    figures = [f"{name} {wording.error_size(x)}" for name, x in wording.certificate_figures(account).items()]
    verdict = f"{', '.join(figures)} (tolerance {wording.error_size(certificate.tol)})"
    yield "Certified", _wrapped([verdict, wording.sentence(certificate.note), wording.cross_check(account)])


def _wrapped(paragraphs: Iterable[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(WIDTH - MARGIN, break_long_words=False, break_on_hyphens=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(wording.printable(paragraph))]


def aligned(rows: Sequence[Sequence[str]], numbers_from: int | None = None) -> list[str]:
    """Rows in columns. Those from `numbers_from` on are set to the right."""
    columns = []
    for k, column in enumerate(zip(*rows, strict=True)):
        texts = list(map(wording.printable, column))
        width = max(map(_width, texts))
        right = numbers_from is not None and k >= numbers_from
        gaps = [" " * (width - _width(text)) for text in texts]
        columns.append([gap + text if right else text + gap for text, gap in zip(texts, gaps, strict=True)])
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def _width(text: str) -> int:
    """The columns that a terminal gives the text."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
