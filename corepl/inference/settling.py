"""`auto`: works until the answer has settled.

Several approaches share the work, each a method on one compiled form of the model. The one that
goes next is the one that will then have spent least, and one that shows no promise pays a handicap.
Work is counted in passes over the model and never by the clock, so that a seed keeps its answer.

An answer settles when its own method believes it, it meets the goal, no estimate so far is much
higher, and it has been looked for by tempering from the prior.
"""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from corepl.errors import CompileError, Interrupted, ModelFault, OutOfMemory
from corepl.inference.by_filters import by_filters, exact_trial, is_short
from corepl.inference.methods import ALIVE, BOOTSTRAP, NUTS, TEMPERED
from corepl.inference.trials import Approach, Bound, Demands, Offer, Trial
from corepl.inference.workers import OutOfTime, Workers
from corepl.options import CompileOptions, Goal
from corepl.results import text
from corepl.results.evidence import Estimate
from corepl.results.result import Result
from corepl.results.verdict import Outcome, Step, Stop, Verdict
from corepl.runtime.image import History, RawRun

_FILTER_PASS = 0.5  # what a particle's pass costs, beside that of a trace
_SUSPICIOUS = 1.0  # an excess of log Z; twice this if its error is unknown
_HEARING = 4  # how much more an approach may work, to bear out a suspicious estimate
_FILTER_HEARING, _GROWN = 400_000, 4  # passes, and by how much a round multiplies them
_COMPILING = 50_000  # what it is taken to cost, in passes, to start on another form of the model
_SECOND_CHOICE = 16  # how much dearer it is taken to be to start on the less likely way to delay
_MANY = 8  # with so many real choices and no others, gradients come first
_BY_GRADIENTS = 0.25  # their handicap


def _by_tempering(workers: Workers, demands: Demands) -> Approach:
    # An exact model need not wait for this to be imported.
    from corepl.inference.by_tempering import by_tempering

    return by_tempering(workers, demands)


def _by_gradients(workers: Workers, demands: Demands) -> Approach:
    from corepl.inference.by_gradients import by_gradients

    return by_gradients(workers, demands)


@dataclass(eq=False)
class _Contender:
    """An approach, with what it has spent and promises."""

    options: CompileOptions
    start: Callable[[Workers, Demands], Approach]
    handicap: float
    rewrites: str = ""  # in words
    entry: float = _COMPILING
    workers: Workers | None = None
    offers: Approach | None = None
    last: Offer | None = None
    claims: list[tuple[Bound, int]] = field(default_factory=list)  # and the passes spent by each

    @property
    def price(self) -> float:
        if self.workers is None or self.last is None:
            return self.entry
        if self.last.goes_on:
            return 0.0
        return self.handicap * self.last.promise.value * (self.workers.passes + self.last.cost)

    def challenges(self, log_z: float) -> bool:
        """Whether it has found a suspiciously higher Z, and has not done much more work since."""
        spent = self.workers.passes if self.workers else 0
        return any(
            claim.log_z > log_z + _SUSPICIOUS * (1 + (claim.error is None))
            and spent < _HEARING * passes
            for claim, passes in self.claims
        )


def _for_tempering(options: CompileOptions) -> CompileOptions:
    return options._replace(method=TEMPERED.name, may_differentiate=False)


def _tempered_forms(options: CompileOptions, sizes: dict[str, int]) -> Iterator[_Contender]:
    """The forms of the model to temper. The first traces every draw, and checks the filter."""
    # Delay can leave nothing but labels to move, which would be better summed out.
    hides_parameters = sizes["hasWrittenParameters"] and not sizes["hasParameters"]
    forms = {options.delay: ""}
    if options.delay == "auto" and sizes["delays"]:
        undelayed = {"none": "nothing delayed"}
        prefers_none = (sizes["samples"] and sizes["samplesLabels"]) or hides_parameters
        forms = undelayed | forms if prefers_none else forms | undelayed
    for rank, (delay, rewrites) in enumerate(forms.items()):
        form = _for_tempering(options)._replace(delay=delay)
        handicap, entry = 1 + rank, _COMPILING * _SECOND_CHOICE**rank
        yield _Contender(form._replace(traces_all=True), _by_tempering, handicap, rewrites, entry)
        if sizes["simulatesFromParameters"]:
            words = " and ".join(filter(None, [rewrites, "a filter inside"]))
            yield _Contender(form, _by_tempering, handicap * _FILTER_PASS, words, entry)


def _with_switches_drawn(form: _Contender, sizes: dict[str, int]) -> Iterator[_Contender]:
    """A second check, where a choice between sub-models is summed out and so has no strata."""
    if sizes["prunesSwitch"] and sizes["samples"]:
        words = " and ".join(filter(None, [form.rewrites, "switches drawn"]))
        options = form.options._replace(draws_switches=True)
        yield _Contender(options, _by_tempering, 4, words, _COMPILING * _SECOND_CHOICE)


class _Portfolio:
    def __init__(
        self, workers_for: Callable[[CompileOptions], Workers], goal: Goal, first: Workers
    ) -> None:
        self._workers_for, self._demands, self._first = workers_for, Demands(goal), first
        self._deadline = first.deadline = time.monotonic() + goal.max_seconds
        self._contenders: list[_Contender] = []
        self._filter_hearing = float(_FILTER_HEARING)
        self.steps: list[Step] = []
        self.best: Trial | None = None

    def solve(self, options: CompileOptions, particles: int | None, runs: int) -> bool:
        """Gives whether `best` has settled."""
        first, goal = self._first, self._demands.goal
        if self._seems_exact(options):
            trial = exact_trial(first, self._demands, particles, runs)
            if trial.is_exact and trial.estimate.log_z > -math.inf and trial.shortfall(goal)[0]:
                trial = exact_trial(first, self._demands, None, runs)
            self._note(trial, trial.doubt or Outcome.EXACT, "")
            if trial.is_exact:
                return True

        def filtering(workers: Workers, demands: Demands) -> Approach:
            return by_filters(workers, demands, particles, runs)

        plain = _Contender(options, filtering, _FILTER_PASS, workers=first)
        self._contenders = [plain, *_tempered_forms(options, first.image.sizes)]
        self._plain, self._check = self._contenders[:2]
        self._further_checks = list(_with_switches_drawn(self._check, first.image.sizes))
        self._contenders += self._further_checks
        alive: _Contender | None = _Contender(options._replace(method=ALIVE.name), filtering, 1)
        contender = plain
        while self._has_hope():
            contender = self._or_gradients(contender)
            offer, challenger = self._advance(contender), None
            if offer is not None:
                outcome, challenger = self._judge(offer.trial, contender)
                self._note(offer.trial, outcome, contender.rewrites)
                if outcome is Outcome.SETTLED:
                    return True
                is_dying = outcome is Outcome.DIED and contender is plain
                if alive and is_dying and first.image.method == BOOTSTRAP.name:
                    self._contenders.append(alive)
                    alive = None
            contender = challenger or min(self._contenders, key=lambda c: c.price, default=plain)
        return False

    def _seems_exact(self, options: CompileOptions) -> bool:
        """Whether no weight depends on a draw. Equal weights would not show that."""
        sizes = self._first.image.sizes
        if not sizes["weighsDraws"] or sizes["samples"]:
            return not sizes["weighsDraws"]
        # Only delayed or pruned variables are left, and a run shows whether any is drawn.
        from corepl.inference.tempering import probe

        form = _for_tempering(options)._replace(traces_all=True, weights_only=True)
        traced = self._workers_for(form)
        traced.deadline = self._deadline
        return not probe(traced)[0]["length"].any()

    def _has_hope(self) -> bool:
        """Where nothing has ever lived, the less likely forms are not tried."""
        has_lived = any(step.log_z > -math.inf for step in self.steps)
        return any(has_lived or each.entry <= _COMPILING for each in self._contenders)

    def _or_gradients(self, contender: _Contender) -> _Contender:
        """The contender, unless it is about to temper a form that `by_gradients` suits better.

        A form that is too large for random walks is tempered with its gradient.
        """
        options = contender.options
        if contender.workers is not None or not options.traces_all or options.may_differentiate:
            return contender
        from corepl.inference.tempering import MOST_FOR_WALKS, count_coordinates

        try:
            workers = contender.workers = self._workers_for(options)
        except CompileError:  # `_advance` will meet it again
            return contender
        workers.deadline = self._deadline
        size = count_coordinates(workers)
        if size > MOST_FOR_WALKS:
            # Blind draws cost more, and find less, the more coordinates there are.
            self._filter_hearing = _FILTER_HEARING * MOST_FOR_WALKS / size
            contender.workers, contender.options = None, options._replace(may_differentiate=True)
        if size < _MANY or not workers.image.sizes["isSmooth"]:
            return contender
        options = options._replace(method=NUTS.name, traces_all=False, may_differentiate=True)
        smooth = _Contender(options, _by_gradients, _BY_GRADIENTS, contender.rewrites, 0.0)
        self._contenders.append(smooth)
        contender.entry *= _SECOND_CHOICE
        if contender is self._check and size > MOST_FOR_WALKS:
            self._check = smooth
        return smooth

    def _advance(self, contender: _Contender) -> Offer | None:
        """Lets a contender do one round. One that can do no more leaves the list."""
        offer = None
        try:
            if contender.offers is None:
                contender.workers = contender.workers or self._workers_for(contender.options)
                contender.workers.deadline = self._deadline
                contender.offers = contender.start(contender.workers, self._demands)
            offer = next(contender.offers, None)
        except (CompileError, ModelFault) as fault:
            # The limits of one method are no fault of the model.
            is_limit = isinstance(fault, CompileError | OutOfMemory)
            if not self.steps or not (is_limit or contender.options.method == ALIVE.name):
                raise
        if offer is None:
            self._contenders.remove(contender)
            return None
        contender.last = offer
        contender.claims.append((offer.trial.estimate, offer.trial.workers.passes))
        self._demands.note(offer.trial)
        return offer

    def _judge(self, trial: Trial, contender: _Contender) -> tuple[Outcome, _Contender | None]:
        """What has come of a trial, and any contender that must be heard before it settles."""
        if not trial.doubt:
            self._or_gradients(self._check)
        plain, demands = self._plain, self._demands
        for check in (self._check, *self._further_checks):
            if not trial.doubt and check.offers is None and check in self._contenders:
                self._note(trial, Outcome.UNCONFIRMED, contender.rewrites)
                while (offer := self._advance(check)) is not None:
                    self._note(offer.trial, Outcome.CHECK, check.rewrites)
                    if not offer.goes_on:
                        break
        if trial.doubt is not Outcome.DIED and demands.rule_out(trial):
            return Outcome.CONTRADICTED, None
        if contender is plain and not trial.doubt and is_short(self._first, trial, demands):
            return Outcome.UNCONFIRMED, plain
        if outcome := trial.doubt or trial.shortfall(demands.goal)[0]:
            return outcome, None
        others = (each for each in self._contenders if each is not contender)
        challenger = next((each for each in others if each.challenges(trial.estimate.log_z)), None)
        # The filter is the most unlike estimator, so it always gets a share of the work.
        due = min(trial.workers.passes / _HEARING, self._filter_hearing)
        due = max(due, demands.least_particles)
        if contender is not plain and plain in self._contenders and plain.last is not None:
            challenger = plain if _GROWN * self._first.passes <= due else challenger
        return Outcome.UNCONFIRMED if challenger else Outcome.SETTLED, challenger

    def _improves(self, trial: Trial) -> bool:
        """Whether a trial is the most precise of those that are not ruled out, or the highest."""
        best, rule_out = self.best, self._demands.rule_out
        if best is None or rule_out(best):
            return best is None or trial.estimate.log_z > best.estimate.log_z
        return not rule_out(trial) and (trial.estimate.error or 1.0) <= (best.estimate.error or 1.0)

    def _note(self, trial: Trial, outcome: Outcome, rewrites: str) -> None:
        """Records a step, and keeps the trial if it is the best answer so far."""
        log_z, error = trial.estimate
        is_final = outcome in (Outcome.SETTLED, Outcome.EXACT)
        ess = trial.result.ess if trial.doubt is None else math.nan
        words = " and ".join(filter(None, [rewrites, trial.manner]))
        method, runs = trial.workers.image.method, len(trial.runs)
        self.steps.append(Step(method, words, trial.particles, runs, log_z, error, ess, outcome))
        if is_final or self._improves(trial):
            self.best = trial
            self._first.bar.heading = f"log Z {text.estimate(Estimate(log_z, None))} so far"


def _nothing_yet(workers: Workers) -> Trial:
    words = np.zeros((0, workers.image.layouts[workers.image.result]["words"]), np.int64)
    run = RawRun(math.nan, 0.0, np.zeros(0), words, History.empty(), None, None, {})
    return Trial(workers, 0, [run], Outcome.UNCONFIRMED)


def settle(
    workers: Workers,
    workers_for: Callable[[CompileOptions], Workers],
    options: CompileOptions,
    goal: Goal,
    particles: int | None,
    runs: int,
    seconds: dict[str, float],
) -> Result:
    """`workers` have the model as `options` compile it. `particles` and `runs` size round one."""
    portfolio, stopped = _Portfolio(workers_for, goal, workers), None
    try:
        if not portfolio.solve(options, particles, runs):
            stopped = Stop.EXHAUSTED
    except OutOfTime:
        stopped = Stop.TIME
    except KeyboardInterrupt:
        if portfolio.best is None:
            raise
        stopped = Stop.INTERRUPT
    best = portfolio.best or _nothing_yet(workers)
    result, error = best.result, 0.0 if best.is_exact else best.estimate.error
    result.seconds = seconds
    result.verdict = Verdict(stopped is None, portfolio.steps, error, stopped)
    if stopped is Stop.INTERRUPT:
        raise Interrupted(result)
    return result
