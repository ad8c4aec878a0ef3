"""Every example in the README and the manual runs, page by page, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest

from maxent_cvx.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def runs(page):
    return any(language in ("python", "console") for language, _, _ in blocks(page))


@pytest.mark.parametrize("page", list(filter(runs, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    for _, title, text in blocks(page):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(text, encoding="utf-8")
    namespace = {}
    for language, title, text in blocks(page):
        if language == "python" and not title:
            exec(compile(text, page.name, "exec"), namespace)
        for command in (
            re.findall(r"^\$ maxent-cvx (.*)", text, re.MULTILINE) if language == "console" else ()
        ):
            status = re.search(r"# exit (\d)", command)
            assert main(shlex.split(command, comments=True)) == (int(status[1]) if status else 0), command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
