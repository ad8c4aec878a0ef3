"""A mistake gives its file, its line and a way forward. So does a scenario past a limit."""

import pytest

import maxent_cvx as mx
from maxent_cvx.scenario import document, expressions

HEAD = "axes: {from: &z [Oslo, Bergen], to: *z}\nconstraints:\n- total: {equals: 9}\n"
JOINT = "joint:\n  marginals:\n    x: norm\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "empty"),
        ("- a\n- b", 1, "'constraints:' or 'joint:'"),
        ("axes: [2, 2]", 1, "needs 'constraints'"),
        ("version: 2\nshiny: yes", 1, "Upgrade"),
        (HEAD + "prio: 1", 4, "Did you mean 'prior'"),
        (HEAD + "axes: [2, 2]", 4, "repeated; it is first on line 1"),
        (HEAD + "integer: true", 4, "under 'solve:'"),
        (HEAD + "---\nname: b", 5, "second YAML document"),
        (HEAD + "- row_sums: {equals: 1}", 4, "Did you mean 'row_sum'"),
        (HEAD + "- symetric", 4, "Did you mean 'symmetric'"),
        (HEAD + "- row_sum: {max: 1}", 4, "Did you mean 'at_most'"),
        (HEAD + "- row_sum:\n  equals: 1", 5, "indent it"),
        (HEAD + "- row_sum:\n    equals:", 5, "not empty"),
        (HEAD + "- row_sum: {name: x}", 4, "needs one of 'equals'"),
        (HEAD + "- row_sum: {equals: 1, sd: 1}", 4, "'sd' goes with 'near'"),
        (HEAD + "- row_sum: {equals: [1, 2]", 5, "from line 4. Close each bracket"),
        (HEAD + "- row_sum:\n\tequals: 1", 5, "not tabs"),
        ("name:\xa0x\n" + HEAD, 2, "no-break spaces"),
        ("```yaml\n" + HEAD + "```", 1, "Remove the ```"),
        (HEAD + "- row_sum: {equals: *sums}", 4, "&sums"),
        (HEAD + "- row_sum: {equals: [1,050]}", 4, "thousands"),
        (HEAD + "- row_sum: {equals: {Oslo: 1,5}}", 4, "without a comma"),
        (HEAD + "- row_sum: {equals: {Oslo: 5%}}", 4, "must be a number, not '5%'"),
        (HEAD + "- row_sum: {equals: {Oslo: 1, Oslo: 2}}", 4, "'Oslo' is repeated"),
        (HEAD + "- row_sum: {equals: [1, true]}", 4, "both numbers and true"),
        (HEAD + "- row_sum: {between: [1, 2, 3]}", 4, "[low, high], not a list of 3"),
        (HEAD + "- row_sum: {equals: [1, 2, 3]}\n- symmetric", 4, "has 2 labels"),
        (HEAD + "- row_sum: {equals: 1}\n- row_sum: {equals: -1}\n- symmetric", 5, "'signed: true'"),
        (HEAD + "- row_sum:\n    equals:\n      Bergen: 1\n      Olso: 2", 7, "Did you mean 'Oslo'"),
        (
            HEAD + "- all_of:\n    name: both\n    constraints:\n    - row_sum: {equals: {Oslo: 1}}\n"
            "    - col_sum: {equals: {Alta: 1}}",
            8,
            "no label 'Alta'",
        ),
        (HEAD + 'prior: {file: "C:\\data\\old.csv"}', 4, "takes single quotes"),
        (HEAD + "name: a: b", 4, "Quote text that holds ': '"),
        (HEAD + "- margin: {axes: [form], equals: 1}", 4, "Did you mean 'from'"),
        (HEAD + "- cells: {at_most: [[1, 2], [3]]}", 4, "differ in length"),
        (HEAD + "- cells: {at_most: {Oslo: {}, Bergen: {Oslo: 1}}}", 4, "mapping is empty"),
        (HEAD + "- cells: {at_most: {Oslo: 1, Bergen: {Oslo: 1}}}", 4, "different numbers of labels"),
        (HEAD + "- sum: {terms: [], equals: 1}", 4, "no terms"),
        (HEAD + "output: {report: page.txt}", 4, "extension .html"),
        (HEAD + "- cells: {at_most: {of: prior}}", 4, "no prior"),
        (HEAD + "- cells: {at_most: {fiel: a.csv}}", 4, "Did you mean 'file'"),
        (HEAD + "- cells: {at_most: {file: a.csv, colum: n}}", 4, "Did you mean 'column'"),
        (HEAD + "- cells: {at_most: {file: a.csv}}", 4, "a.csv does not exist"),
        (HEAD + "- cell: {equals: 1}", 4, "needs one of 'at'"),
        (HEAD + "- custom: x", 4, "runs no code"),
        (HEAD + "name: !!python/object/apply:os.getcwd []", 4, "runs no code"),
        (HEAD + "prior: [[1, 1], [1, -1]]", 4, "negative at"),
        (HEAD + "objective: relative_shape", 4, "needs a prior"),
        (HEAD + "solve:\n  method: duel", 5, "Did you mean 'dual'"),
        (HEAD + "solve:\n  method: dual\n  tol: 5", 6, "tol must be"),
        (HEAD + "questions:\n  a: {range: {cell: {at: [Oslo, Bregen]}}}", 5, "Did you mean 'Bergen'"),
        (HEAD + "output: {file: ../table.csv}", 4, "outside the scenario's folder"),
        (HEAD + "output: {file: table.doc}", 4, "extension"),
        (HEAD + "expect: {error: infeasible, values: 1}", 4, "no answer to have 'values'"),
        ("name: x\naxes: {a: [p, p]}\nconstraints: []", 2, "repeated"),
        ("name: x\nconstraints:\n- total: {equals: 1}", 2, "'axes:"),
        ("name: x\naxes: [a, b]\nconstraints: []", 2, "needs its labels"),
        ("axes: [1000000000, 2]\nconstraints: []", 1, "100,000,000"),
        (JOINT + "    y: normal", 4, "Did you mean 'norm'"),
        (JOINT + "    y: {gamma: {k: 2}}", 4, "needs a"),
        (JOINT + "    y: {norm: {scale: -1}}", 4, "SciPy rejects"),
        (JOINT + "    y: {values: [1, 2], probabilities: [0.5, 0.6]}", 4, "add up to 1"),
        (JOINT + "    y: norm\ncorrelation: 0.5", 5, "under 'joint:'"),
        (
            JOINT + "    y: norm\n  moments: [{expectation: {powers: {z: 1}, equals: 0}}]",
            5,
            "no variable 'z'",
        ),
    ],
)
def test_mistake(load, text, line, words):
    with pytest.raises(mx.ModelError) as caught:
        load(text)
    assert f"case.yaml, line {line}: " in str(caught.value)
    assert words in str(caught.value)


def test_missing_file_and_folder(write, tmp_path):
    write("traffic.yaml", HEAD)
    with pytest.raises(mx.ModelError, match=r"Did you mean 'traffic\.yaml'"):
        mx.load_scenario(tmp_path / "trafic.yaml")
    with pytest.raises(mx.ModelError, match="folder"):
        mx.load_scenario(tmp_path)


@pytest.mark.filterwarnings("ignore::UnicodeWarning")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_saved_on_windows(tmp_path, encoding):
    (path := tmp_path / "a.yaml").write_bytes(
        HEAD.replace("Oslo", "Bodø").replace("\n", "\r\n").encode(encoding)
    )
    assert mx.load_scenario(path).problem.axes["to"] == ("Bodø", "Bergen")


def test_a_control_character_is_refused_with_its_line(tmp_path):
    (path := tmp_path / "a.yaml").write_bytes((f"# {'ø' * 40}\n{HEAD}name: \x07\n\n\n").encode())
    with pytest.raises(mx.ModelError, match=r"line 5: .* unseen character"):
        mx.load_scenario(path)


def test_a_table_is_no_scenario(tmp_path):
    (path := tmp_path / "a.csv").write_text("zone,trips\nA,1\n")
    with pytest.raises(mx.ModelError, match=r"is a table.* maxent-cvx fit"):
        mx.load_scenario(path)


def test_size_limit(tmp_path):
    with (path := tmp_path / "a.yaml").open("wb") as file:
        file.truncate(document.MAX_BYTES + 1)
    with pytest.raises(mx.ModelError, match="20,000,001 bytes"):
        mx.load_scenario(path)


def test_nesting_limit(load):
    with pytest.raises(mx.ModelError, match="deeper than the limit of 100"):
        load("prior: " + "[" * 200_000)
    chain = "".join(f"- &a{k + 1} [*a{k}]\n" for k in range(200))
    with pytest.raises(mx.ModelError, match="deeper than the limit of 100"):
        load(f"define:\n- &a0 1\n{chain}")
    deepest = "[" * 97 + "{total: {equals: 1}}" + "]" * 97
    assert len(load(f"axes: [2]\nconstraints: {deepest}").problem.constraints) == 1


def test_alias_limits(load):
    tenfold = "".join(f"- &a{k + 1} [{f'*a{k}, ' * 10}]\n" for k in range(12))
    with pytest.raises(mx.ModelError, match=r"line 9: With its aliases .* 2,000,000"):
        load(f"define:\n- &a0 1\n{tenfold}")
    with pytest.raises(mx.ModelError, match=r"&loop"):
        load("constraints: &loop [*loop]")


def test_limits_on_values_and_expressions(load, monkeypatch):
    monkeypatch.setattr(expressions, "MAX_EXPRESSIONS", 5)
    with pytest.raises(mx.ModelError, match=r"line 8: .* limit of 5 expressions"):
        load(HEAD + "- total: {equals: 9}\n" * 9)
    monkeypatch.setattr(document, "MAX_VALUES", 50)
    with pytest.raises(mx.ModelError, match="at least 59 values"):
        load(f"prior: {[1] * 60}")
    with pytest.raises(mx.ModelError, match="limit of 50 values"):
        load(f"prior: {dict.fromkeys(range(30), 1)}")


@pytest.mark.parametrize(
    ("target", "advice"), [("out.csv", r"write \{file: out.csv\}"), ("{Oslo:5}", "space after the colon")]
)
def test_a_target_as_people_first_write_it(target, advice, tmp_path):
    (path := tmp_path / "a.yaml").write_text(
        f"axes: [2, 2]\nconstraints:\n  - row_sum: {{equals: {target}}}\n"
    )
    with pytest.raises(mx.ModelError, match=f"line 3: .*{advice}"):
        mx.load_scenario(path)
