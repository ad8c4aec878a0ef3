"""Linear maps from the stored cells to constraint rows, kept in the structure that they were stated in."""

from maxent_cvx.core.operators.base import Combination, Operator, Partition, Term, add, indicator, selection
from maxent_cvx.core.operators.contraction import Contraction
from maxent_cvx.core.operators.groups import Groups
from maxent_cvx.core.operators.margin import Margin
from maxent_cvx.core.operators.matrix import DenseMatrix, Matrix, SparseMatrix
from maxent_cvx.core.operators.signed import Signed

Source = Operator  # SHIM
Matrix.register(Signed)  # SHIM

__all__ = [
    "Combination",
    "Contraction",
    "DenseMatrix",
    "Groups",
    "Margin",
    "Matrix",
    "Operator",
    "Partition",
    "Signed",
    "Source",
    "SparseMatrix",
    "Term",
    "add",
    "indicator",
    "selection",
]
