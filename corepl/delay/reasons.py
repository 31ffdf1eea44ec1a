"""Says what became of each random variable, in the user's terms."""

from corepl.core.dataflow import TOP, WHOLE
from corepl.core.ir import DISTRIBUTION_OPS, Stmt
from corepl.delay import plan as plans
from corepl.delay.flow import bits
from corepl.delay.gaussians import FEW, JOINT, NORMAL_GAMMA, SCALED, TREE
from corepl.delay.kinds import is_prior
from corepl.delay.plan import Plan
from corepl.delay.reuse import DRAWING
from corepl.delay.wiring import EXIT
from corepl.fates import DELAYED_DYNAMICALLY, DELAYED_STATICALLY, SAMPLED, Decision

_REASONS = {
    plans.PRUNING: "it bears on a pruned variable, which could not be summed out otherwise",
    plans.WEIGHED: "it is used in a weight that the library computes on its own",
    plans.CHILDLESS: "it has no conjugate child",
    plans.UNOBSERVED: "no Gaussian observation depends on it linearly",
    plans.OTHER_SCALE: "it is the variance of some jointly Gaussian variables but not of all",
}
_FORMS = {
    **dict.fromkeys((FEW, TREE, JOINT), ", jointly with the Gaussian variables that it meets"),
    **dict.fromkeys((NORMAL_GAMMA, SCALED), ", jointly with its unknown variance"),
}
_BUDGETED = (
    "; if updating it costs each particle about a hundred times as much as sampling, "
    "it is drawn, which --delay static prevents"
)
_OPERATIONS = {
    **dict.fromkeys(
        ("eqf", "happensToEqual", "neqf", "ltf", "leqf", "gtf", "geqf"), "a comparison"
    ),
    **dict.fromkeys(("addf", "addAnyOrder"), "a sum"),
    **dict.fromkeys(("mulf", "mulAnyOrder"), "a product"),
    **dict.fromkeys(("host", "pureHost", "hostFloat", "fail"), "text or output"),
    **dict.fromkeys(("get", "itemAt"), "reading an entry"),
    "subf": "a difference",
    "divf": "a quotient",
    "negf": "a negation",
    EXIT: "the result",
}


def sampled_plainly(stmt: Stmt, delaying: bool) -> Decision:
    if not delaying:
        return Decision(SAMPLED, "delayed sampling is off", None)
    if is_prior(stmt):
        return Decision(SAMPLED, _REASONS[plans.CHILDLESS], None)
    return Decision(SAMPLED, f"this {stmt.attr} is not a conjugate prior", None)


class Reasons:
    def __init__(self, plan: Plan) -> None:
        self._plan, flow = plan, plan.flow
        observed_first = sorted(flow.used, key=lambda stmt: stmt.op != "observe")
        self._children = _first_of_each({stmt: flow.used[stmt] for stmt in observed_first})
        self._draws = _first_of_each(dict(sorted(flow.drawn.items(), key=_is_exit)))
        self._mixed = 0
        for position in plan.mixed_positions():
            self._mixed |= flow.sites_at(position)

    def decision(self, stmt: Stmt) -> Decision:
        plan = self._plan
        site = plan.sites.get(stmt)
        if site is not None and site not in plan.given_up:
            return self._delayed(stmt, site)
        decision = sampled_plainly(stmt, delaying=True)
        if site is not None:
            why, at = plan.given_up[site]
            reason = (
                f"{self._need(at)} needs its value" if at and why == plans.NEEDED else _REASONS[why]
            )
            decision = Decision(SAMPLED, reason, at.span if at else None)
        if stmt in plan.flow.used:
            return decision._replace(
                reason=f"{decision.reason}; it is drawn with its parent summed out"
            )
        return decision

    def _delayed(self, stmt: Stmt, site: int) -> Decision:
        plan = self._plan
        child = self._children.get(site)
        reason = "its mean is a delayed Gaussian variable"
        if child:
            use = "an observed" if child.op == "observe" else "a drawn"
            reason = f"it is the conjugate prior of {use} {child.attr} variable"
        if stmt.attr == "Gaussian":
            reason += _FORMS.get(plan.forms[plan.gaussians.group_of(site)], "")
        if site & self._mixed:
            reason += "; it shares a place with other families, which are told apart at run time"
        is_budgeted = stmt.attr == "Gaussian" and not plan.budgeted.isdisjoint(
            plan.gaussians.group_of(site).statements
        )
        if draw := self._draws.get(site):
            line = f" on line {draw.span.line}" if draw.span and draw.op != EXIT else ""
            reason += f"; it is drawn from its posterior when {self._need(draw)}{line} needs it"
        elif not is_budgeted:
            reason += "; it is never drawn"
        if is_budgeted:
            reason += _BUDGETED
        dynamic = plan.mode == "dynamic" or site & self._mixed
        return Decision(
            DELAYED_DYNAMICALLY if dynamic else DELAYED_STATICALLY, reason, (child or stmt).span
        )

    def _need(self, stmt: Stmt) -> str:
        if stmt.op == DRAWING:
            return _operation(stmt.attr)
        if any(target not in (TOP, WHOLE) for target in self._plan.wiring.targets[stmt]):
            return "a place that holds only plain values"
        return _operation(stmt)


def _operation(stmt: Stmt) -> str:
    if stmt.op in DISTRIBUTION_OPS:
        return f"a non-conjugate `{stmt.op}` ({stmt.attr})"
    return _OPERATIONS.get(stmt.op, f"`{stmt.op}`")


def _is_exit(entry: tuple[Stmt, int]) -> bool:
    return entry[0].op == EXIT


def _first_of_each(masks: dict[Stmt, int]) -> dict[int, Stmt]:
    found: dict[int, Stmt] = {}
    seen = 0
    for stmt, mask in masks.items():
        found.update(dict.fromkeys(bits(mask & ~seen), stmt))
        seen |= mask
    return found
