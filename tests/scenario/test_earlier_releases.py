"""The archive has the scenarios of release 0.1.0, each with the baseline that that release recorded."""

import zipfile
from pathlib import Path

import pytest

from maxent_cvx.scenario import suite

ARCHIVE = Path(__file__).with_name("release-0.1.0.zip")
with zipfile.ZipFile(ARCHIVE) as archive:
    NAMES = sorted(name for name in archive.namelist() if name.endswith(".yaml"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_it_meets_its_expectations_and_its_baseline(folder, name):
    verdict = suite.Verdict(folder / name)
    assert (verdict.status, verdict.messages) == ("passed", [])
    assert (folder / name).with_suffix(".baseline.json").exists() or "error:" in (folder / name).read_text(
        "utf-8"
    )
