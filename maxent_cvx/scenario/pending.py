"""Writing text whole or not at all."""

from pathlib import Path

from maxent_cvx import files
from maxent_cvx.errors import ModelError


def write_text(path: Path, text: str) -> None:
    with files.atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def writable_path(path: Path) -> Path:
    real = path.expanduser().resolve()
    if not real.parent.is_dir() or real.is_dir():
        raise ModelError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    return real
