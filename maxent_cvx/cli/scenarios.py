"""The commands on scenario files: `solve`, `test` and `schema`."""

from __future__ import annotations

import json
import re
import textwrap
from argparse import Namespace
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from maxent_cvx import files
from maxent_cvx.cli.command import STDOUT, Command, safe_paths, suited
from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import DataFile
from maxent_cvx.options import QUESTIONS, JointOptions, Options, ReportOptions, RoundingOptions, option_syntax
from maxent_cvx.scenario import suite
from maxent_cvx.scenario.scenario import json_schema, load_scenario

_MARKS = {"passed": "ok", "failed": "FAILED", "invalid": "INVALID"}
_ELEMENTS = {"failed": "failure", "invalid": "error"}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def solve(arguments: Namespace) -> None:
    with Command(arguments, arguments.scenario.stem) as command, option_syntax("yaml"):
        scenario = load_scenario(arguments.scenario, dict(arguments.set or ()))
        command.title, own = scenario.name, scenario.output
        if scenario.problem is None:
            _refuse_flags_of_a_table(command)
        command.inputs += [DataFile(scenario.path), *scenario.expectations.scope.inputs]
        paths = {"output": own.path, "report": scenario.report, "save_multipliers": scenario.multipliers}
        command.flags |= {name: command.flags[name] or path for name, path in paths.items()}
        # A scenario's options of writing go with its own file, and with any other of the same format.
        path = command.flags["output"]
        kept = {} if own.path and own.path.suffix != path.suffix else own.options
        command.run(scenario.job, **suited(kept, Path("table.csv") if path == STDOUT else path))


def _refuse_flags_of_a_table(command: Command) -> None:
    names = [*QUESTIONS, *(f"{kind}_output" for kind in QUESTIONS), "save_multipliers"]
    given = {*filter(command.flags.get, names), *command.chosen(Options, RoundingOptions, ReportOptions)}
    if wrong := given - {*JointOptions.declared(), "random_state"}:
        flag = min(wrong).replace("_", "-")
        raise ModelError(f"--{flag} works only with a table, not with a joint distribution.")


def schema(_: Namespace) -> None:
    print(json.dumps(json_schema(), indent=2))


def test(arguments: Namespace) -> int:
    paths, verdicts = suite.collect(arguments.paths), []
    safe_paths([DataFile(arguments.junit)], map(DataFile, paths))
    for path in paths:
        verdict = suite.Verdict(path, all_engines=arguments.all_engines, record=arguments.record)
        verdicts.append(verdict)
        if verdict.status != "passed" or not arguments.quiet:
            notes = "; ".join(filter(None, [", ".join(verdict.engines), verdict.note]))
            print(f"{_MARKS[verdict.status]:8}{path}" + f" ({notes})" * bool(notes), flush=True)
            for message in verdict.messages:
                print(textwrap.indent(message, " " * 8))
    counts = Counter(verdict.status for verdict in verdicts)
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
