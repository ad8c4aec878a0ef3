"""Summaries, pages and plots. Jinja2 and matplotlib are imported only when a page or a chart is made."""

from maxent_cvx.report.account import Account as Account
from maxent_cvx.report.account import as_json_types as as_json_types
from maxent_cvx.report.comparison import compare as compare
from maxent_cvx.report.comparison import labelled_value as labelled_value
from maxent_cvx.report.joint import joint_figure as joint_figure
from maxent_cvx.report.joint import joint_page as joint_page
from maxent_cvx.report.page import error_page as error_page
from maxent_cvx.report.page import notebook_html as notebook_html
from maxent_cvx.report.page import solution_figure as solution_figure
from maxent_cvx.report.page import solution_page as solution_page
from maxent_cvx.report.summary import summary_text as summary_text
from maxent_cvx.report.weights import effective_size as effective_size
