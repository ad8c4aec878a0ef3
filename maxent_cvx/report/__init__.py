"""Text, plots and the HTML page, all drawn from one plain labelled account of a solution."""

from maxent_cvx.report.account import Account, account
from maxent_cvx.report.text import summary_text

__all__ = ["Account", "account", "summary_text"]
