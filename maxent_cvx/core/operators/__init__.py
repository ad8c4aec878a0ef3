"""Linear maps from the stored cells to constraint rows, kept in the structure that they were stated in."""

from maxent_cvx.core.operators.base import Combination, Operator, Partition, Term, add, indicator, selection
from maxent_cvx.core.operators.contraction import Contraction
from maxent_cvx.core.operators.groups import Groups
from maxent_cvx.core.operators.margin import Margin
from maxent_cvx.core.operators.matrix import DenseMatrix, SparseMatrix
from maxent_cvx.core.operators.weighted import Signed

__all__ = [
    "Combination",
    "Contraction",
    "DenseMatrix",
    "Groups",
    "Margin",
    "Operator",
    "Partition",
    "Signed",
    "SparseMatrix",
    "Term",
    "add",
    "indicator",
    "selection",
]
