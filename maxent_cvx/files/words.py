"""What a cell's text means: a number as people write it, a blank, a total, or a kind of heading."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeAlias

Cell: TypeAlias = str | float  # stripped text, "" for a blank, or a number that the file itself stores as one
Row: TypeAlias = Sequence[Cell]


def _pattern(alternatives: str) -> re.Pattern[str]:
    return re.compile(alternatives, re.IGNORECASE | re.DOTALL)


_TOTAL = r"(?:sub-? ?|grand[ _])?total[set]?|totaal|totaux|summe|gesamt(?:summe|ergebnis)?|insgesamt"
_MARGIN = r"(?:row|col|column)[ _.]?(?:total|sum)s?"

SURELY_TOTAL = _pattern(
    rf"[*( ]*(?:{_TOTAL}|{_MARGIN}|sum|summa|i alt|total g[eé]n[eé]ral|yhteensä|razem|"
    r"итого|всего|合计|合計|总计|σ|∑)(?: ?\(.*\)|\W*\d?\W*)"
)
TOTAL = _pattern(rf"{SURELY_TOTAL.pattern}|(?:{_TOTAL})[\W_].*|\w.*[\W_](?:{_TOTAL})\W*")  # Total exports
ALL = _pattern(r"|all|overall|alle|ensemble|both sexes|all (?:(?-i:[a-z]+)|ages|zones|persons|industries)")
# These may also be names, as All Saints is.
MAYBE_TOTAL = _pattern(r"|(?!all other)(?:all|overall|sum|suma|somme|alle|ensemble|both)(?:\W.*)?")

# Headings, by what their columns hold.
_ENDS = r"orig(?:in)?|from|source|src|lender|row|dest(?:ination)?|to|target|dst|borrower|col(?:umn)?|[oidj]"
PAIR = _pattern(rf"(?:{_ENDS})(?:[ _.]?(?:zone|taz|id|node|code))?")
LABEL = _pattern(
    rf"{PAIR.pattern}|.*\\.*|from ?/ ?to|o ?/ ?d|.*[ _]id|"
    r"(?:zone|taz|label|name|id|key|code|index|region|district|area|"
    r"state|country|county|city|sector|industry|commodity|product|bank|link|node|age|sex|group|class|"
    r"category|year|record|item|axis\d+)s?(?:[ _/].*)?"
)
VALUE = _pattern(
    r"(?:.*[ _])?(?:value|count|freq(?:uency)?|n|trip|flow|fraction|share|amount|total|weight|prior|cost|"
    r"volume|demand|load|population)s?"
)
WEIGHT = _pattern(r".*weights?|weight.*|.*wg?t|pw|w\d?")
ERROR_MARGIN = _pattern(r"moe|margin of error.*|s\.?e\.?|standard error|\+/-|±")
CODE = _pattern(r"zone|taz|link|node|tract|(?:.*[ _])?(?:id|code)")
UNNAMED = _pattern(r"|Unnamed: 0(?:\.\d+)*")  # as pandas calls a column with no heading
REMARK = _pattern(r"(?:comment|remark|note|description|unit|flag|status|title)s?")
FOOTNOTE = _pattern(
    r"[*#†‡©¹²³].*[^\W\d].*|[(\[]\w[)\]] .*|(?:sources?|notes?|footnotes?|quelle)(?: ?\d*:.*)?|(?:\S+ +){3,}\S{4,}\."
)

_FORMULA = re.compile(r"[=@]|[+-](?!\d+(?:\.\d+)?$).", re.DOTALL)
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how some programs keep the zeros of 007 from a spreadsheet

UNSAVED_FORMULA = "#FORMULA!"  # stands for a formula whose value the workbook does not hold
MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "..", "...", "…", ".", ":"}
DASHES = {"-", "--", "–", "—", "−"}  # zero in some offices' tables, unknown in others'
_MARKS = str.maketrans("−–’\u00a0\u202f\u2009０１２３４５６７８９．，－", "--'   0123456789.,-")
_USUAL = re.compile(r"[0-9]+(?:[.,][0-9]*)?")
_CURRENCY = re.compile(r" ?[$€£¥₹] ?")


def text_of(cell: Cell) -> str:
    """A cell as a label. A spreadsheet's 4071.0 is 4071."""
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def cell_of(value: Any) -> Cell:
    """What a workbook or Arrow holds in a cell."""
    if value is None or value != value:
        return ""
    return value if isinstance(value, float) else str(value).strip()


def column_letters(index: int) -> str:
    """A for 0, Z for 25, AA for 26."""
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def filled(row: Row) -> int:
    return len(row) - row.count("")


@cache
def _grammar(decimal: str) -> re.Pattern[str]:
    thousands = "," if decimal == "." else "."
    whole = rf"\d+|[1-9]\d{{0,2}}(?P<mark>[{thousands} '])(?:\d{{2,3}}(?P=mark))*\d{{3}}"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)


def parse(text: str, decimal: str) -> float | None:
    """The number that a text spells with this decimal mark, if it spells one."""
    text = _CURRENCY.sub("", text.translate(_MARKS)).removeprefix("'")
    if text.startswith("(") and text.endswith(")"):  # an accountant's negative
        text = "-" + text[1:-1]
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if text.endswith("-"):
        text = "-" + text[:-1]
    match = _grammar(decimal).fullmatch(text)
    if match is None:
        return None
    return float((text.replace(match["mark"], "") if match["mark"] else text).replace(",", ".")) / scale


def is_number(cell: Cell) -> bool:
    if not isinstance(cell, str) or _USUAL.fullmatch(cell):
        return True
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def is_word(cell: Cell) -> bool:
    """Whether a cell is text that stands neither for a number nor for the lack of one."""
    if not isinstance(cell, str) or cell.casefold() in MISSING or cell in DASHES:
        return False
    return not is_number(cell) and not is_error(cell)


def is_error(text: str) -> bool:
    return bool(SPREADSHEET_ERROR.fullmatch(text)) or not text.strip("#")  # ### fills a narrow column


def holds_numbers(cells: Iterable[Cell], marks: Sequence[str]) -> bool:
    """Whether a column is one of numbers and of these marks for them, though a few cells may be mistyped."""
    return sum(1 if is_number(cell) else -(is_word(cell) and cell not in marks) for cell in cells) >= 0


def protect(label: str, *, formulas: bool = True) -> str:
    """A label as it is written: after an apostrophe if it would run as a formula or be read as a total."""
    if not label or label != label.strip():
        return f"'{label}'"
    if not (_is_mistaken(label) or restore(label) != label or (formulas and _FORMULA.match(label))):
        return label
    return f"'{label}'" if label.endswith("'") else f"'{label}"


def restore(text: str) -> str:
    """The label that a cell's text stands for: the inverse of `protect`."""
    if text.startswith("'"):
        rest, inner = text[1:], text[1:-1]
        if rest.endswith("'") and (not inner or inner != inner.strip() or inner.endswith("'")):
            return inner
        guarded = rest[:1] == "'" or _FORMULA.match(rest) or _is_mistaken(rest) or rest.isdecimal()
        return rest if guarded else text
    formula = text.startswith("=") and _TEXT_FORMULA.fullmatch(text)
    return formula[1] if formula else text


def _is_mistaken(label: str) -> bool:
    return bool(label) and any(pattern.fullmatch(label) for pattern in (TOTAL, ALL, SPREADSHEET_ERROR))


def look(text: str) -> str:
    """The pattern of a label, in which 'r1' and 'z10' are alike but differ from 'Zone'."""
    kinds = ("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text[:60])
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))
