"""Text files that are compressed: .gz, .bz2, .xz, or a .zip archive of one file."""

from __future__ import annotations

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import Any

from maxent_cvx.errors import listing
from maxent_cvx.files import reading
from maxent_cvx.files.formats import TEXT_ENDINGS
from maxent_cvx.files.options import Request, Target

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNMEASURED_BYTES = 200_000_000  # more than this is measured before it is held in memory


def unpacked(path: Path, request: Request) -> tuple[bytes, str]:
    """The bytes of a text file, and its extension without that of the compression."""
    ending, name = path.suffix.lower(), path.stem
    if ending in TEXT_ENDINGS:
        return path.read_bytes(), ending
    with ExitStack() as opened:
        if ending == ".zip":
            archive = opened.enter_context(zipfile.ZipFile(path))
            names = [name for name in _files(archive) if PurePath(name).suffix.lower() in TEXT_ENDINGS]
            names = names or _files(archive)
            if len(names) != 1:
                held = listing(map(repr, names)) or "none"
                raise request.error(f"there must be one table, not {held}. Unpack it.")
            name = names[0]
        file = opened.enter_context(archive.open(name) if ending == ".zip" else _OPENERS[ending](path))
        data, limit = file.read(_UNMEASURED_BYTES), reading.MAX_FILE_BYTES
        if file.seek(limit + 1) > limit:
            raise request.error(f"the text unpacks to more than {limit:,} bytes, the limit for a file.")
        if file.tell() > len(data):
            file.seek(0)
            data = file.read()
    return data, PurePath(name).suffix.lower()


def _files(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX/"))]


@contextmanager
def packing(target: Target) -> Iterator[Any]:
    """A binary file that compresses as its extension says, with no date or temporary name in it."""
    ending, name = target.name.suffix.lower(), target.name.stem
    with ExitStack() as opened:
        file: Any = opened.enter_context(target.path.open("wb"))
        if ending == ".zip":
            name += ".csv" * (PurePath(name).suffix.lower() not in TEXT_ENDINGS)
            old = _files(opened.enter_context(zipfile.ZipFile(target.name))) if target.begins(b"PK") else []
            if others := set(old) - {name, target.name.stem}:
                raise target.error(f"it holds {listing(map(repr, sorted(others)))}, which would be lost")
            archive = opened.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1))
            file = archive.open(name, "w", force_zip64=True)
        elif ending == ".gz":
            file = gzip.GzipFile("", "wb", 1, file, mtime=0)
        elif ending in _OPENERS:
            file = _OPENERS[ending](file, "wb")
        yield opened.enter_context(file)
