"""Files that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from maxent_cvx.errors import ModelError

_PENDING: ContextVar[ExitStack | None] = ContextVar("pending", default=None)
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


@contextmanager
def written_together() -> Iterator[None]:
    """No file written in this block takes its place until all of them are whole."""
    with ExitStack() as pending:
        pending.callback(_PENDING.reset, _PENDING.set(pending))
        yield


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same extension, which takes the place of `path` if the block succeeds."""
    with ExitStack() as own:
        yield own.enter_context(_replacing(path))
        if pending := _PENDING.get():
            pending.push(own.pop_all())


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def writable_path(path: str | os.PathLike[str]) -> Path:
    """The file that a path leads to, through any link, if a file can be written there."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if not os.path.isdir(target.parent):
        raise ModelError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if target.suffix.lower() == ".zarr":
        if target.exists() and not any((target / name).exists() for name in _ZARR_MARKS):
            raise ModelError(f"Cannot write {path}: what is there is no Zarr store. Choose another name.")
    elif os.path.exists(target) and not os.path.isfile(target):
        raise ModelError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    return target


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    target = writable_path(path)
    folder = target.with_name(f".{target.stem[:40]}-{os.urandom(6).hex()}")
    new, old = folder / f"new{target.suffix}", folder / "old"

    def tidy() -> None:
        if os.path.exists(old) and not target.exists():
            old.rename(target)
        shutil.rmtree(folder, ignore_errors=True)

    def terminate(*_: object) -> None:
        """SIGTERM ends Python with no clean-up, unless the program has a handler of its own."""
        after.close()
        signal.raise_signal(signal.SIGTERM)

    earlier = signal.getsignal(signal.SIGTERM)
    is_ours = getattr(earlier, "__module__", None) == __name__  # for another file that is unfinished
    try:
        with ExitStack() as after:
            if threading.current_thread() is threading.main_thread() and (not earlier or is_ours):
                after.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
            after.callback(tidy)
            folder.mkdir()
            yield new
            if target.exists():
                shutil.copymode(target, new)
            if target.is_dir():  # a folder cannot be replaced in one step
                target.rename(old)
            new.replace(target)
    except OSError as error:
        raise ModelError(f"Cannot write {path}: {error.strerror or error}. It is left as it was.") from error
