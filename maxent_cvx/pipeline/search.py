"""The engines in turn until an answer is certified. Where one stalls, the reason is looked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.analysis.diagnosis import Effort, diagnose
from maxent_cvx.analysis.unbounded import require_bounded
from maxent_cvx.engines import analytic, dual
from maxent_cvx.engines.control import Declined
from maxent_cvx.errors import ConvergenceError, ModelError
from maxent_cvx.options import Options
from maxent_cvx.program.certificate import Certificate, certify
from maxent_cvx.program.outcome import Outcome
from maxent_cvx.program.program import Multipliers, Program
from maxent_cvx.program.proof import without_forced
from maxent_cvx.program.statement import Statement
from maxent_cvx.program.tables import Answer

SCREENED_FROM = 5_000  # cells; a smaller solve would fail sooner than its targets could be screened
EXAMINED_UP_TO = 50_000  # cells; in a larger table linear programs wait until the engine has given up
CONIC_FALLBACK_UP_TO = 250_000  # cells
LAST_TOLERANCE = 1e-13  # for a conflict that is too slight to reject, and yet defeats every engine

Event = Answer | dual.Stall | Declined


@dataclass(frozen=True, eq=False)
class Job:
    statement: Statement
    options: Options
    monitor: dual.Monitor
    start: Multipliers | None


def search(job: Job, program: Program, *, hasty: bool = False) -> Outcome:
    """A hasty search gives up, with a ConvergenceError, at the first real trouble."""
    return _Search(job, program, hasty).run()


class _Search:
    def __init__(self, job: Job, program: Program, hasty: bool) -> None:
        self.job, self.program, self.hasty = job, program, hasty
        self.forcing: tuple[Multipliers, ...] = ()
        self.reduced = program  # without the cells that the rays force to 0
        self.is_examined = False  # in full, with these rays
        self.hints: tuple[Multipliers, ...] = ()
        self.reasons: list[str] = []

    def run(self) -> Outcome:
        method, program = self.job.options.method, self.program
        if program.custom and method in ("analytic", "dual"):
            raise ModelError(f"The {method} method does not take custom constraints. Use method='auto'.")
        outcome = self._closed_form() if method in ("auto", "analytic") and not program.custom else None
        if outcome is not None:
            return outcome
        if program.layout.size >= SCREENED_FROM or method == "conic":
            self._diagnose(Effort.MARGINS)
        if program.own_scale and program.total_block is None and not program.custom:
            require_bounded(self.job.statement, program, self.job.monitor.clock)
        if method == "analytic":
            raise self._not_closed()
        program.layout.require_storable()
        for engine in self._engines():
            outcome = self._certified(engine)
            if outcome is not None:
                return outcome
        if not self.hasty:
            self._diagnose(Effort.FULL, LAST_TOLERANCE)
        raise ConvergenceError(
            f"No answer could be certified to {self.job.options.tol:g}, and no conflict could be proved: "
            f"{'; '.join(dict.fromkeys(self.reasons))}. Try a larger tol, or loosen what only just fits."
        )

    def _closed_form(self) -> Outcome | None:
        found = analytic.solve(self.program)
        if isinstance(found, Declined):
            self.reasons += [found.reason] * (self.job.options.method == "analytic")
            return None
        return self._outcome(found, "analytic")

    def _not_closed(self) -> Exception:
        if self.hasty:
            return ConvergenceError(self.reasons[0])
        self._diagnose(Effort.FULL if self.program.layout.size <= EXAMINED_UP_TO else Effort.MARGINS)
        return ModelError(f"No closed form gives this answer: {self.reasons[0]}. Use method='auto'.")

    def _engines(self) -> list[str]:
        method = self.job.options.method
        if self.program.custom or method == "conic":
            return ["conic"]
        fallback = method == "auto" and not self.hasty and self.program.layout.size <= CONIC_FALLBACK_UP_TO
        return ["dual", "conic"] if fallback else ["dual"]

    def _certified(self, engine: str, *, may_force: bool = True) -> Outcome | None:
        """The engine's answer. It starts afresh whenever more cells are proved to be zero."""
        while True:
            known = len(self.forcing)
            for event in self._events(engine):
                if isinstance(event, Answer):
                    outcome = self._outcome(replace(event, forcing=self.forcing), engine)
                    if outcome is not None:
                        return outcome
                elif isinstance(event, Declined):
                    self.reasons.append(event.reason)
                elif may_force:
                    self.hints = event.hints
                    thorough = event.lasting and not self.hasty and self.program.layout.size <= EXAMINED_UP_TO
                    if self._diagnose(Effort.FULL if thorough else Effort.CELLS):
                        break
                    if event.lasting and self.hasty:
                        return None
                del event  # a rejected table's memory is needed for the next
            else:
                self.reasons.append(f"the {engine} method did not converge")
                if may_force and not self.hasty:
                    self._diagnose(Effort.FULL)
            if len(self.forcing) == known:
                break
        if not (self.forcing and may_force):
            return None
        # A ray is tight only to within rounding, so the cells that it empties may be needed after all.
        unforced = _Search(self.job, self.program, self.hasty)
        return unforced._certified(engine, may_force=False)

    def _events(self, engine: str) -> Iterator[Event]:
        job, program = self.job, self.reduced
        if engine == "dual":
            yield from dual.attempts(program, job.start, job.monitor)
            if job.start is not None:
                yield from dual.attempts(program, None, job.monitor)
            return
        from maxent_cvx.engines import conic

        for found in conic.answers(program, job.options.solver, job.monitor.clock):
            if isinstance(found, Declined) or program.custom:
                yield found
                continue
            for event in dual.attempts(program, None, job.monitor, polishing=found):
                yield replace(event, solver=found.solver) if isinstance(event, Answer) else event

    def _diagnose(self, effort: Effort, tol: float | None = None) -> bool:
        """Raise a conflict that is found, and tell whether more cells are forced to zero."""
        if self.is_examined and tol is None:
            return False
        job = self.job
        rays = diagnose(
            job.statement,
            self.program,
            self.forcing,
            self.hints,
            effort,
            tol or job.options.tol,
            job.monitor.clock,
        )
        self.is_examined = effort == Effort.FULL and not rays
        for ray in () if self.program.custom else rays:
            self.reduced = without_forced(self.reduced, ray) or self.reduced
            self.forcing += (ray,)
        return bool(rays) and not self.program.custom

    def _outcome(self, answer: Answer, method: str) -> Outcome | None:
        program, tol = self.program, self.job.options.tol
        if program.custom:
            from maxent_cvx.engines.conic import certify_custom

            certificate = certify_custom(program, answer, tol)
        else:
            certificate = certify(program, answer, tol)
        if not certificate.passed:
            self.reasons.append(self._shortfall(method, certificate))
            return None
        outcome = Outcome(program, answer, method, certificate)
        return replace(outcome, forced=self._forced(answer)) if answer.forcing else outcome

    def _forced(self, answer: Answer) -> np.ndarray:
        reduced = self.reduced
        for ray in answer.forcing[len(self.forcing) :]:  # a closed form brings its own
            reduced = without_forced(reduced, ray) or reduced
        size = reduced.layout.size
        lost = np.flatnonzero(
            self.program.effective_prior.possible(size) & ~reduced.effective_prior.possible(size)
        )
        return np.asarray(lost[~self.program.is_impossible(lost)])

    def _shortfall(self, method: str, certificate: Certificate) -> str:
        figures = {name: getattr(certificate, name) for name in ("residual", "stationarity", "gap")}
        worst, where = max(figures, key=figures.__getitem__), ""
        if worst == "residual" and certificate.worst_row is not None:
            origin = self.job.statement.origins[certificate.worst_row[0]]
            where = f" in {origin.name} {origin.label(certificate.worst_row[1])}".rstrip()
        return f"the {method} method left a {worst} of {figures[worst]:.0e}{where}"
