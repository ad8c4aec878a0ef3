"""What the words in a table's labels and headings mean, and how a label is kept from meaning more."""

from __future__ import annotations

import re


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
