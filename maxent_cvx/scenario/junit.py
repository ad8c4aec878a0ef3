"""A suite's verdicts as JUnit XML, which CI servers display."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from maxent_cvx import files
from maxent_cvx.scenario.suite import Verdict

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_ELEMENTS = {"failed": "failure", "invalid": "error"}


def write_junit(path: Path, verdicts: Sequence[Verdict]) -> None:
    statuses = [verdict.status for verdict in verdicts]
    totals = {
        "name": "maxent-cvx",
        "tests": str(len(verdicts)),
        "failures": str(statuses.count("failed")),
        "errors": str(statuses.count("invalid")),
        "time": f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped="0")
    for verdict in verdicts:
        names = {"classname": _xml(verdict.path.parent.name or "scenarios"), "name": _xml(verdict.path.name)}
        case = ElementTree.SubElement(suite, "testcase", names, file=_xml(str(verdict.path)))
        case.set("time", f"{verdict.seconds:.3f}")
        if verdict.status in _ELEMENTS:
            text = _xml("\n".join(verdict.messages))
            ElementTree.SubElement(
                case, _ELEMENTS[verdict.status], message=text.partition("\n")[0]
            ).text = text
    ElementTree.indent(root)
    with files.atomic_write(path) as temporary:
        ElementTree.ElementTree(root).write(temporary, encoding="utf-8", xml_declaration=True)


def _xml(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
