"""HTML in which all text is escaped, unless these functions made it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from html import escape
from importlib.resources import files

from maxent_cvx.report.wording import printable

# Even a label that got past the escaping could neither run nor fetch anything.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Markup(str):
    """Text that is already HTML."""


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else _escaped(part) for part in parts))


def tag(name: str, /, *children: str, **attributes: object) -> Markup:
    """An element. In an attribute's name `_` stands for `-`, and `kind` is its class."""
    written = "".join(
        f' {"class" if key == "kind" else key.replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value != ""
    )
    return Markup(f"<{name}{written}>{joined(children)}</{name}>")


def paragraphs(*texts: str, kind: str = "") -> Markup:
    return joined(tag("p", text, kind=kind) for text in texts if text)


def section(heading: str, *children: str) -> Markup:
    """Nothing at all if there is nothing to put under the heading."""
    return tag("section", tag("h2", heading), *children) if any(children) else Markup()


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], numbers: Collection[int] = ()) -> Markup:
    """A table that scrolls if it is long or wide. The columns in `numbers` are set to the right."""

    def line(cell: str, texts: Sequence[str]) -> Markup:
        return tag("tr", *(tag(cell, text, kind="n" * (k in numbers)) for k, text in enumerate(texts)))

    body = [line("td", row) for row in rows]
    whole = tag("table", tag("thead", line("th", headings)), tag("tbody", *body))
    return tag("div", whole, kind="scroll") if body else Markup()


def cards(figures: Iterable[tuple[str, str]]) -> Markup:
    """A few named figures, side by side."""
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", text)) for name, text in figures), kind="cards")


def styled(*children: str) -> Markup:
    """A fragment with its styles, which touch nothing outside it."""
    style = files(__package__).joinpath("style.css").read_text(encoding="utf-8")
    return tag("div", tag("style", Markup(style)), *children, kind="maxent")


def document(title: str, verdict: Markup, lead: str, *sections: str) -> str:
    """A whole page, which refers to no other file."""
    header = tag("header", verdict, tag("h1", title), paragraphs(lead, kind="lead"))
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">{tag("title", title)}</head>\n'
        f'<body class="maxent-page">{styled(header, *sections, tag("footer", "Made by maxent_cvx"))}'
        "</body></html>\n"
    )


def badge(text: str, kind: str) -> Markup:
    """`kind` is good, bad or plain."""
    return tag("span", text, kind=f"badge {kind}")


def _escaped(text: str) -> str:
    return escape("\n".join(map(printable, text.split("\n"))), quote=False)


def _attribute(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else escape(str(value))
