"""The forms of single values, and so of the declared options."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from maxent_cvx.errors import suggestion
from maxent_cvx.files.formats import FORMATS
from maxent_cvx.options import OptionSet
from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.forms import Either, Form, Keys, ListOf, Schema


@dataclass(eq=False, repr=False)
class Scalar(Form):
    """A single value, whose text passes a test."""

    json: Schema
    test: Callable[[Node], Any]
    value_of: Callable[[str], Any] = str
    advice: Callable[[str], str] = lambda text: ""

    def match(self, node: Node) -> Any:
        return self if self.test(node) else None

    def convert(self, node: Node, name: str) -> Any:
        return self.value_of(node.value)

    def schema(self, definitions: Schema) -> Schema:
        return self.json

    def hint(self, node: Node) -> str:
        return self.advice(node.value) if isinstance(node.value, str) and not node.is_null else ""


def word(*choices: str) -> Scalar:
    def nearest(text: str) -> str:
        return hint if (hint := suggestion(text[:60], choices)).endswith("?") else ""

    wanted = f"one of {', '.join(map(repr, choices))}"
    return Scalar({"enum": list(choices)}, lambda node: node.value in choices, advice=nearest, wanted=wanted)


def option_keys(options: type[OptionSet], data: Any = None) -> Keys:
    """A key for each declared option. `data` is the form of those that are not plain."""
    kinds: dict[str, Any] = {"text": TEXT, "texts": TEXTS, "number": NUMBER, "integer": INTEGER, "flag": FLAG}
    keys: Keys = {}
    for name, about in options.declared().items():
        form = kinds.get(about["kind"], data)
        if choices := about["choices"]:
            either = Either([FLAG, word(*choices)], wanted=f"true, false or {choices[0]}")
            form = either if form is FLAG else word(*choices)
        keys[name] = (form, about["help"])
    return keys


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
_NUMBER_JSON = {"type": ["number", "string"], "pattern": f"^{_NUMBER}$"}
_INTEGER_JSON = {"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9_]+(e[0-9])?$"}
_IS_INTEGER = _matching(r"(?:0|[1-9](?:_?\d){0,17})|[1-9]e\d")
_IS_FLAG, _TRUE = _matching("(?i:true|false|yes|no|on|off)"), ("true", "yes", "on")

ANYTHING = Scalar({}, lambda node: True, lambda _: None)
NULL = Scalar({"type": "null"}, lambda node: node.is_null, lambda _: None)
FLAG = Scalar({"type": "boolean"}, _IS_FLAG, lambda text: text.lower() in _TRUE, wanted="true or false")
NUMBER = Scalar(_NUMBER_JSON, _matching(_NUMBER), _number, _number_advice, wanted="a number")
INTEGER = Scalar(_INTEGER_JSON, _IS_INTEGER, lambda text: int(Decimal(text)), wanted="a whole number from 0")
TEXT = Scalar({"type": ["string", "number", "boolean"]}, _matching(".+"), wanted="text")
TEXTS = Either([replace(TEXT, value_of=lambda text: [text]), ListOf(TEXT)], wanted="text or a list")
