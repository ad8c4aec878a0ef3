"""Files that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from maxent_cvx.errors import ModelError

_PENDING: ContextVar[ExitStack | None] = ContextVar("pending", default=None)
_UNFINISHED: set[Path] = set()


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
        own.enter_context(_tidy_if_terminated())
        yield own.enter_context(_replacing(path))
        if pending := _PENDING.get():
            pending.push(own.pop_all())


@contextmanager
def _tidy_if_terminated() -> Iterator[None]:
    """SIGTERM ends Python with no clean-up, unless the program has a handler of its own."""

    def terminate(number: int, _: object) -> None:
        for temporary in list(_UNFINISHED):
            _remove(temporary)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread() and not signal.getsignal(signal.SIGTERM):
            handlers.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        yield


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def writable_path(path: str | os.PathLike[str]) -> Path:
    """The file that a path leads to, through any link, if a file can be written there."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if not os.path.isdir(target.parent):
        raise ModelError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if target.suffix.lower() == ".zarr":
        if target.exists() and not any(
            (target / name).exists() for name in ("zarr.json", ".zgroup", ".zarray")
        ):
            raise ModelError(
                f"Cannot write {path}: it is there already, and is no Zarr store. Choose another name."
            )
    elif os.path.exists(target) and not os.path.isfile(target):
        raise ModelError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    return target


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    target = writable_path(path)
    temporary = target.with_name(f".{target.stem[:40]}-{os.urandom(6).hex()}{target.suffix}")
    _UNFINISHED.add(temporary)
    try:
        (temporary.mkdir if target.suffix.lower() == ".zarr" else temporary.touch)(exist_ok=False)
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        with ExitStack() as undo:
            if target.is_dir():  # a folder cannot be replaced in one step
                undo.callback(
                    lambda old: _remove(old) if target.exists() else old.rename(target),
                    target.rename(temporary.with_suffix(".old")),
                )
            temporary.replace(target)
    except OSError as error:
        raise ModelError(f"Cannot write {path}: {error.strerror or error}. It is left as it was.") from error
    finally:
        _remove(temporary)
        _UNFINISHED.discard(temporary)


def _remove(path: Path) -> None:
    with suppress(OSError):
        (shutil.rmtree if path.is_dir() else os.unlink)(path)
