"""The contract of an operator. Each is checked against a dense matrix that is built here with NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from maxent_cvx.core.chunks import Chunk
from maxent_cvx.core.layout import FullLayout, ListLayout
from maxent_cvx.core.operators import Contraction, DenseMatrix, Groups, Margin, Operator, SparseMatrix, add
from tests.planted import margin_matrix, one_hot

SHAPE, SIZE = (4, 4, 3), 48
FULL = FullLayout(SHAPE)
RNG = np.random.default_rng(0)
CELLS, SIGNS = RNG.lognormal(size=SIZE), RNG.choice([-1.0, 1.0], SIZE)
STORED = np.flatnonzero(RNG.random(SIZE) < 0.6)
LISTED = ListLayout(SHAPE, np.unravel_index(STORED, SHAPE))


class Differences(Operator):
    """The least that a new operator must define."""

    rows = SIZE - 1

    def apply(self, cells):
        return np.diff(cells)

    def adjoint(self, rows):
        return -np.diff(rows, prepend=0, append=0)

    def matrix(self):
        return sparse.csr_array(np.diff(np.eye(SIZE), axis=0))


def contraction(layout, over, weights):
    kept = [axis for axis in range(3) if axis not in over]
    zones = margin_matrix(SHAPE, kept) if kept else np.ones((1, SIZE))
    matrix = zones[:, None] * (weights @ margin_matrix(SHAPE, over))
    return Contraction(layout, over, weights), matrix.reshape(-1, SIZE)


def examples():
    codes, weights = np.arange(SIZE) % 5, RNG.normal(size=(3, SIZE)) * (RNG.random((3, SIZE)) < 0.5)
    mix, few = RNG.normal(size=(2, 4)), RNG.normal(size=(2, 4)) * [1, 0, 1, 1]
    rows, columns, picked = margin_matrix(SHAPE, [0]), margin_matrix(SHAPE, [1]), np.eye(4)[[3, 1]]
    yield "total", Margin(FULL, ()), np.ones((1, SIZE))
    for axes in [(0,), (1,), (0, 2), (0, 1), (0, 1, 2)]:
        yield f"margin {axes}", Margin(FULL, axes), margin_matrix(SHAPE, axes)
    yield "groups", Groups(codes, 5), one_hot(codes)
    yield "dense", DenseMatrix(weights), weights
    yield "sparse", SparseMatrix(sparse.csr_array(weights)), weights
    yield "signed", Margin(FULL, (0,)).signed(SIGNS), rows * SIGNS
    yield "mixed", Margin(FULL, (0,)).mixed(sparse.csr_array(mix)), mix @ rows
    yield "picked", Margin(FULL, (1,)).mixed(sparse.csr_array(picked)), picked @ columns
    yield "sum", add([Margin(FULL, (0,)), Margin(FULL, (1,)).scaled(np.array(2.0))]), rows + 2 * columns
    yield "new", Differences(), np.diff(np.eye(SIZE), axis=0)
    yield "over the middle", *contraction(FULL, (1,), few)
    yield "over the first, sparse", *contraction(FULL, (0,), sparse.csr_array(few))
    yield "over two", *contraction(FULL, (1, 2), RNG.random((2, 12)))
    yield "classes of an axis", *contraction(FULL, (0,), one_hot(np.array([0, 1, 1, 0])))


EXAMPLES = {name: pair for name, *pair in examples()}
EACH = pytest.mark.parametrize(("operator", "matrix"), EXAMPLES.values(), ids=EXAMPLES)


def dense(product):
    return (
        product.toarray() if sparse.issparse(product) else np.diag(product) if product.ndim == 1 else product
    )


@EACH
def test_products_and_written_forms(operator, matrix):
    rows = np.cos(np.arange(len(matrix)))
    assert operator.rows == len(matrix)
    assert_allclose(operator.apply(CELLS), matrix @ CELLS)
    assert_allclose(operator.adjoint(rows), rows @ matrix, atol=1e-14)
    assert_allclose(np.broadcast_to(operator.spread(rows, SHAPE), SHAPE).ravel(), rows @ matrix, atol=1e-14)
    assert_allclose(operator.matrix().toarray(), matrix)
    assert_allclose(operator.dense(), matrix)
    assert_allclose(operator.columns(STORED).toarray(), matrix[:, STORED])
    assert operator.entries >= np.count_nonzero(matrix)


@EACH
def test_sizes_and_signs(operator, matrix):
    assert_allclose(operator.absolute().apply(CELLS), np.abs(matrix) @ CELLS)
    assert_allclose(operator.magnitude(CELLS), np.abs(matrix) @ CELLS)
    assert (operator.largest() >= np.abs(matrix).max(axis=1) - 1e-15).all()
    assert_array_equal(operator.nonnegative_rows, (matrix >= 0).all(axis=1))
    assert_allclose(operator.signed(SIGNS).apply(CELLS), matrix @ (SIGNS * CELLS))
    if len(operator.terms) == 1:
        assert_allclose(operator.squares(CELLS), matrix**2 @ CELLS)


@EACH
def test_gram_matrices(operator, matrix):
    for other, others in EXAMPLES.values():
        assert_allclose(dense(operator.gram(other, CELLS)), matrix * CELLS @ others.T, atol=1e-12)


@EACH
def test_partitions(operator, matrix):
    is_plain = np.isin(matrix, (0, 1)).all() and matrix.sum(axis=0).max() == 1
    assert (operator.partition is not None) == is_plain
    assert operator.is_partition == (is_plain and matrix.sum(axis=0).min() == 1)
    if is_plain:
        assert_array_equal(
            operator.partition.codes(), np.where(matrix.any(axis=0), matrix.argmax(axis=0), -1)
        )


@EACH
def test_mirrors(operator, matrix):
    assert_allclose(
        operator.mirrored(FULL).apply(CELLS), matrix @ CELLS.reshape(SHAPE).swapaxes(0, 1).ravel()
    )


@EACH
@pytest.mark.parametrize("cuts", [(1, 4, 3), (4, 3, 3), (3, 1, 2)])
def test_chunks_add_up(operator, matrix, cuts):
    found = np.zeros(len(matrix))
    for corner in np.ndindex(2, 2, 2):
        index = tuple(
            slice(cut, None) if late else slice(0, cut) for cut, late in zip(cuts, corner, strict=True)
        )
        chunk = Chunk(SHAPE, index)
        if chunk.layout.size:
            place, part = operator.on(chunk)
            found[place] += part.apply(chunk.of(CELLS))
    assert_allclose(found, matrix @ CELLS)


@pytest.mark.parametrize("over", [(0,), (2,), (1, 2)])
def test_a_sparse_table(over):
    weights = RNG.normal(size=(2, int(np.prod([SHAPE[axis] for axis in over]))))
    for operator, matrix in (
        contraction(LISTED, over, weights),
        (Margin(LISTED, over), margin_matrix(SHAPE, over)),
    ):
        rows = np.cos(np.arange(len(matrix)))
        assert_allclose(operator.apply(CELLS[STORED]), matrix[:, STORED] @ CELLS[STORED])
        assert_allclose(operator.adjoint(rows), rows @ matrix[:, STORED])
        assert_allclose(operator.matrix().toarray(), matrix[:, STORED])
