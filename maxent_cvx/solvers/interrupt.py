"""Compiled solvers see neither Ctrl-C nor our clock, so each run gets a thread that the caller can walk away from."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Event, Thread
from typing import TypeVar

from maxent_cvx.solvers.control import Clock

T = TypeVar("T")

POLL_SECONDS = 0.05
GRACE_SECONDS = 0.3  # for a solver to end its iteration, once it has been told to stop


def interruptibly(run: Callable[[Event], T], clock: Clock) -> T:
    """The result of `run`, which should end soon after the event that it is given is set."""
    clock.check()
    stop, result = Event(), Future[T]()

    def work() -> None:
        try:
            result.set_result(run(stop))
        except BaseException as error:
            result.set_exception(error)

    thread = Thread(target=work, daemon=True)
    thread.start()
    try:
        while not wait([result], POLL_SECONDS).done:
            clock.check()
    finally:
        stop.set()
        thread.join(GRACE_SECONDS)
    return result.result()
