"""The files that a command reads and writes, each with its options."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from maxent_cvx import files
from maxent_cvx.cli.flags import chosen
from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import DataFile, ReadOptions
from maxent_cvx.files.formats import FORMATS, format_of
from maxent_cvx.options import option_syntax

_OF_SOME_FORMATS = {option for form in FORMATS.values() for option in form.options}


def input_file(arguments: Namespace, name: str, path: Any = None, without: Collection[str] = ()) -> DataFile:
    """One input, with its own flags over those for all inputs that suit it. Its path may be None."""
    path = path or vars(arguments)[name.replace("-", "_")]
    path = path if isinstance(path, Path) else None
    shared = {key: value for key, value in chosen(arguments, ReadOptions).items() if key not in without}
    return DataFile(path, suited(shared, path) | chosen(arguments, ReadOptions, f"{name}-"))


def suited(options: Mapping[str, Any], path: Path | None) -> dict[str, Any]:
    """Without those that only other formats take."""
    foreign = _OF_SOME_FORMATS.difference(format_of(path, {}).options if path else ())
    return {key: value for key, value in options.items() if key not in foreign}


def read_records(file: DataFile, name: str) -> Any:
    with option_syntax(f"--{name}-"):
        return files.read_records(file.path, **file.options) if file.path else None


def require_safe_outputs(outputs: Iterable[DataFile], inputs: Iterable[DataFile]) -> list[Path]:
    """Refuse, before the work, a file that cannot be written or would replace an input or another output."""
    read = [(file.path.expanduser().resolve(), _part(file)) for file in inputs if file.path]
    written: dict[Path, Path] = {}
    for path, part in ((file.path, _part(file)) for file in outputs if file.path):
        if (real := files.writable_path(path)) in written:
            raise ModelError(f"Cannot write {path}: it is given for two outputs. Choose another name.")
        if any(real == other and (its in (part, None) or not part) for other, its in read):
            can_add = path.suffix.lower() in (".omx", ".xlsx")
            advice = " To add a matrix or a sheet to it, name both the one to read and another to write."
            raise ModelError(f"Cannot write {path}: it is an input. Choose another name.{advice * can_add}")
        written[real] = path
    return list(written.values())


def _part(file: DataFile) -> str | None:
    """The one matrix or sheet that is named, if any."""
    given = file.options.get("matrix") or file.options.get("sheet") or "*"
    name, *more = [given] if isinstance(given, str) else given
    return None if more or name == "*" else str(name).casefold()
