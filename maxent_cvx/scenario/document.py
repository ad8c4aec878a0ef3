"""YAML as a tree of text with line numbers. Nothing is converted here, so a label stays as it was typed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.files.formats import FORMATS
from maxent_cvx.files.reading import require_file
from maxent_cvx.files.text import decode
from maxent_cvx.limits import MAX_NESTING
from maxent_cvx.options import option_syntax

MAX_BYTES = 20_000_000
MAX_VALUES = 2_000_000  # with every alias written out

_TYPES = ("str", "int", "float", "bool", "null", "seq", "map")
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in _TYPES)}
_USE_A_FILE = "Put large arrays in files of their own, as {file: data.csv}."
_TOO_DEEP = f"This is nested deeper than the limit of {MAX_NESTING} levels. Flatten it."
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # PyYAML may be built without libyaml
_REMEDIES = {  # by a pattern in the lines that cannot be parsed
    "\xa0": "Replace the no-break spaces here, as text from a web page has, with plain ones.",
    "```": "Remove the ``` lines that came with the text.",
    r"(?m)^ *\t": "Indent with spaces, not tabs.",
    r'(?m)"[^"]*\\|^[^"\n]*"[^"\n]*$': "Close each quotation mark. A path with backslashes takes single quotes.",
    r"(?:[\[{][^]\[{}]*){100}": _TOO_DEEP,
    r"\{[^}]*$|\[[^]]*$": "Close each bracket, and put commas between the items.",
    "": "Check the indentation, and write each entry as 'key: value'. Quote text that holds ': ' or a sign.",
}
_NO_VALUE = {  # by a pattern in a key that stands alone within braces
    r"^[\d.]+$": "If it ends a number, write that without a comma: 1500 or 1.5.",
    ":": "Put a space after the colon: {key: value}.",
}


class ScenarioError(ModelError):
    """An error whose message already gives the file and the line."""


@dataclass(slots=True, eq=False)
class Node:
    """Text, a list of nodes, or a dict of them by key. A key is text, or a tuple of texts."""

    value: Any
    source: str
    line: int
    plain: bool = False  # text without quotes
    keys: Any = None  # for a dict, the node of each key
    size: int = 1
    height: int = 0

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in ("", "~", "null", "Null", "NULL")

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) and not self.is_null else ""

    @property
    def shown(self) -> str:
        if isinstance(self.value, str):
            return "empty" if self.is_null else f"{self.value!r:.60}"
        return f"a list of {len(self.value):,}" if isinstance(self.value, list) else "a mapping"

    def error(self, message: str, **culprit: Any) -> ScenarioError:
        return ScenarioError(f"{self.source}, line {self.line}: {message}", **culprit)

    def walk(self) -> Iterator[Node]:
        yield self
        if not isinstance(self.value, str):
            for child in [*self.keys.values(), *self.value.values()] if self.keys else self.value:
                yield from child.walk()

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give a ModelError this node's line, or the line within it of the label or option that it refuses."""
        try:
            with option_syntax("yaml"):
                yield
        except ScenarioError:
            raise
        except ModelError as error:
            refused = [str(word) for word in (error.label, error.option) if word is not None]
            place = next((node for word in refused for node in self.walk() if node.value == word), self)
            raise place.error(str(error), **vars(error)) from error


def read_document(path: Path, defined: Mapping[str, Node]) -> Node:
    require_file(path, str(path))
    if path.suffix.lower() in FORMATS.keys() - {".txt"}:
        raise ModelError(
            f"{path} is a table, and a scenario is a YAML file that names its tables. To fit a table to row "
            "and column totals with no scenario, use maxent-cvx fit."
        )
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ModelError(f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}. {_USE_A_FILE}")
    try:
        return parse_document(decode(path.read_bytes(), str(path))[0], str(path), defined)
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error


def parse_document(content: str, source: str, defined: Mapping[str, Node] | None = None) -> Node:
    """`defined` replaces values under `define`, and so wherever they are used."""
    if (least := max(content.count(","), content.count("- "))) > MAX_VALUES:  # far quicker than parsing
        raise ModelError(f"{source} has at least {least:,} values, of {MAX_VALUES:,} allowed. {_USE_A_FILE}")
    if unseen := yaml.reader.Reader.NON_PRINTABLE.search(content):
        place = Node("", source, content.count("\n", 0, unseen.start()) + 1)
        raise place.error(f"This is not YAML text. Remove the unseen character {unseen[0]!a} here.")
    composer = _Composer(yaml.parse(content, _PARSER), source, dict(defined or {}))
    try:
        documents = [node for node in composer.children(()) if not node.is_null]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = error.context_mark.line + 1 if error.context_mark else line
        cause = f"{error.problem} {error.context or ''}".strip() + f" from line {begun}" * (begun != line)
        lines = "\n".join(content.splitlines()[max(begun - 2, 0) : line])
        remedy = next(text for pattern, text in _REMEDIES.items() if re.search(pattern, lines[:2000]))
        raise Node("", source, line).error(f"This is not valid YAML: {cause}. {remedy}") from error
    if not documents:
        raise Node("", source, 1).error("The scenario is empty. Start with 'axes:' and 'constraints:'.")
    if len(documents) > 1:
        raise documents[1].error("A second YAML document starts here. Give each scenario its own file.")
    for name in composer.defined:
        raise ModelError(
            f"In {source}, 'define' has no entry written '{name}: &{name} VALUE', so there is nothing to set. "
            + suggestion(name, composer.anchors)
        )
    return documents[0]


class _Composer:
    """Like yaml.compose, but it stops at a limit. A path has the key, if any, of each level down to a node."""

    def __init__(self, events: Iterator[Any], source: str, defined: dict[str, Node]) -> None:
        self.events, self.source, self.defined = events, source, defined
        self.anchors: dict[str, Node] = {}
        self.count = 0

    def children(self, path: tuple[Any, ...], is_mapping: bool = False) -> list[Node]:
        nodes: list[Node] = []
        for event in takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), self.events):
            if isinstance(event, yaml.NodeEvent):
                key = nodes[-1].value if is_mapping and len(nodes) % 2 else None
                nodes.append(self._node(event, (*path, key)))
        return nodes

    def _node(self, event: Any, path: tuple[Any, ...]) -> Node:
        value, tag = getattr(event, "value", []), getattr(event, "tag", None)
        plain = isinstance(value, str) and not event.style and tag != "tag:yaml.org,2002:str"
        node = place = Node(value, self.source, event.start_mark.line + 1, plain, size=1 + len(value) // 100)
        if tag not in _TAGS:
            raise place.error(f"A scenario runs no code, and takes no tag such as {tag!r:.60}. Remove it.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                hint = suggestion(event.anchor, self.anchors) if self.anchors else "Define it first."
                raise place.error(f"No complete value above is marked &{event.anchor}. {hint}")
            node = self.anchors[event.anchor]
        self.count += node.size
        if len(path) + node.height > MAX_NESTING + isinstance(node.value, str):
            raise place.error(_TOO_DEEP)
        if self.count > MAX_VALUES:
            passes = f"the scenario passes the limit of {MAX_VALUES:,} values here"
            raise place.error(f"With its aliases written out, {passes}. {_USE_A_FILE}")
        if isinstance(event, yaml.CollectionStartEvent):
            node.value = self.children(path, is_mapping := isinstance(event, yaml.MappingStartEvent))
            node.size += sum(child.size for child in node.value)
            node.height = 1 + max((child.height for child in node.value), default=0)
            if is_mapping:
                node.value, node.keys = _entries(node.value, bool(event.flow_style))
        if event.anchor and node is place:
            is_defined = path[1:-1] == ("define",) and isinstance(path[-1], str)
            node = self.anchors[event.anchor] = self.defined.pop(path[-1], node) if is_defined else node
        return node


def _entries(children: list[Node], in_braces: bool) -> tuple[dict[Any, Node], dict[Any, Node]]:
    """A mapping's values and the nodes of its keys, with those that it merges with '<<'."""
    values: dict[Any, Node] = {}
    keys: dict[Any, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        name = tuple(part.value for part in key.value) if isinstance(key.value, list) else key.value
        if key.height > 1 or isinstance(name, dict) or name == ():
            raise key.error("A key must be text or a list of labels. Check the brackets.")
        if name in keys:
            first = keys[name].line
            raise key.error(f"The key {name!r:.60} is repeated; it is first on line {first}. Give it once.")
        for pattern, remedy in _NO_VALUE.items() if in_braces and value.plain and not value.value else ():
            if key.plain and re.search(pattern, key.value):
                raise key.error(f"{name!r:.60} has no value. {remedy}")
        keys[name], values[name] = key, value
    if "<<" in keys and keys["<<"].plain:
        key, merged = keys.pop("<<"), values.pop("<<")
        for other in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(other.value, dict):
                raise key.error("Only mappings can be merged with '<<'. Point it at one.")
            values, keys = values | other.value | values, other.keys | keys  # its own come first, and win
    return values, keys
