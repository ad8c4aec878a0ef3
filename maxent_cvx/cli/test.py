"""`maxent-cvx test`."""

from __future__ import annotations

import re
import textwrap
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from maxent_cvx import files
from maxent_cvx.cli.delivery import require_safe_outputs
from maxent_cvx.scenario import suite
from maxent_cvx.scenario.jobs import DataFile

_MARKS = {"passed": "ok", "failed": "FAILED", "invalid": "INVALID"}
_ELEMENTS = {"failed": "failure", "invalid": "error"}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a scenario, or a folder to search for them")
    add("--all-engines", action="store_true", help="run every engine that applies, and compare their answers")
    add("--record", action="store_true", help="keep each answer as the baseline that later runs must match")
    add("--junit", "--junit-xml", type=Path, metavar="FILE.xml", help="write the results as JUnit XML")
    add("-q", "--quiet", action="store_true", help="list only the scenarios that do not pass")


def run(arguments: Namespace) -> int:
    paths, verdicts = suite.collect(arguments.paths), []
    require_safe_outputs([DataFile(arguments.junit)], map(DataFile, paths))
    for path in paths:
        verdict = suite.run(path, all_engines=arguments.all_engines, record=arguments.record)
        verdicts.append(verdict)
        if verdict.status != "passed" or not arguments.quiet:
            notes = "; ".join(filter(None, [", ".join(verdict.engines), *verdict.notes]))
            print(f"{_MARKS[verdict.status]:8}{path}" + f" ({notes})" * bool(notes), flush=True)
            for message in verdict.messages:
                print(textwrap.indent(message, " " * 8))
    counts = Counter[str](verdict.status for verdict in verdicts)
    print(", ".join(f"{counts[status]} {status}" for status in _MARKS if status in counts))
    if arguments.junit:
        files.write_text(arguments.junit, _junit(verdicts, counts))
    return 2 if counts["invalid"] else 1 if counts["failed"] else 0


def _junit(verdicts: list[suite.Verdict], counts: Counter[str]) -> str:
    totals = {f"{tag}s": str(counts[status]) for status, tag in _ELEMENTS.items()}
    root = Element("testsuites", totals, name="maxent-cvx", tests=str(len(verdicts)))
    cases = SubElement(root, "testsuite", root.attrib, skipped="0")
    for verdict in verdicts:
        path, text = verdict.path, "\n".join(verdict.messages)
        case = SubElement(cases, "testcase", classname=path.parent.name or "scenarios", name=path.name)
        case.set("file", str(path))
        if verdict.status in _ELEMENTS:
            SubElement(case, _ELEMENTS[verdict.status], message=text.partition("\n")[0]).text = text
    indent(root)
    xml = '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, "unicode")
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], xml)
