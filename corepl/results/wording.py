"""The words for findings and verdicts: what is wrong, what would help, and what was done."""

import math

from corepl.results import text
from corepl.results.evidence import Estimate
from corepl.results.findings import Finding, Kind
from corepl.results.verdict import Outcome, Step, Stop, Verdict

_SETTLE = "Leave out -m, so that the run works until its answer has settled"
_MORE_PARTICLES = f"{_SETTLE}, or use more particles."
_LONGER_CHAINS = f"{_SETTLE}, or run longer chains."
_CHECK_DATA = "Check that the data are possible under the model."

# For each kind, what is wrong and the remedy under a named method.
_FINDINGS = {
    Kind.DIED: ("every particle died{which}, the last{here}{when}.", f"{_CHECK_DATA} {_SETTLE}."),
    Kind.OVERFLOWED: (
        "arithmetic overflowed in {count:,.0f} of the model's executions, which were given "
        "weight zero. That does no harm if the data rule out such extreme values.",
        "",
    ),
    Kind.COLLAPSED: (
        "the filter collapsed at checkpoint {step:.0f} of {steps:.0f}, to an effective {ess:.1f} "
        "of {particles:,.0f} particles. What was drawn before it rests on those few, and log Z "
        "may be far too low.",
        _MORE_PARTICLES,
    ),
    Kind.FEW_PARTICLES: (
        "the estimate rests on an effective {ess:.1f} of {particles:,.0f} particles.",
        _MORE_PARTICLES,
    ),
    Kind.FEW_ANCESTORS: (
        "after so much resampling, all particles descend from about {ancestors:.0f} of the first "
        "{particles:,.0f}, so what was drawn early is poorly estimated.",
        _MORE_PARTICLES,
    ),
    Kind.FEW_DRAWS: (
        "the estimate rests on about {ess:.0f} draws of the parameters.",
        f"{_SETTLE}, or use more --iterations, or more --particles for each.",
    ),
    Kind.UNCOVERED: (
        "searches from the prior found different modes, so about {share:.0%} of the posterior or "
        "more may be missing, and log Z too low.",
        f"{_SETTLE}.",
    ),
    Kind.FEW_SAMPLES: (
        "the {samples:,.0f} samples are worth about {ess:.0f} for {subject}, so the posterior is "
        "poorly estimated, and log Z may be too low.",
        _MORE_PARTICLES,
    ),
    Kind.FEW_REPLICAS: (
        "an effective {ess:.1f} of {replicas:,.0f} runs carry the mean of Z, so the pooled log Z "
        "is probably too low, and its error too small.",
        _MORE_PARTICLES,
    ),
    Kind.SCATTERED: (
        "log Z has an sd of {sd:.3g} between runs, so the pooled value is probably too low, and "
        "its error too small.",
        _MORE_PARTICLES,
    ),
    Kind.RUNS_DISAGREE: (
        "log Z has an sd of {sd:.2g} between runs, though each puts its error at {error:.2g} or "
        "less, so they miss parts of the posterior.",
        f"{_SETTLE}.",
    ),
    Kind.STUCK: ("{stuck:.0f} of {chains:.0f} chains accepted no move.", f"{_SETTLE}."),
    Kind.CHAINS_DISAGREE: (
        "the chains disagree: R-hat of {subject} is {r_hat:.2f}.",
        _LONGER_CHAINS,
    ),
    Kind.SLOW_MIXING: ("the chains mix slowly: ESS of {subject} is {ess:.0f}.", _LONGER_CHAINS),
    Kind.DIVERGED: (
        "{count:,.0f} of {steps:,.0f} trajectories diverged{here}, so the chains may miss a narrow "
        "part of the posterior. At a hard bound that does no harm.",
        f"{_SETTLE}, or use priors that keep scales away from zero.",
    ),
    Kind.CUT_SHORT: (
        "{share:.0%} of the trajectories were cut short at 1,023 steps, so the chains move slowly.",
        "Look for parameters that the data cannot tell apart.",
    ),
    Kind.ONE_CHAIN: ("one chain cannot show whether it is stuck on a few trees.", "Use --runs 4."),
    Kind.TREES_DISAGREE: (
        "the chains disagree on the tree: a clade has support {high:.2f} in one and {low:.2f} in "
        "another.",
        "Run longer chains, on a tree from drawTree.",
    ),
}

_STOPS = {
    Stop.TIME: "the time ran out before the answer had settled",
    Stop.INTERRUPT: "the run was interrupted before the answer had settled",
    Stop.EXHAUSTED: "the answer has not settled, and no method is left to try",
    None: "the answer has not settled",
}

# For each outcome, a phrase for the list of steps and a sentence for the warning.
_OUTCOMES = {
    Outcome.EXACT: ("exact", ""),
    Outcome.SETTLED: ("settled", ""),
    Outcome.CHECK: ("as a check", ""),
    Outcome.IMPRECISE: ("too imprecise", "Log Z is not yet as accurate as asked."),
    Outcome.FEW_SAMPLES: ("too few samples", "The ESS is only {ess:,.0f}{subject}."),
    Outcome.SCATTERED: (
        "runs too far apart",
        "The runs are too far apart to be believed, and log Z is probably too low.",
    ),
    Outcome.DIED: ("died", "Too few particles lived."),
    Outcome.CONTRADICTED: ("contradicted", "Another method gives a far higher log Z."),
    Outcome.UNCONFIRMED: ("not confirmed", "No second method has confirmed it."),
}
_LOWER_DEMANDS = {
    Outcome.IMPRECISE: "ask for less with a larger --accuracy",
    Outcome.FEW_SAMPLES: "ask for less with a smaller --ess",
}
_REWRITE_MODEL = "make the model easier, as with narrower priors or fewer latent draws"


def _message(finding: Finding) -> str:
    figures = finding.figures
    phrases = {"subject": finding.subject, "here": " here" if finding.place else ""}
    if finding.kind is Kind.DIED:
        some = f" in {figures['dead']:.0f} of {figures['runs']:.0f} runs"
        phrases["which"] = some * (figures["dead"] < figures["runs"])
        phrases["when"] = f" in step {figures['step']:.0f}" if "step" in figures else ""
    return _FINDINGS[finding.kind][0].format(**figures, **phrases)


def warnings(findings: list[Finding], with_remedies: bool) -> list[str]:
    """A warning for each finding. No remedy is given twice."""
    found, given = [], set()
    for finding in findings:
        remedy = _FINDINGS[finding.kind][1]
        pieces = [_message(finding), remedy * (with_remedies and remedy not in given)]
        given.add(remedy)
        if place := finding.place:
            pieces[:1] = f"{place}: {pieces[0]}", place.excerpt()
        found.append(("\n" if place else " ").join(filter(None, pieces)))
    return found


def unsettled_warning(verdict: Verdict, method: str, least_sampled: str | None) -> str:
    """Why an answer has not settled, and what would help."""
    sentences = [f"{_STOPS[verdict.stopped]}, so it has no error bar and may be far off."]
    remedies = {
        Stop.TIME: ["allow more time with --max-seconds"],
        Stop.INTERRUPT: ["let it run for longer"],
    }.get(verdict.stopped or Stop.EXHAUSTED, [])
    if step := verdict.answering_step(method):
        subject = f", for {least_sampled}" if least_sampled else ""
        sentences.append(_OUTCOMES[step.outcome][1].format(ess=step.ess, subject=subject))
        if step.outcome is Outcome.DIED:
            sentences.append(_CHECK_DATA)
        if step.outcome in _LOWER_DEMANDS:
            remedies.append(_LOWER_DEMANDS[step.outcome])
    remedy = ", or ".join(remedies or [_REWRITE_MODEL])
    return " ".join(filter(None, [*sentences, f"{remedy[0].upper()}{remedy[1:]}."]))


def standing(verdict: Verdict) -> str:
    """Whether the answer has settled, in a few words."""
    if verdict.settled:
        return "exact" if verdict.log_z_se == 0 else "settled"
    stops = {Stop.TIME: ": out of time", Stop.INTERRUPT: ": interrupted"}
    return "not settled" + stops.get(verdict.stopped or Stop.EXHAUSTED, "")


def account(steps: list[Step]) -> str:
    """What was done, with one phrase for each method, in the order in which they ended."""
    by_method: dict[str, list[Step]] = {}
    for step in steps:
        by_method[step.method] = [*by_method.pop(step.method, []), step]
    return ", then ".join(map(_stage, by_method.values()))


def _stage(steps: list[Step]) -> str:
    last = steps[-1]
    name = f"{last.method} with {last.rewrites}" if last.rewrites else last.method
    outcome = _OUTCOMES[last.outcome][0]
    if last.outcome is Outcome.CHECK and math.isfinite(last.log_z):
        outcome += f": {text.estimate(Estimate(last.log_z, last.log_z_se))}"
    rounds = f"{len(steps)} rounds, " * (len(steps) > 1)
    return f"{name} ({rounds}{outcome})"
