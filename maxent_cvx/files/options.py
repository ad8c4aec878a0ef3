"""What is asked of a file that is read or written."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.file_options import ReadOptions, WriteOptions
from maxent_cvx.files.words import LABEL
from maxent_cvx.options import setting


@dataclass(frozen=True)
class Request:
    """What is asked of a file: the user's options, and what the caller knows of the problem."""

    source: str
    options: ReadOptions
    axis_names: tuple[str, ...] = ()
    ndim: int | None = None
    records: bool = False  # every row under the headings is wanted, and no labels are looked for
    into: Any = None  # an array for the values, which a format may fill to spare a copy

    def names_axis(self, heading: str) -> bool:
        return heading.casefold() in map(str.casefold, self.axis_names)

    def is_heading(self, text: str) -> bool:
        """Whether the request or common usage suggests that this text is a column's name."""
        named = text in (self.options.column, *(self.options.keys or ())) or self.names_axis(text)
        return named or bool(LABEL.fullmatch(text))

    def asking(self, **options: Any) -> Request:
        return replace(self, options=replace(self.options, **options))

    def headed(self, notes: Iterable[str]) -> tuple[str, ...]:
        return tuple(f"{Path(self.source).name}: {note}" for note in dict.fromkeys(notes))

    def error(self, message: str, option: str | None = None) -> ModelError:
        return ModelError(f"In {self.source}, {message}", option=option)

    def member(self, names: Collection[str], option: str, wanted: str | None = None) -> str:
        """The sheet, matrix or lookup that an option names, or the file's only one."""
        wanted = wanted or (getattr(self.options, option) or [None])[0]
        if wanted is None and len(names) > 1:
            held = listing(map(repr, names), shown=12)
            every = f", or give {setting(option, '*')} for all" * (option != "lookup" and not self.records)
            raise self.error(f"there are {held}. Name one with the option {setting(option)}{every}.", option)
        for spell in (str, lambda text: text.strip().casefold()):
            for name in (name for name in names if wanted is None or spell(name) == spell(wanted)):
                return name
        raise self.error(f"there is no {option} {wanted or ''!r}. {suggestion(wanted, names)}", option)


@dataclass(frozen=True)
class Target:
    """A file to write at the temporary `path`. It then takes the place of `name`, which may not exist yet."""

    path: Path
    name: Path
    options: WriteOptions

    def begins(self, *signatures: bytes) -> bool:
        """Whether there is an older file of this format, whose other members must be kept."""
        if not self.name.exists():
            return False
        with self.name.open("rb") as file:
            return file.read(8).startswith(signatures)

    def error(self, cause: str, remedy: str = "Save to another file.") -> ModelError:
        return ModelError(f"Cannot write {self.name}: {cause}. {remedy}")
