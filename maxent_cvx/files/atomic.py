"""Files that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from maxent_cvx.errors import ModelError

_PENDING: ContextVar[ExitStack | None] = ContextVar("pending", default=None)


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


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    target = Path(os.path.realpath(os.path.expanduser(path)))  # write through a link, not over it
    if not os.path.isdir(target.parent):
        raise ModelError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if os.path.exists(target) and not os.path.isfile(target):
        raise ModelError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    temporary = target.with_name(f".{target.stem[:40]}-{os.urandom(6).hex()}{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise ModelError(f"Cannot write {path}: {error.strerror or error}. It is left as it was.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
