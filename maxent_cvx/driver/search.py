"""The solvers in turn until an answer is certified. Where one stalls, the reason is looked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NoReturn, TypeVar

from maxent_cvx.analysis.diagnosis import Effort
from maxent_cvx.analysis.unbounded import require_bounded, require_positive_total
from maxent_cvx.core.certificate import Certificate, certify, residual
from maxent_cvx.core.outcome import Outcome
from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.tables import Answer
from maxent_cvx.core.tolerances import LAST_TOLERANCE
from maxent_cvx.driver.detection import EXAMINED_UP_TO, Detection
from maxent_cvx.errors import ConvergenceError, ModelError, error_size
from maxent_cvx.model.statement import Statement
from maxent_cvx.options import Options, setting
from maxent_cvx.solvers import analytic, conic, dual
from maxent_cvx.solvers.control import Declined

SCREENED_FROM = 5_000  # cells; a smaller solve would fail sooner than its targets could be screened

Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class Task:
    statement: Statement
    options: Options
    monitor: dual.Monitor
    rescaled: dict[int, float]  # how far each block's exact targets were changed so that the totals agree
    start: Multipliers | None = None
    patience: int | None = None


def search(task: Task, program: Program, rays: tuple[Multipliers, ...] = ()) -> Outcome:
    """`rays` may prove that some cells are at their bounds."""
    loop, method = SolveLoop(task, program), task.options.method
    if program.custom and method in ("analytic", "dual"):
        raise ModelError(
            f"The {method} method does not take custom constraints. Use {setting('method', 'auto')}."
        )
    if method in ("auto", "analytic") and (outcome := loop.closed_form()):
        return outcome
    loop.screen()
    if program.homogeneous and program.total_block is None and not program.custom:
        program.layout.require_in_memory(
            f"The objective {task.statement.objective!r} with a free total",
            "State the total, or a whole margin.",
        )
        require_bounded(task.statement, program, task.monitor.clock)
    if method == "analytic":
        loop.refuse_closed_form()
    for ray in rays:
        loop.detection.try_ray(ray)
    if not (program.custom or method == "conic") and (outcome := loop.first(loop.by_dual, "dual")):
        return outcome
    is_fallback = method == "auto" and task.patience is None and conic.can_bear(program)
    if (program.custom or method == "conic" or is_fallback) and (
        outcome := loop.first(loop.by_conic, "conic")
    ):
        return outcome
    require_positive_total(task.statement, program)
    loop.give_up()


class SolveLoop:
    def __init__(self, task: Task, program: Program) -> None:
        self.task, self.program = task, program
        self.detection = Detection(task.statement, program, task.monitor)
        self.reasons: list[str] = []
        self._stalls = 0

    def first(self, solver: Callable[[], Iterator[Found | dual.Stall]], name: str) -> Found | None:
        """The first result that a solver gives. It starts afresh whenever more cells are proved to be at a bound."""
        detection, patience = self.detection, self.task.patience
        while True:
            known = len(detection.forcing)
            for event in solver():
                if not isinstance(event, dual.Stall):
                    return event
                self._stalls += 1
                if patience is not None and self._stalls > patience:
                    return None
                if patience is None and detection.inspect(event):
                    break
            else:
                self.reasons.append(f"the {name} method did not converge")
                if patience is None:
                    detection.examine(Effort.FULL)
            if len(detection.forcing) == known:
                break
        if detection.forcing:
            # A ray is tight only to within round-off, so the cells that it empties may be needed after all.
            self.detection = Detection(self.task.statement, self.program, self.task.monitor)
            if (
                found := next((event for event in solver() if not isinstance(event, dual.Stall)), None)
            ) is not None:
                return found
            self.detection = detection
        if patience is None:
            detection.examine_closely(Effort.FULL)
        return None

    def screen(self) -> None:
        """Look for a conflict among the targets alone, where a solver would take longer to meet it."""
        options, layout = self.task.options, self.program.layout
        is_slow = layout.size >= SCREENED_FROM or options.method == "conic" or not layout.in_memory
        if self.task.patience is None and is_slow:
            self.detection.examine(Effort.MARGINS, 0.49 * options.tol)  # of both sides together

    def closed_form(self) -> Outcome | None:
        found = analytic.solve(self.program)
        if isinstance(found, Declined):
            self.reasons += [found.reason] * (self.task.options.method == "analytic")
            return None
        return self._certified(found, "analytic")

    def by_dual(self) -> Iterator[Outcome | dual.Stall]:
        # Each proof of forced cells starts the solver afresh, so those of all slices are best found together.
        face, in_slices = self.detection.face, not self.detection.forcing
        for start in (None,) if self.task.start is None else (self.task.start, None):
            yield from self._checked(
                dual.attempts(face, start, self.task.monitor, in_slices=in_slices), "dual"
            )

    def by_conic(self) -> Iterator[Outcome | dual.Stall]:
        """Each conic solver's answer, polished by Newton steps."""
        while not self.program.custom and self.detection.examine(Effort.CELLS):
            pass  # a conic solver never stalls on cells that are forced to 0, and leaves them merely small
        program, monitor = self.detection.face, self.task.monitor
        for found in conic.answers(program, self.task.options.solver, monitor.clock):
            if isinstance(found, Declined):
                self.reasons.append(found.reason)
            else:
                events = (
                    iter([found])
                    if program.custom
                    else dual.attempts(program, None, monitor, polishing=found)
                )
                yield from self._checked(events, "conic", found.solver)

    def refuse_closed_form(self) -> NoReturn:
        if self.task.patience is not None:
            raise ConvergenceError(self.reasons[0])
        self.detection.examine(Effort.FULL if self.program.layout.size <= EXAMINED_UP_TO else Effort.MARGINS)
        raise ModelError(
            f"No closed form gives this answer: {self.reasons[0]}. Use {setting('method', 'auto')}."
        )

    def give_up(self) -> NoReturn:
        if self.task.patience is None:
            self.detection.examine(Effort.FULL, LAST_TOLERANCE)
        self.reasons += ["on Dask, conflicts are sought only among plain sums"] * (
            not self.program.layout.in_memory
        )
        remedy = "loosen what only just fits"
        if self.program.dispersion is not None:
            remedy += f". If {setting('prior_sd')} is thousands of times the prior anywhere, give it as a share of that"
        raise ConvergenceError(
            f"No answer could be certified to {error_size(self.task.options.tol)}, and no conflict could be proved: "
            f"{'; '.join(dict.fromkeys(self.reasons))}. Try a larger {setting('tol')}, or {remedy}."
        )

    def _checked(
        self, events: Iterator[Answer | dual.Stall], method: str, solver: str | None = None
    ) -> Iterator[Outcome | dual.Stall]:
        for event in events:
            if isinstance(event, dual.Stall):
                yield event
            elif outcome := self._certified(
                replace(event, forcing=self.detection.forcing, solver=solver), method
            ):
                yield outcome
            del event  # a rejected table's memory is needed for the next

    def _certified(self, answer: Answer, method: str) -> Outcome | None:
        program, tol = self.program, self.task.options.tol
        if program.custom:
            certificate = conic.certify_custom(program, answer, tol, self.task.monitor.clock)
        else:
            certificate = certify(program, answer, tol)
        if certificate.passed and self.task.rescaled:
            certificate = self._against_stated(certificate, answer)
        if not certificate.passed:
            self.reasons.append(self._shortfall(method, certificate))
            return None
        self.detection.accept(answer.forcing[len(self.detection.forcing) :])  # a closed form brings its own
        return Outcome(program, answer, method, certificate, forced=self.detection.forced_zeros())

    def _against_stated(self, certificate: Certificate, answer: Answer) -> Certificate:
        """The residual is that of the user's own numbers. If they disagree by more than `tol`, the bar says so."""
        statement = self.task.statement
        worst, change = max(self.task.rescaled.items(), key=lambda item: item[1])
        stated = max(certificate.residual, residual(statement.program.hard, answer.table))
        tol, cause = certificate.tol, "disagrees with the others' total"
        if change > tol:
            tol, cause = tol + 1.01 * change, "is in single precision"
        note = (
            f"{statement.origins[worst].name} {cause}, and was rescaled by {error_size(change)} of itself so that "
            "the totals agree."
        )
        return replace(certificate, residual=stated, tol=tol, note=f"{certificate.note} {note}".strip())

    def _shortfall(self, method: str, certificate: Certificate) -> str:
        figures = {name: getattr(certificate, name) for name in ("residual", "stationarity", "gap")}
        worst, where = max(figures, key=figures.__getitem__), ""
        if worst == "residual" and certificate.worst_row is not None:
            origin = self.task.statement.origins[certificate.worst_row[0]]
            where = f" in {origin.name} {origin.label(certificate.worst_row[1])}".rstrip()
        return f"the {method} method left a {worst} of {error_size(figures[worst])}{where}"
