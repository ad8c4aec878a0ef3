from pathlib import Path
from shlex import split
from types import SimpleNamespace

import pytest

from maxent_cvx.cli import main

FILES = {
    "rows.csv": "zone,trips\nnorth,31\nsouth,20\n",
    "cols.csv": "tenure,homes\nown,30.6\nrent,20.4\n",
    "short.csv": "tenure,homes\nown,30\nrent,20\n",
    "case.yaml": """\
name: Homes
constraints:
  - row_sum: {equals: {file: rows.csv}}
  - col_sum: {equals: {file: cols.csv}}
solve: {cross_check: false}
""",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds FILES."""
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(line, code=0):
        returned = main(split(line))
        out, err = capsys.readouterr()
        assert returned == code, out + err
        return SimpleNamespace(out=out, err=err)

    return run
