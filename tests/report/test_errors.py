import math
import pickle

import numpy as np
import pytest

from maxent_cvx import errors


@pytest.mark.parametrize("kind", [errors.ModelError, errors.ConvergenceError, errors.InfeasibleError])
def test_an_error_keeps_its_fields_through_a_pickle(kind):
    error = pickle.loads(pickle.dumps(kind("No such zone.", constraint="origins", label=7, option="prior")))
    assert (type(error), str(error)) == (kind, "No such zone.")
    assert (error.constraint, error.label, error.option) == ("origins", 7, "prior")
    assert kind("Plain.").constraint is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (errors.number(1234567), "1,234,567"),
        (errors.number(0.1 + 0.2), "0.3"),
        (errors.number(-0.0), "0"),
        (errors.number(123456789012.25), "123,456,789,012"),
        (errors.amount(1234567.8), "1,234,568"),
        (errors.amount(2 / 3), "0.666667"),
        (errors.amount(-math.inf), "-inf"),
        (errors.amount(math.nan), "nan"),
        (errors.signed(np.float64(1.5)), "+1.5"),
        (errors.error_size(1e-9), "1e-09"),
        (errors.counted(np.int64(1), "cell"), "1 cell"),
        (errors.counted(1200, "entry", "entries"), "1,200 entries"),
    ],
)
def test_numbers_are_written_plainly(text, expected):
    assert text == expected
