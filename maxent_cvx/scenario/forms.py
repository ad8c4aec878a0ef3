"""The forms that a value can take. One form checks a node, builds what it means, and gives its JSON Schema."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, cast

from maxent_cvx.errors import listing, suggestion
from maxent_cvx.scenario.document import Node

Schema = dict[str, Any]
Keys = dict[str, tuple["Form", str]]  # each with its form and its help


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
        return cast(Node, self.node.value[key]) if key in self else self.node


@dataclass(eq=False, repr=False, kw_only=True)
class Form:
    shape: ClassVar[type] = dict
    wanted: str = "a mapping"  # as a message describes it
    meant: Callable[[Any], Any] = lambda value: True  # tells it from other forms of the same shape
    build: Callable[..., Any] | None = None

    def built(self, build: Callable[..., Any]) -> Self:
        """The same form, read as a `Recipe`."""
        return replace(self, build=build)

    def match(self, node: Node) -> Any:
        """The form that the node is meant as, judged without reading all of it, or None."""
        return self if isinstance(node.value, self.shape) and self.meant(node.value) else None

    def schema(self, definitions: Schema) -> Schema:
        raise NotImplementedError

    def hint(self, node: Node) -> str:
        return ""

    def read(self, node: Node, name: str) -> Any:
        """The node as plain values and recipes. `name` is what a message calls it."""
        if not (form := self.match(node)):
            raise node.error(f"{name} must be {self.wanted}, not {node.shown}. {self.hint(node)}".strip())
        given = form.convert(node, name)
        return Recipe(node, given, form.build) if form.build else given


@dataclass(eq=False, repr=False)
class ListOf(Form):
    shape = list
    item: Form
    length: int | None = None
    wanted: str = field(default="a list", kw_only=True)

    def match(self, node: Node) -> Any:
        return super().match(node) if self.length in (None, len(node.value)) else None

    def convert(self, node: Node, name: str) -> list[Any]:
        name = name if name.startswith("An item") else f"An item of {name}"
        return [self.item.read(child, name) for child in node.value]

    def schema(self, definitions: Schema) -> Schema:
        size = {} if self.length is None else {"minItems": self.length, "maxItems": self.length}
        return {"type": "array", "items": self.item.schema(definitions), **size}

    def hint(self, node: Node) -> str:
        return "" if isinstance(node.value, list) else "Write [a, b], or start each item's line with '- '."


@dataclass(eq=False, repr=False)
class MapOf(Form):
    """A mapping whose keys are the user's. With `paths`, they are labels, or lists of labels."""

    item: Form
    paths: bool = False

    def convert(self, node: Node, name: str) -> Fields:
        if self.paths and not node.value:
            raise node.error("This mapping is empty. Give a value for at least one label, as {Oslo: 25}.")
        for key in node.keys.values():
            if not (self.paths or (key.value and isinstance(key.value, str))):
                raise key.error(f"A key of {name} must be text, not {key.shown}.")
        return Fields(node, {key: self.item.read(item, f"{key!r:.60}") for key, item in node.value.items()})

    def schema(self, definitions: Schema) -> Schema:
        return {"type": "object", "additionalProperties": self.item.schema(definitions)}


@dataclass(eq=False, repr=False)
class Record(Form):
    """A mapping whose keys are the format's words. It has exactly one of the keys `one_of`."""

    fields: Keys
    required: Sequence[str] = ()
    one_of: Sequence[str] = ()
    advice: Mapping[str, str] = field(default_factory=dict)  # for some keys that it does not have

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

    forms: Sequence[Form] = ()
    name: str = ""

    def match(self, node: Node) -> Any:
        return next(filter(None, (form.match(node) for form in self.forms)), None)

    def schema(self, definitions: Schema) -> Schema:
        if not self.name:
            return {"anyOf": [form.schema(definitions) for form in self.forms]}
        if self.name not in definitions:
            definitions[self.name] = {}
            definitions[self.name]["anyOf"] = [form.schema(definitions) for form in self.forms]
        return {"$ref": f"#/$defs/{self.name}"}

    def hint(self, node: Node) -> str:
        return next(filter(None, (form.hint(node) for form in self.forms)), "")
