"""A suite's verdicts as JUnit XML, which CI servers display."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from maxent_cvx.scenario import pending
from maxent_cvx.scenario.suite import Verdict

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_ELEMENTS = {"failed": "failure", "invalid": "error"}


def write_junit(path: Path, verdicts: Sequence[Verdict]) -> None:
    statuses = [verdict.status for verdict in verdicts]
    counts = {
        "tests": len(verdicts),
        "failures": statuses.count("failed"),
        "errors": statuses.count("invalid"),
    }
    totals = {"name": "maxent-cvx"} | {key: str(count) for key, count in counts.items()}
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped="0")
    for verdict in verdicts:
        names = {"classname": _xml(verdict.path.parent.name or "scenarios"), "name": _xml(verdict.path.name)}
        case = SubElement(suite, "testcase", names, file=_xml(str(verdict.path)))
        if verdict.status in _ELEMENTS:
            text = _xml("\n".join(verdict.messages))
            SubElement(case, _ELEMENTS[verdict.status], message=text.partition("\n")[0]).text = text
    indent(root)
    pending.write_text(path, tostring(root, "utf-8", xml_declaration=True).decode())


def _xml(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
