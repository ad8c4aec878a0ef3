"""What a spreadsheet puts round a matrix: a title down its side, or both codes and names on each axis."""

from __future__ import annotations

from collections.abc import Sequence

from maxent_cvx.files.header import TITLE_ROWS, filled
from maxent_cvx.files.numbers import is_word
from maxent_cvx.files.table import Row, text_of


def has_side_title(rows: Sequence[Row]) -> bool:
    """Whether the first column holds one word, such as Origin, beside a full column of labels."""
    wide = (row for row in rows if filled(row[1:]) > 1)
    headings = next(wide, None)
    if headings is None or headings[0] != "":
        return False
    body = list(wide)
    if len(body) < 2 or any(row[1] == "" for row in body):
        return False
    titles = [row[0] for row in body if row[0] != ""]
    return len(titles) == 1 and is_word(titles[0])


def doubled_headings(rows: Sequence[Row]) -> tuple[int, Row] | None:
    """Where two rows of headings repeat the first two columns: the lower one's index, and one row for both.

    The rows go by the first column, so the columns go by the headings that match it.
    """
    if len(rows[0]) < 4:
        return None
    last_seen = {(text_of(row[0]), text_of(row[1])): k for k, row in enumerate(rows)}
    for k in range(1, min(len(rows) - 2, TITLE_ROWS)):
        if rows[k][0] != "" and rows[k][0] in rows[k - 1][1:]:  # a zone's row, in a symmetric matrix
            continue
        for first, second in ((rows[k - 1], rows[k]), (rows[k], rows[k - 1])):
            pairs = list(zip(first[2:], second[2:], strict=True))
            if first[2] == "" or not any(map(is_word, pairs[0])) or first[2:] == second[2:]:
                continue
            headed = {(text_of(one), text_of(other)) for one, other in pairs}
            shared = sum(last_seen.get(pair, 0) > k for pair in headed)
            if shared >= 2 and 2 * shared >= min(sum(last > k for last in last_seen.values()), len(pairs)):
                return k, (*rows[k][:2], *(other if one == "" else one for one, other in pairs))
    return None
