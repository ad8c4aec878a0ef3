"""A large file is read by Arrow from what its two ends show, and must give what a small one would."""

import numpy as np
import pytest

from maxent_cvx import ModelError
from maxent_cvx.files import delimited, read_data, sheet

pytestmark = pytest.mark.filterwarnings("ignore::UnicodeWarning")

SIZE = 120
ZONES = tuple(f"{k:03}" for k in range(SIZE))
VALUES = np.random.default_rng(0).integers(1, 9999, (SIZE, SIZE)) / 4
HEAD = ",".join(["origin", *ZONES])
ROWS = [",".join([zone, *map(str, row)]) for zone, row in zip(ZONES, VALUES.tolist(), strict=True)]
EMPTY = "," * SIZE

# Each form: its lines, and the notes on them.
QUICK = {
    "clean": ([HEAD, *ROWS], []),
    "titles and footnotes": (
        ["Trips", "", HEAD, *ROWS, "", "Source: a survey", '"Notes: one,\ntwo"', ""],
        ["Title row 1 left out.", "Footnote rows 125 and 126 left out."],
    ),
    "a padded footnote": ([HEAD, *ROWS, EMPTY, "Source: Tromsø" + EMPTY], ["Footnote row 123 left out."]),
    "empty rows": ([HEAD, "", *ROWS[:3], EMPTY, *ROWS[3:60], "", EMPTY, *ROWS[60:], EMPTY], []),
    "double spacing": ([line + "\r\r" for line in [HEAD, *ROWS]], []),
    "trailing commas": ([line + ",," for line in [HEAD, *ROWS]], []),
    "trailing commas below the headings": ([HEAD, *(row + "," for row in ROWS)], []),
    "empty columns": (["," + line.replace(",", ",,", 2) for line in [HEAD, *ROWS]], []),
    "semicolons": (
        ["sep=;", *(line.replace(",", ";").replace(".", ",") + "\r" for line in [HEAD, *ROWS])],
        ["Numbers were read with a decimal comma."],
    ),
}
SLOW = {
    "repeated headings": ([HEAD, *ROWS[:60], HEAD, *ROWS[60:]], ["Repeated heading row 62 left out."]),
    "repeated headings with no corner": (
        [HEAD[6:], *ROWS[:60], HEAD[6:], *ROWS[60:]],
        ["Repeated heading row 62 left out."],
    ),
    "a line of spaces": ([HEAD, *ROWS[:60], "  ", *ROWS[60:]], []),
    "one longer row": ([HEAD, *ROWS[:60], ROWS[60] + ",", *ROWS[61:]], []),
}


@pytest.fixture(autouse=True)
def all_files_are_large(monkeypatch):
    monkeypatch.setattr(delimited, "LARGE_TEXT", 0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("form", [*QUICK, *SLOW])
def test_every_form_gives_the_clean_matrix(form, encoding, saved, monkeypatch):
    if form in QUICK:
        monkeypatch.setattr(sheet, "MAX_SHEET_CELLS", SIZE * 50)  # so that the slow way refuses
    lines, notes = (QUICK | SLOW)[form]
    data = read_data(saved("\n".join(lines).encode(encoding)))
    assert data.labels == (ZONES, ZONES) and np.array_equal(data.values, VALUES)
    assert [note for note in data.notes if "not Unicode" not in note] == [
        f"table.csv: {note}" for note in notes
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROWS[60] + ",7", "DR63 .* no heading"),
        (ROWS[60][3:] + ",", "A63 .* is blank"),
        ("060,1.2.3," + ROWS[60].split(",", 2)[2] + ",", "B63 .* not a number"),
    ],
    ids=["in an empty column", "with no label", "mistyped"],
)
def test_a_stray_cell_in_the_middle_is_named(row, message, saved):
    lines = [HEAD + ",", "", *(line + "," for line in ROWS)]
    lines[62] = row
    with pytest.raises(ModelError, match=message):
        read_data(saved("\n".join(lines)))


def test_a_label_of_several_lines_is_not_cut_where_the_ends_are(saved):
    labels = tuple(f"line\n{k}\nend" for k in range(100))
    data = read_data(
        saved("zone,n\n" + "".join(f'"{x}",{k}\n' for k, x in enumerate(labels)) + "Source: us\n")
    )
    assert data.labels == (labels,) and data.values.tolist() == list(range(100))
    assert data.notes[0] == "table.csv: Footnote row 102 left out."


def test_rows_that_end_early_need_no_tidying(saved, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_SHEET_CELLS", SIZE * 50)
    lower = [",".join(row.split(",")[: k + 2]) for k, row in enumerate(ROWS)]
    values = read_data(saved("\n".join([HEAD, *lower])), header=1, blank=0).values
    assert np.array_equal(values, np.tril(VALUES))


def test_a_long_lone_column_that_is_double_spaced_has_no_blanks(saved):
    assert read_data(saved("".join(f"{k}.5\n\n" for k in range(99)))).values.tolist() == [
        k + 0.5 for k in range(99)
    ]


def test_spelled_numbers_among_plain_ones(saved):
    rows = [*ROWS[:60], '060,NA,"1,200.5",..,' + ROWS[60].split(",", 4)[4], *ROWS[61:]]
    expected = VALUES.copy()
    expected[60, :3] = np.nan, 1200.5, np.nan
    assert np.array_equal(read_data(saved("\n".join([HEAD, *rows]))).values, expected, equal_nan=True)
