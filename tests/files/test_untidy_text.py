"""Files as people save them give what the clean file gives, or a message that names the cause."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from maxent_cvx.errors import ModelError
from maxent_cvx.files import read_data

pytestmark = pytest.mark.filterwarnings("ignore::UnicodeWarning")

MATRIX = {("Tromsø", "007"): 1200.5, ("Tromsø", "NA"): 3.0, ("Alta", "007"): 0.0, ("Alta", "NA"): 41.25}
CLEAN = "origin,007,NA\nTromsø,1200.5,3\nAlta,0,41.25\n"
FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "origin;007;NA\nTromsø;1200,5;3\nAlta;0;41,25\n",
    "declared": "sep=;\norigin;007;NA\nTromsø;1.200,5;3\nAlta;0;41,25\n",
    "spaced thousands": "origin;007;NA\nTromsø;1\u00a0200,5;3\nAlta;0;41,25\n",
    "swiss": "origin;007;NA\nTromsø;1'200.5;3\nAlta;0;41.25\n",
    "quoted thousands": 'origin,007,NA\nTromsø,"1,200.5",3\nAlta,0,41.25\n',
    "quoted commas": 'origin,007,NA\nTromsø,"1200,5",3\nAlta,0,"41,25"\n',
    "currency": 'origin,007,NA\nTromsø,"$1,200.50",$3\nAlta,$0,$41.25\n',
    "spaces": " origin , 007 , NA \n Tromsø , 1200.5, 3\nAlta\u00a0, 0 ,41.25 \n",
    "spaces before quotes": 'origin, "007", "NA"\nTromsø, "1,200.5", 3\nAlta, 0, 41.25\n',
    "aligned": 'origin "007" "NA"\n  Tromsø  1200.5   3\n  Alta    0    41.25 \n',
    "a declared sign": "sep=§\n" + CLEAN.replace(",", "§"),
    "empty rows": "\n\norigin,007,NA\n,,\nTromsø,1200.5,3\n\nAlta,0,41.25\n,,\n\n",
    "empty columns": ",origin,007,,NA,\n,Tromsø,1200.5,,3,\n,Alta,0,,41.25,\n",
    "titles": f"Table 4. Trips\nExported,2024-05-01\n\n{CLEAN}\nSource: survey, 2023\n* provisional\n",
    "padded titles": f"Trips,,\n,,\n{CLEAN}Source: the survey,,\n",
    "totals": "origin,007,NA,Total\nTromsø,1200.5,3,1203.5\nAlta,0,41.25,41.25\nTOTAL,1200.5,44.25,1244.75\n",
    "totals first": "origin,All,007,NA\nAll zones,1244.75,1200.5,44.25\n"
    "Tromsø,1203.5,1200.5,3\nAlta,41.25,0,41.25\n",
    "unnamed totals": "origin,007,NA,\nTromsø,1200.5,3,1203.5\nAlta,0,41.25,41.25\n,1200.5,44.25,1244.75\n",
    "units": "origin,007,NA\n,trips,trips\nTromsø,1200.5,3\nAlta,0,41.25\n",
    "wide digits": "origin,007,NA\nTromsø,１２００．５,3\nAlta,0,41.25\n",
    "another order": "origin,NA,007\nAlta,41.25,0\nTromsø,3,1200.5\n",
    "repeated header": "origin,007,NA\nTromsø,1200.5,3\norigin,007,NA\nAlta,0,41.25\n",
    "guarded zeros": 'origin,="007",NA\nTromsø,1200.5,3\nAlta,0,41.25\n',
    "long": "from,to,trips\nTromsø,007,1200.5\nTromsø,NA,3\nAlta,007,0\nAlta,NA,41.25\nTotal,,1244.75\n",
    "saved twice by pandas": ",Unnamed: 0,007,NA\n0,Tromsø,1200.5,3\n1,Alta,0,41.25\n",
    "saved three times": ",Unnamed: 0.1,Unnamed: 0,origin,007,NA\n0,0,0,Tromsø,1200.5,3\n1,1,1,Alta,0,41.25\n",
    "long, saved twice": ",Unnamed: 0,from,to,n\n0,0,Tromsø,007,1200.5\n1,1,Tromsø,NA,3\n2,2,Alta,007,0\n"
    "3,3,Alta,NA,41.25\n",
    "long from pandas": ",from,to,n\n0,Tromsø,007,1200.5\n1,Tromsø,NA,3\n2,Alta,007,0\n3,Alta,NA,41.25\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_matrix(form, saved, cells):
    assert cells(read_data(saved(FORMS[form]))) == MATRIX


@pytest.mark.parametrize(
    "text",
    [
        "zone,total\nA,10\nB,20\nC,30\n",
        "A,10\nB,20\nC,30",
        ",0\nA,10\nB,20\nC,30\n",
        "zone,2021\nA,10\nB,20\nC,30\n",
        "Trips, by zone\n\nzone,trips\nA,10\nB,20\nC,30\n",
        "zone,total\nA,10\nB,20\nC,30\nTotal,60\n",
        "zone,total\nA,10\nB,20\nSubtotal,30\nC,30\nGrand Total,60\n",
        "zone,total\nA,10\nB,20\nC,30\nTotal trips,60\nSource: census,\n",
        "zone,total,comment\nA,10,checked\nB,20,\nC,30,guess\n",
        ",Values\nzone,total\nA,10\nB,20\nC,30\n",
        "zone,A,B,C\ntrips,10,20,30\n",
        "A,B,C\n10,20,30\n",
    ],
)
def test_every_form_gives_the_clean_vector(text, saved, cells):
    assert cells(read_data(saved(text), ndim=1)) == {"A": 10, "B": 20, "C": 30}


@given(
    st.lists(
        st.text("abcZéøåüßñÉ€–’°² ", min_size=1, max_size=8).map(lambda t: f"z{t.strip()}"),
        min_size=1,
        max_size=4,
        unique=True,
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_labels_survive_each_encoding(saved, labels, encoding):
    content = ("zone,total\n" + "".join(f"{label},1\n" for label in labels)).encode(encoding)
    if encoding == "cp1252" and "\ufffd" not in content.decode(errors="replace"):
        return  # these bytes are UTF-8 too
    assert read_data(saved(content)).labels == (tuple(labels),)


@pytest.mark.parametrize("labels", [("Zone 1", "Zone 2"), ("State Street", "Citi"), ("bank_a", "bank_b")])
def test_a_first_label_that_sounds_like_a_heading_is_data(labels, saved):
    assert read_data(saved("".join(f"{label},15\n" for label in labels))).labels == (labels,)


def test_labels_that_look_alike_stay_apart(saved):
    labels = ("010", "10", "1.10", "1.1", "NA", "nan", "1e3", "TRUE")
    assert read_data(saved("zone,n\n" + "".join(f"{x},1\n" for x in labels))).labels == (labels,)


def test_blank_zero_and_absent_stay_distinct(saved, cells):
    path = saved("age,mode,n\nchild,walk,0\nadult,walk,\nadult,drive,3\n")
    data = read_data(path)
    assert cells(data) == {("child", "walk"): 0, ("adult", "walk"): None, ("adult", "drive"): 3}
    notes = " ".join(data.notes)
    assert "1 cell of 0" in notes and "1 blank cell taken as not known" in notes and "1 of the 4" in notes
    assert cells(read_data(path, blank=0))["adult", "walk"] == 0


@pytest.mark.parametrize(("more", "notes"), [("2,South,bus,4\n", []), ("", ["1 of the 4 combinations"])])
def test_a_code_and_its_name_count_as_one_axis(more, notes, saved):
    data = read_data(saved(f"code,name,mode,trips\n1,North,car,1\n1,North,bus,2\n2,South,car,3\n{more}"))
    assert [note[11:34] for note in data.notes if "absent" in note] == notes


@pytest.mark.parametrize("corner", ["zone", "Unnamed: 0"])
def test_numbered_zones_after_the_row_numbers_of_pandas(corner, saved, cells):
    data = read_data(saved(f",{corner},1,2\n0,1,5,6\n1,2,7,8\n"))
    assert cells(data) == {("1", "1"): 5, ("1", "2"): 6, ("2", "1"): 7, ("2", "2"): 8}


def test_a_last_label_with_a_blank_is_no_footnote(saved, cells):
    assert cells(read_data(saved("zone,n\nA,1\nNew South Wales,\n"))) == {"A": 1, "New South Wales": None}


def test_numbers_below_a_remark_in_one_column_are_no_footnotes(saved):
    with pytest.raises(ModelError, match=r"line 4.*not a number"):
        read_data(saved("value\n1.5\n2.5\n# the second batch\n3.5\n4.5\n"))
    assert read_data(saved("value\n1.5\n2.5\n3.5\nSource: a survey\n")).values.tolist() == [1.5, 2.5, 3.5]


def test_a_total_that_disagrees_is_reported(saved):
    assert "comes to 302, but the cells to 300" in read_data(saved("z,n\nA,100\nB,200\nTotal,302\n")).notes[0]


def test_a_zone_that_is_the_sum_of_the_others_stays(saved):
    sizes = np.array([1, 2, 3, 4, 5, 15])
    rows = [",".join([z, *map(str, row)]) for z, row in zip("ABCDEF", np.outer(sizes, sizes), strict=True)]
    assert read_data(saved("\n".join(["zone,A,B,C,D,E,F", *rows]))).shape == (6, 6)


@pytest.mark.parametrize(
    ("text", "words", "options", "settled"),
    [
        ("z;n\nA;5\nB;1.234\n", ["B3", "1.234", "decimal"], {"decimal": ","}, {"A": 5, "B": 1234}),
        ("z\tn\nA\t1,234\n", ["B2", "1,234", "decimal"], {"thousands": ","}, {"A": 1234}),
        ("z;n\nA;1,234\n", ["B2", "decimal"], {"thousands": " "}, {"A": 1.234}),
        ("z,n\nA,1\nB,2\nA,3\n", ["'A'", "2 and 4", "repeated"], {"repeated": "sum"}, {"A": 4, "B": 2}),
        ("z,n\nA,1\nB,2\nA,3\n", ["repeated"], {"repeated": "mean"}, {"A": 2, "B": 2}),
        ("z,n\nA,1\nB,2\nA,3\n", ["repeated"], {"repeated": "last"}, {"A": 3, "B": 2}),
        ("z,a,a\nA,1,2\n", ["'a'", "B and C"], {"repeated": "sum"}, {("A", "a"): 3}),
        ("z,n\nA,1\nB,#DIV/0!\n", ["B3", "#DIV/0!", "missing"], {"missing": "#DIV/0!"}, {"A": 1, "B": None}),
        ("z,n\nA,1\nB,-\n", ["B3", "zero"], {"zero": "-"}, {"A": 1, "B": 0}),
        ("z,n\nA,1\nB,1O\n", ["B3", "'1O'"], {"exclude": "B"}, {"A": 1}),
        ("z,n\nA,1\nTotal SE,7\n", ["totals='keep'"], {"totals": "keep"}, {"A": 1, "Total SE": 7}),
        ("a,b,n\nx,p,1\n,q,2\n", ["A3", "fill_down"], {"fill_down": True}, {("x", "p"): 1, ("x", "q"): 2}),
        ("x,1,2\ny,3,4\n", ["header=1", "header=0"], {"header": 1}, {("y", "1"): 3, ("y", "2"): 4}),
        ("z,n\nA,5\nB,1,234\nC,7\n", ["C3", "quotes"], {"range": "A1:B2"}, {"A": 5}),
    ],
)
def test_a_doubt_names_the_file_the_cell_and_the_option(text, words, options, settled, saved, cells):
    path = saved(text)
    with pytest.raises(ModelError) as caught:
        read_data(path)
    assert all(word in str(caught.value) for word in ["table.csv", *words]), caught.value
    assert cells(read_data(path, **options)) == settled


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no data"),
        ("zone,total\n", "no rows"),
        ("origin,Alta,007\n", "no rows"),
        ('z,n\nA,1\n"B,2\nC,3\n', "line 3 is never closed"),
        ("z;n\nA;0,5\nB;0.5\n", "decimal mark"),
        ("z,n\n1,many\n2,few\n", "'many'"),
        (b"PK\x03\x04\x00\x00\x81\x00", "not text"),
    ],
)
def test_a_broken_file_is_refused(content, cause, saved):
    with pytest.raises(ModelError, match=cause):
        read_data(saved(content))


def test_spellings_of_numbers(saved):
    path = saved('z,n\na,(5)\nb,−2\nc,12.5%\nd,1e3\ne,"12,34,567"\nf,inf\ng,3-\n')
    assert read_data(path).values.tolist() == [-5, -2, 0.125, 1000, 1234567, np.inf, -3]


def test_a_large_file_keeps_its_line_numbers_and_labels(saved):
    lines = [f"{k:07},{k}.5" for k in range(70_000)]
    data = read_data(saved("Title\nzone,n\n" + "\n".join(lines) + "\nTotal,2450000000\n"))
    assert data.labels[0][7] == "0000007"
    assert np.array_equal(data.values, np.arange(70_000) + 0.5)
    lines[60_000] = "0060000,#REF!"
    with pytest.raises(ModelError, match="B60003"):
        read_data(saved("Title\nzone,n\n" + "\n".join(lines)))


@pytest.mark.parametrize(
    "text",
    [
        "Base year\n,,Destination,,\n,,11,12,13\nOrigin,11,1,2,3\n,12,4,5,6\n,13,7,8,10\nSource: counts\n",
        ",,11,12,13,Total\n,11,1,2,3,6\nFrom,12,4,5,6,15\n,13,7,8,10,25\n,Total,12,15,19,46\n",
        ",,11,12,13\nCode,Name,Farms,Mines,Mills\n11,Farms,1,2,3\n12,Mines,4,5,6\n13,Mills,7,8,10\n",
        ",,Farms,Mines,Mills\nCode,Name,11,12,13\n11,Farms,1,2,3\n12,Mines,4,5,6\n13,Mills,7,8,10\n",
        "Use table\n,Industries,11,12,13,\nIOCode,Name,Farms,Mines,Mills,Total\n"
        "11,Farms,1,2,3,6\n12,Mines,4,5,6,15\n13,Mills,7,8,10,25\n",
        "zone,11,12,13,Productions\n11,1,2,3,6\n12,4,5,6,15\n13,7,8,10,25\nAttractions,12,15,19,46\n",
    ],
    ids=["side title", "side title midway", "codes over names", "names over codes", "use table", "trip ends"],
)
@pytest.mark.parametrize("ndim", [None, 2])
def test_what_lies_round_a_matrix_is_left_out(text, ndim, saved):
    data = read_data(saved(text), ndim=ndim)
    assert data.labels == (("11", "12", "13"),) * 2
    assert data.values.tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 10]]


@pytest.mark.parametrize("options", [{"ndim": 1}, {"column": "trips"}])
def test_a_number_cut_in_two_by_its_comma_is_refused(options, saved):
    with pytest.raises(ModelError, match=r"C3 .* put quotes round"):
        read_data(saved("zone,trips\nA,300\nB,1,200\nC,450\n"), **options)


def test_labels_that_all_begin_like_a_footnote_are_data(saved):
    assert read_data(saved("kind,n\nSource: wells,1\nSource: rivers,2\n")).values.tolist() == [1, 2]


def test_survey_records_are_no_matrix(saved):
    with pytest.raises(ModelError, match=r"'income' and 'pw'.* option column"):
        read_data(saved("id,sex,income,pw\n1,f,30,2.5\n2,m,40,2.5\n3,f,50,3\n"))
