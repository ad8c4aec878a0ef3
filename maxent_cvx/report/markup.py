"""Sections as HTML that refers to no other file. Jinja2 escapes all text but the charts' SVG."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

from maxent_cvx.report.charts import as_svg
from maxent_cvx.report.document import Section
from maxent_cvx.report.text import printable


def as_html(sections: Iterable[Section], *, title: str | None, verdict: str, lead: str, **more: Any) -> str:
    """A page or, with no title, a fragment for a notebook. The template also takes `cards` and `cautions`."""
    return str(_template().render(sections=sections, title=title, verdict=verdict, lead=lead, **more))


@cache
def _template() -> Any:
    import jinja2

    def finalize(value: Any) -> Any:
        return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value

    loader = jinja2.PackageLoader("maxent_cvx.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, finalize=finalize)
    environment.filters["svg"] = as_svg
    return environment.get_template("page.html")
