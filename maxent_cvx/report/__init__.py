"""Text, plots and the HTML page, all drawn from one plain labelled account of a solution."""

from maxent_cvx.report.account import Account, account
from maxent_cvx.report.failure import error_page
from maxent_cvx.report.joint import joint_page
from maxent_cvx.report.page import notebook_html, solution_page
from maxent_cvx.report.plot import figure
from maxent_cvx.report.text import summary_text

__all__ = [
    "Account",
    "account",
    "error_page",
    "figure",
    "joint_page",
    "notebook_html",
    "solution_page",
    "summary_text",
]
