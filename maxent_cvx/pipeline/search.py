"""The engines in turn until an answer is certified. Where one stalls, the reason is looked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from maxent_cvx.analysis.diagnosis import Effort
from maxent_cvx.analysis.unbounded import require_bounded
from maxent_cvx.core.certificate import Certificate, certify
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import Answer
from maxent_cvx.errors import ConvergenceError, ModelError
from maxent_cvx.pipeline.inquiry import EXAMINED_UP_TO, LAST_TOLERANCE, Inquiry, Job
from maxent_cvx.solvers import analytic, dual
from maxent_cvx.solvers.control import Declined

SCREENED_FROM = 5_000  # cells; a smaller solve would fail sooner than its targets could be screened
CONIC_FALLBACK_UP_TO = 250_000  # cells

Event = Answer | dual.Stall | Declined


def search(job: Job, program: Program, *, hasty: bool = False) -> Outcome:
    """A hasty search gives up, with a ConvergenceError, at the first real trouble."""
    return _Search(job, program, hasty).run()


class _Search:
    def __init__(self, job: Job, program: Program, hasty: bool) -> None:
        self.job, self.program, self.hasty = job, program, hasty
        self.inquiry = Inquiry(job, program)
        self.reasons: list[str] = []

    def run(self) -> Outcome:
        method, program = self.job.options.method, self.program
        if program.custom and method in ("analytic", "dual"):
            raise ModelError(f"The {method} method does not take custom constraints. Use method='auto'.")
        outcome = self._closed_form() if method in ("auto", "analytic") and not program.custom else None
        if outcome is not None:
            return outcome
        if program.layout.size >= SCREENED_FROM or method == "conic":
            self.inquiry.examine(Effort.MARGINS, 0.49 * self.job.options.tol)  # of both sides together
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
                self.inquiry.examine_closely(Effort.FULL)
        if not self.hasty:
            self.inquiry.examine(Effort.FULL, LAST_TOLERANCE)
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
        self.inquiry.examine(Effort.FULL if self.program.layout.size <= EXAMINED_UP_TO else Effort.MARGINS)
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
            known = len(self.inquiry.forcing)
            for event in self._events(engine):
                if isinstance(event, Answer):
                    outcome = self._outcome(replace(event, forcing=self.inquiry.forcing), engine)
                    if outcome is not None:
                        return outcome
                elif isinstance(event, Declined):
                    self.reasons.append(event.reason)
                elif may_force:
                    if self.inquiry.look_at(event, briefly=self.hasty):
                        break
                    if event.lasting and self.hasty:
                        return None
                del event  # a rejected table's memory is needed for the next
            else:
                self.reasons.append(f"the {engine} method did not converge")
                if may_force and not self.hasty:
                    self.inquiry.examine(Effort.FULL)
            if len(self.inquiry.forcing) == known:
                break
        if not (self.inquiry.forcing and may_force):
            return None
        # A ray is tight only to within rounding, so the cells that it empties may be needed after all.
        unforced = _Search(self.job, self.program, self.hasty)
        return unforced._certified(engine, may_force=False)

    def _events(self, engine: str) -> Iterator[Event]:
        job, program = self.job, self.inquiry.reduced
        if engine == "dual":
            yield from dual.attempts(program, job.start, job.monitor)
            if job.start is not None:
                yield from dual.attempts(program, None, job.monitor)
            return
        from maxent_cvx.solvers import conic

        for found in conic.answers(program, job.options.solver, job.monitor.clock):
            if isinstance(found, Declined) or program.custom:
                yield found
                continue
            for event in dual.attempts(program, None, job.monitor, polishing=found):
                yield replace(event, solver=found.solver) if isinstance(event, Answer) else event

    def _outcome(self, answer: Answer, method: str) -> Outcome | None:
        program, tol = self.program, self.job.options.tol
        if program.custom:
            from maxent_cvx.solvers.conic import certify_custom

            certificate = certify_custom(program, answer, tol)
        else:
            certificate = certify(program, answer, tol)
        if not certificate.passed:
            self.reasons.append(self._shortfall(method, certificate))
            return None
        if not answer.forcing:
            return Outcome(program, answer, method, certificate)
        self.inquiry.accept(answer.forcing[len(self.inquiry.forcing) :])  # a closed form brings its own
        return Outcome(program, answer, method, certificate, forced=self.inquiry.forced_cells())

    def _shortfall(self, method: str, certificate: Certificate) -> str:
        figures = {name: getattr(certificate, name) for name in ("residual", "stationarity", "gap")}
        worst, where = max(figures, key=figures.__getitem__), ""
        if worst == "residual" and certificate.worst_row is not None:
            origin = self.job.statement.origins[certificate.worst_row[0]]
            where = f" in {origin.name} {origin.label(certificate.worst_row[1])}".rstrip()
        return f"the {method} method left a {worst} of {figures[worst]:.0e}{where}"
