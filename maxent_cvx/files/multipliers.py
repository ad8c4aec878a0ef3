"""Multipliers by constraint name, and labelled numbers as JSON, in a format that later releases will read."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from maxent_cvx import files
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.files.reading import require_file
from maxent_cvx.model.data import Data, Grid, Long, label_key

VERSION = 1


@dataclass(frozen=True, eq=False)
class NamedMultipliers(Mapping[str, Any]):
    """A float or a labelled pandas object for each constraint. Those of an unfinished solve serve only `start`."""

    data: Mapping[str, Data] = field(repr=False)
    certified: bool = True

    def __getitem__(self, name: str) -> Any:
        data = self.calibrated(name)
        return files.to_pandas(data) if data.shape else float(data.values)

    def __contains__(self, name: object) -> bool:
        return name in self.data

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def calibrated(self, name: str) -> Data:
        if not self.certified:
            raise ModelError("These multipliers are from an unfinished solve. Resume it from them first.")
        if name not in self.data:
            raise ModelError(f"There is no multiplier of {name!r}. {suggestion(name, self.data)}", label=name)
        return self.data[name]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write them as JSON, for `read_multipliers` and for `start`."""
        write_json(Path(path), "multipliers", self.data, certified=self.certified)


def read_multipliers(path: str | os.PathLike[str]) -> NamedMultipliers:
    """The multipliers that `solution.multipliers.save` or `error.start.save` wrote."""
    data, content = read_json(Path(path), "multipliers", "Solve again, and save them.")
    return NamedMultipliers(data, content.get("certified") is True)


def write_json(path: Path, key: str, named: Mapping[str, Data], **more: Any) -> None:
    content = {"version": VERSION, **more, key: {name: data_to_dict(data) for name, data in named.items()}}
    option = orjson.OPT_INDENT_2 | orjson.OPT_PASSTHROUGH_DATETIME
    files.write_text(path, orjson.dumps(content, lambda label: str(label_key(label)), option).decode() + "\n")


def read_json(path: Path, key: str, remedy: str) -> tuple[dict[str, Data], dict[str, Any]]:
    """The labelled numbers under a key, by name, and the whole content."""
    require_file(path.expanduser(), str(path))
    try:
        content = orjson.loads(path.expanduser().read_bytes())
        if content["version"] != VERSION:
            raise ValueError(f"it is in format {content['version']}, and this release reads {VERSION}")
        return {name: _data_from_dict(stored) for name, stored in content[key].items()}, content
    except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise ModelError(f"{path} cannot be read as saved {key} ({error}). {remedy}") from error


def data_to_dict(data: Data) -> dict[str, Any]:
    """Where only some entries exist, `at` has their positions on each axis. What is not finite is text."""
    values = np.asarray(data.values)
    if not np.isfinite(values).all():
        values = np.where(np.isfinite(values), values.astype(object), values.astype(str).astype(object))
    at = {"at": [codes.tolist() for codes in data.codes]} if isinstance(data, Long) else {}
    axes = [
        {"name": name, "labels": list(own or ())} for name, own in zip(data.names, data.labels, strict=True)
    ]
    return {"axes": axes, **at, "values": values.tolist()}


def _data_from_dict(stored: Any) -> Data:
    labels = tuple(tuple(tuple(x) if isinstance(x, list) else x for x in a["labels"]) for a in stored["axes"])
    names = tuple(axis["name"] for axis in stored["axes"])
    shape = tuple(map(len, labels))
    values = np.array(stored["values"], float)
    if "at" not in stored:
        return Grid(values.reshape(shape), labels, names)
    places = np.ravel_multi_index(np.array(stored["at"], np.intp), shape)
    codes: Any = np.unravel_index(places, shape)
    return Long(values.reshape(places.shape), codes, labels, names)
