"""Summaries, pages and plots. Jinja2 and matplotlib are imported only when a page or a chart is made."""

from maxent_cvx.report.account import Account, as_json_types
from maxent_cvx.report.comparison import compare, labelled_value
from maxent_cvx.report.joint import joint_figure, joint_page
from maxent_cvx.report.page import error_page, notebook_html, solution_figure, solution_page
from maxent_cvx.report.summary import summary_text
from maxent_cvx.report.weights import effective_size

__all__ = [
    "Account",
    "as_json_types",
    "compare",
    "effective_size",
    "error_page",
    "joint_figure",
    "joint_page",
    "labelled_value",
    "notebook_html",
    "solution_figure",
    "solution_page",
    "summary_text",
]
