from html.parser import HTMLParser

import pytest


class Page(HTMLParser):
    """What a browser would find in some HTML: its elements, its text and the rows of its tables."""

    def __init__(self, source):
        super().__init__()
        self.source, self.elements, self.texts, self.rows, self._open = source, [], [], [], []
        self.feed(source)
        assert not self._open
        self.text = "\n".join(self.texts)
        self.tags = {tag for tag, _ in self.elements}

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self._open += [tag] * (tag != "meta")
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        if "style" not in self._open:
            self.texts.append(data)
        if {"td", "th"} & set(self._open):
            self.rows[-1][-1] += data


@pytest.fixture
def parsed():
    return Page


@pytest.fixture
def page_of(tmp_path):
    def read(solution, title=None):
        solution.report(tmp_path / "page.html", title)
        return Page((tmp_path / "page.html").read_text(encoding="utf-8"))

    return read
