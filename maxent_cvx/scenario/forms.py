"""The forms that a value can take. A form both reads a node and states itself in JSON Schema."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from maxent_cvx.errors import listing, suggestion
from maxent_cvx.files.formats import FORMATS
from maxent_cvx.scenario.document import Node

Schema = dict[str, Any]


class Form:
    """`wanted` describes the form in a message."""

    wanted: str

    def fits(self, node: Node) -> bool:
        """Whether the node is meant as this form, judged without reading all of it."""
        raise NotImplementedError

    def convert(self, node: Node, name: str) -> Any:
        raise NotImplementedError

    def schema(self, definitions: Schema) -> Schema:
        raise NotImplementedError

    def hint(self, node: Node) -> str:
        return ""

    def read(self, node: Node, name: str) -> Any:
        """The node as plain values. `name` is what a message calls it."""
        if not self.fits(node):
            raise node.error(f"{name} must be {self.wanted}, not {_shown(node)}. {self.hint(node)}".strip())
        return self.convert(node, name)


def _shown(node: Node) -> str:
    if isinstance(node.value, str):
        return "empty" if node.is_null else f"{node.value!r:.60}"
    return f"a list of {len(node.value):,}" if isinstance(node.value, list) else "a mapping"


@dataclass
class Scalar(Form):
    """A single value, whose text passes a test."""

    wanted: str
    json: Schema
    test: Callable[[Node], Any]
    value_of: Callable[[str], Any] = str
    advice: Callable[[str], str] = lambda text: ""

    def fits(self, node: Node) -> bool:
        return bool(self.test(node))

    def convert(self, node: Node, name: str) -> Any:
        return self.value_of(node.value)

    def schema(self, definitions: Schema) -> Schema:
        return self.json

    def hint(self, node: Node) -> str:
        return self.advice(node.value) if isinstance(node.value, str) and not node.is_null else ""


@dataclass
class ListOf(Form):
    item: Form
    wanted: str = "a list"
    length: int | None = None

    def fits(self, node: Node) -> bool:
        return isinstance(node.value, list) and self.length in (None, len(node.value))

    def convert(self, node: Node, name: str) -> list[Any]:
        name = name if name.startswith("An item") else f"An item of {name}"
        return [self.item.read(child, name) for child in node.value]

    def schema(self, definitions: Schema) -> Schema:
        size = {} if self.length is None else {"minItems": self.length, "maxItems": self.length}
        return {"type": "array", "items": self.item.schema(definitions), **size}

    def hint(self, node: Node) -> str:
        return "" if isinstance(node.value, list) else "Write [a, b], or start each item's line with '- '."


class Entries(dict[Any, Any]):
    """A mapping that has been read, with the node that it came from."""

    def __init__(self, node: Node, values: Mapping[Any, Any]) -> None:
        super().__init__(values)
        self.node = node

    def at(self, key: Any) -> Node:
        """The node of a key's value, or the mapping's own if it has no such key."""
        found: Node = self.node.value[key] if key in self else self.node
        return found


class Fields(Entries):
    """A mapping whose keys are the format's words, not the user's labels."""


@dataclass
class MapOf(Form):
    """A mapping whose keys are the user's. With `paths`, a key may be a list of labels."""

    item: Form
    wanted: str = "a mapping"
    paths: bool = False

    def fits(self, node: Node) -> bool:
        return isinstance(node.value, dict)

    def convert(self, node: Node, name: str) -> Entries:
        for key in () if self.paths else node.keys.values():
            TEXT.read(key, f"A key of {name}")
        return Entries(node, {key: self.item.read(item, f"{key!r:.60}") for key, item in node.value.items()})

    def schema(self, definitions: Schema) -> Schema:
        return {"type": "object", "additionalProperties": self.item.schema(definitions)}


@dataclass
class Record(Form):
    """A mapping with known keys, each with its form and its help. It has exactly one of the keys `one_of`."""

    fields: Mapping[str, tuple[Form, str]]
    required: Sequence[str] = ()
    one_of: Sequence[str] = ()
    wanted: str = "a mapping"
    meant: Callable[[dict[Any, Node]], bool] = lambda entries: True  # tells it from a mapping of labels
    advice: Mapping[str, str] = field(default_factory=dict)  # for some keys that it does not have

    def fits(self, node: Node) -> bool:
        return isinstance(node.value, dict) and self.meant(node.value)

    def convert(self, node: Node, name: str) -> Fields:
        for key in node.value:
            if key not in self.fields:
                hint = self.advice.get(key) or suggestion(key, self.fields)
                raise node.keys[key].error(f"{name} takes no key {key!r:.60}. {hint}")
        for key in self.required:
            if key not in node.value:
                raise node.error(f"{name} needs {key!r}: {self.fields[key][1]}.")
        chosen = [key for key in node.value if key in self.one_of]
        if len(chosen) > 1:
            raise node.keys[chosen[1]].error(f"{name} has both {chosen[0]!r} and {chosen[1]!r}. Give one.")
        if self.one_of and not chosen:
            raise node.error(f"{name} needs one of {listing(map(repr, self.one_of), shown=20)}.")
        return Fields(node, {key: self.fields[key][0].read(at, repr(key)) for key, at in node.value.items()})

    def schema(self, definitions: Schema) -> Schema:
        keys = {
            key: form.schema(definitions) | {"description": text} for key, (form, text) in self.fields.items()
        }
        rules = {"required": list(self.required), "oneOf": [{"required": [key]} for key in self.one_of]}
        needed = {word: rule for word, rule in rules.items() if rule}
        return {"type": "object", "properties": keys, "additionalProperties": False, **needed}

    def hint(self, node: Node) -> str:
        return f"Write it as {{key: value}}, with keys such as {listing(map(repr, self.fields), shown=8)}."


@dataclass(eq=False, repr=False)
class Either(Form):
    """The first of several forms that fits. With a `name`, the schema defines it once, so it may hold itself."""

    wanted: str
    forms: Sequence[Form] = ()
    name: str = ""

    def fits(self, node: Node) -> bool:
        return any(form.fits(node) for form in self.forms)

    def convert(self, node: Node, name: str) -> Any:
        return next(form for form in self.forms if form.fits(node)).convert(node, name)

    def schema(self, definitions: Schema) -> Schema:
        if not self.name:
            return {"anyOf": [form.schema(definitions) for form in self.forms]}
        if self.name not in definitions:
            definitions[self.name] = {}
            definitions[self.name]["anyOf"] = [form.schema(definitions) for form in self.forms]
        return {"$ref": f"#/$defs/{self.name}"}

    def hint(self, node: Node) -> str:
        return next(filter(None, (form.hint(node) for form in self.forms)), "")


class Names(Either):
    """Text, or a list of texts, that cannot be taken for numbers."""

    def fits(self, node: Node) -> bool:
        items = node.value if isinstance(node.value, list) else [node]
        return bool(items) and all(TEXT.fits(x) and not (NUMBER.fits(x) or x.is_null) for x in items)


def word(*choices: str) -> Scalar:
    def nearest(text: str) -> str:
        return hint if (hint := suggestion(text[:60], choices)).endswith("?") else ""

    wanted = f"one of {', '.join(map(repr, choices))}"
    return Scalar(wanted, {"enum": list(choices)}, lambda node: node.value in choices, advice=nearest)


def _matching(pattern: str) -> Callable[[Node], Any]:
    matches = re.compile(pattern, re.DOTALL | re.ASCII).fullmatch
    return lambda node: isinstance(node.value, str) and matches(node.value)


def _number(text: str) -> float:
    top, _, bottom = re.sub(r"_|\.(?=[iInN])", "", text).partition("/")
    return float(top) / float(bottom) if bottom else float(top)


def _number_advice(text: str) -> str:
    if PurePath(text).suffix.lower() in FORMATS:
        return f"To read that file, write {{file: {text:.60}}}."
    if re.fullmatch(r"[-+]?0\d+", text):
        return "Write a number without leading zeros, and without commas between its thousands."
    return "Write a number as 1500, 0.25, 1e6 or 30/7." if re.search(r"\d", text) else ""


# A leading zero is refused: it may be meant as octal, or be the end of 1,050 in a list.
_DECIMAL = r"(?:(?:0|[1-9](?:_?[0-9])*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = rf"[-+]?(?:{_DECIMAL}(?: ?/ ?[1-9][0-9]{{0,17}})?|\.?(?:inf|Inf|INF|nan|NaN|NAN))"

ANYTHING = Scalar("anything", {}, lambda node: True, lambda _: None)
NULL = Scalar("null", {"type": "null"}, lambda node: node.is_null, lambda _: None)
TEXT = Scalar("text", {"type": ["string", "number", "boolean"]}, _matching(".+"))
_NUMBER_JSON = {"type": ["number", "string"], "pattern": f"^{_NUMBER}$"}
NUMBER = Scalar("a number", _NUMBER_JSON, _matching(_NUMBER), _number, _number_advice)
INTEGER = Scalar(
    "a whole number from 0",
    {"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9_]+(e[0-9])?$"},
    _matching(r"(?:0|[1-9](?:_?\d){0,17})|[1-9]e\d"),
    lambda text: int(text) if "e" not in text else math.floor(float(text)),
)
_IS_FLAG = _matching("(?i:true|false|yes|no|on|off)")
FLAG = Scalar(
    "true or false", {"type": "boolean"}, _IS_FLAG, lambda text: text.lower() in ("true", "yes", "on")
)
