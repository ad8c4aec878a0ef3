"""Compiled solvers see neither Ctrl-C nor our clock, so they run in a thread that the caller can walk away from."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from threading import Event, Thread
from typing import TypeVar

from maxent_cvx.solvers.control import Clock, OutOfTime

T = TypeVar("T")

POLL_SECONDS = 0.05
GRACE_SECONDS = 0.3  # for a solver to end its iteration, once it has been told to stop


@dataclass(frozen=True)
class ThreadClock(Clock):
    """The clock of work in such a thread. It also runs out when the caller walks away."""

    abandoned: Event = field(default_factory=Event)

    def check(self) -> None:
        super().check()
        if self.abandoned.is_set():
            raise OutOfTime


def interruptibly(run: Callable[[ThreadClock], T], clock: Clock) -> T:
    """The result of `run`. Calls that pass on its clock share its thread, which suits many short runs."""
    clock.check()
    if isinstance(clock, ThreadClock):
        return run(clock)
    inner, result = ThreadClock(clock.limit, clock.started), Future[T]()

    def work() -> None:
        try:
            result.set_result(run(inner))
        except BaseException as error:
            result.set_exception(error)

    thread = Thread(target=copy_context().run, args=(work,), daemon=True)
    try:
        thread.start()
        while not wait([result], POLL_SECONDS).done:
            clock.check()
    finally:
        inner.abandoned.set()
        if thread.is_alive():
            thread.join(GRACE_SECONDS)
    return result.result()
