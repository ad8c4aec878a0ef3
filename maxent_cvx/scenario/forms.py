"""The forms that a value can take. One form checks a node, builds what it means, and has its JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from maxent_cvx.errors import listing, suggestion
from maxent_cvx.files.formats import FORMATS
from maxent_cvx.options import OptionSet
from maxent_cvx.scenario.document import Node

Keys = dict[str, tuple["Form", str]]  # each with its form and its help
DEFINITIONS: dict[str, Form] = {}  # the forms that the schema defines once, by name


@dataclass(slots=True)
class Recipe:
    """A value whose form is checked. Calling it builds what it means, and gives any error its line."""

    node: Node
    given: Any
    build: Callable[..., Any]

    def __call__(self, *context: Any) -> Any:
        with self.node.blamed():
            return self.build(self.given, *context)


class Fields(dict[Any, Any]):
    """A mapping that has been read, with the node that it came from."""

    def __init__(self, node: Node, values: Mapping[Any, Any]) -> None:
        super().__init__(values)
        self.node = node

    def at(self, key: Any) -> Node:
        """The node of a key's value, or the mapping's own if it has no such key."""
        return self.node.value[key] if key in self else self.node

    def section(self, key: str) -> Fields:
        """The mapping under a key, which may be left out."""
        return self[key] if key in self else Fields(self.node, {})

    def made(self, *context: Any) -> Fields:
        """With each recipe built."""
        return Fields(self.node, {key: x(*context) if callable(x) else x for key, x in self.items()})


@dataclass(eq=False, repr=False)
class Form:
    wanted: str  # as a message describes it
    schema: dict[str, Any]
    fits: Callable[[Node], Any] = lambda node: False  # judged without reading all of the node
    convert: Callable[[Node, str], Any] = lambda node, name: None
    hint: Callable[[Node], str] = lambda node: ""  # for a node that does not fit
    build: Callable[..., Any] | None = None
    forms: Sequence[Form] = ()  # if there are any, it stands for the first of these that fits

    def built(self, build: Callable[..., Any]) -> Form:
        """The same form, read as a `Recipe`."""
        return replace(self, build=build)

    def when(self, test: Callable[[Any], Any]) -> Form:
        """The same form, told from others of its shape by a test of the node's value."""
        return replace(self, fits=lambda node: self.fits(node) and test(node.value))

    def listed(self) -> Form:
        """The same form, read as a list of one."""
        return replace(self, convert=lambda node, name: [self.convert(node, name)])

    def match(self, node: Node) -> Form | None:
        return self if self.fits(node) else next(filter(None, (x.match(node) for x in self.forms)), None)

    def advice(self, node: Node) -> str:
        return self.hint(node) or next(filter(None, (form.advice(node) for form in self.forms)), "")

    def read(self, node: Node, name: str) -> Any:
        """The node as plain values and recipes. `name` is what a message calls it."""
        if not (form := self.match(node)):
            raise node.error(f"{name} must be {self.wanted}, not {node.shown}. {self.advice(node)}".strip())
        given = form.convert(node, name)
        return Recipe(node, given, form.build) if form.build else given


def either(wanted: str, *forms: Form) -> Form:
    return Form(wanted, {"anyOf": [form.schema for form in forms]}, forms=forms)


def defined(name: str, wanted: str) -> Form:
    """An `either` whose `forms` are set later, so that they may hold it."""
    return DEFINITIONS.setdefault(name, Form(wanted, {"$ref": f"#/$defs/{name}"}))


def list_of(item: Form, wanted: str = "a list", length: int | None = None) -> Form:
    def convert(node: Node, name: str) -> list[Any]:
        name = name if name.startswith("An item") else f"An item of {name}"
        return [item.read(child, name) for child in node.value]

    def fits(node: Node) -> bool:
        return isinstance(node.value, list) and length in (None, len(node.value))

    def hint(node: Node) -> str:
        return "" if isinstance(node.value, list) else "Write [a, b], or start each item's line with '- '."

    size = {"minItems": length, "maxItems": length} if length else {}
    return Form(wanted, {"type": "array", "items": item.schema, **size}, fits, convert, hint)


def map_of(item: Form, wanted: str = "a mapping", *, paths: bool = False) -> Form:
    """A mapping whose keys are the user's. With `paths`, they are labels, or lists of labels."""

    def convert(node: Node, name: str) -> Fields:
        if paths and not node.value:
            raise node.error("This mapping is empty. Give a value for at least one label, as {Oslo: 25}.")
        for key in node.keys.values():
            if not (paths or TEXT.fits(key)):
                raise key.error(f"A key of {name} must be text, not {key.shown}.")
        return Fields(node, {key: item.read(at, f"{key!r:.60}") for key, at in node.value.items()})

    return Form(wanted, {"type": "object", "additionalProperties": item.schema}, _is_mapping, convert)


def record(keys: Keys, required: Sequence[str] = (), one_of: Sequence[str] = (), advice: Any = ()) -> Form:
    """A mapping whose keys are the format's words. `advice` has a sentence for some keys that it lacks."""

    def convert(node: Node, name: str) -> Fields:
        for key in (key for key in node.value if key not in keys):
            remedy = advice[key] if key in advice else suggestion(key, keys)
            raise node.keys[key].error(f"{name} takes no key {key!r:.60}. {remedy}")
        for key in (key for key in required if key not in node.value):
            raise node.error(f"{name} needs {key!r}: {keys[key][1]}.")
        chosen = [key for key in node.value if key in one_of]
        if len(chosen) > 1:
            raise node.keys[chosen[1]].error(f"{name} has both {chosen[0]!r} and {chosen[1]!r}. Give one.")
        if one_of and not chosen:
            raise node.error(f"{name} needs one of {listing(map(repr, one_of), shown=20)}.")
        return Fields(node, {key: keys[key][0].read(at, repr(key)) for key, at in node.value.items()})

    properties = {key: form.schema | {"description": text} for key, (form, text) in keys.items()}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    schema |= {"required": list(required)} if required else {}
    schema |= {"oneOf": [{"required": [key]} for key in one_of]} if one_of else {}
    hint = f"Write it as {{key: value}}, with keys such as {listing(map(repr, keys), len(keys), 8)}."
    return Form("a mapping", schema, _is_mapping, convert, lambda node: hint)


def word(*choices: str) -> Form:
    def hint(node: Node) -> str:
        nearest = suggestion(node.text[:60], choices)
        return nearest if nearest.endswith("?") else ""

    wanted = f"one of {', '.join(map(repr, choices))}"
    return Form(wanted, {"enum": list(choices)}, lambda node: node.value in choices, TEXT.convert, hint)


def option_keys(options: type[OptionSet], data: Any = None) -> Keys:
    """A key for each declared option. `data` is the form of those that are not plain."""
    kinds = {"text": TEXT, "texts": TEXTS, "number": NUMBER, "integer": INTEGER, "flag": FLAG, "data": data}
    keys: Keys = {}
    for name, about in options.declared().items():
        form = kinds[about["kind"]]
        if choices := about["choices"]:
            or_flag = either(f"true, false or {choices[0]}", FLAG, word(*choices))
            form = or_flag if form is FLAG else word(*choices)
        keys[name] = (form, about["help"])
    return keys


def _is_mapping(node: Node) -> bool:
    return isinstance(node.value, dict)


def _scalar(wanted: str, schema: dict[str, Any], pattern: str, value_of: Callable[[str], Any]) -> Form:
    matches = re.compile(pattern, re.DOTALL | re.ASCII).fullmatch

    def fits(node: Node) -> Any:
        return isinstance(node.value, str) and matches(node.value)

    return Form(wanted, schema, fits, lambda node, _: value_of(node.value))


def _number(text: str) -> float:
    top, _, bottom = re.sub(r"_|\.(?=[iInN])", "", text).partition("/")
    return float(top) / float(bottom) if bottom else float(top)


def _number_hint(node: Node) -> str:
    if PurePath(text := node.text).suffix.lower() in FORMATS:
        return f"To read that file, write {{file: {text:.60}}}."
    if re.fullmatch(r"[-+]?0\d+", text):
        return "Write a number without leading zeros, and without commas between its thousands."
    return "Write a number as 1500, 0.25, 1e6 or 30/7." if re.search(r"\d", text) else ""


# A leading zero is refused: it may be meant as octal, or be the end of 1,050 in a list.
_DECIMAL = r"(?:(?:0|[1-9](?:_?[0-9])*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = rf"[-+]?(?:{_DECIMAL}(?: ?/ ?[1-9][0-9]{{0,17}})?|\.?(?:inf|Inf|INF|nan|NaN|NAN))"
_NUMBER_JSON = {"type": ["number", "string"], "pattern": f"^{_NUMBER}$"}
_INTEGER = r"(?:0|[1-9](?:_?\d){0,17})|[1-9]e\d"
_INTEGER_JSON = {"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9_]+(e[0-9])?$"}
_FLAG, _TRUE = "(?i:true|false|yes|no|on|off)", ("true", "yes", "on")

ANYTHING = Form("anything", {}, lambda node: True)
NULL = Form("null", {"type": "null"}, lambda node: node.is_null)
FLAG = _scalar("true or false", {"type": "boolean"}, _FLAG, lambda text: text.lower() in _TRUE)
NUMBER = replace(_scalar("a number", _NUMBER_JSON, _NUMBER, _number), hint=_number_hint)
INTEGER = _scalar("a whole number from 0", _INTEGER_JSON, _INTEGER, lambda text: int(Decimal(text)))
TEXT = _scalar("text", {"type": ["string", "number", "boolean"]}, ".+", str)
TEXTS = either("text or a list", TEXT.listed(), list_of(TEXT))
TEXT_OR_NULL = either("text", NULL, TEXT)
