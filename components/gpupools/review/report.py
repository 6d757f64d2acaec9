"""A plan, judged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpupools.core.base.properties import Properties
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.findings import Finding
from gpupools.core.scheduling.matching import Placed, placements
from gpupools.features.cost.estimate import Cost, cost_json, stack_cost
from gpupools.review.before_after import BeforeAfter
from gpupools.review.changes import Change
from gpupools.review.guards import weakened_guards
from gpupools.review.plan import Plan
from gpupools.review.risks.risk import names


@dataclass
class Report:
    stack: str | None
    is_complete: bool
    findings: list[Finding]
    changes: list[Change]
    notes: list[tuple[str, str]]  # Each with its target.
    sides: BeforeAfter
    stranded: list[str]

    @property
    def before(self) -> Facts:
        return self.sides.before.facts

    @property
    def after(self) -> Facts:
        return self.sides.after.facts

    @property
    def placed(self) -> Placed:
        return placements(self.after)

    def as_json(self) -> Properties:
        def cost(facts: Facts) -> Properties:
            return cost_json(stack_cost(facts) if self.is_complete else Cost(None, None))

        return {
            "findings": [finding.as_json() for finding in self.findings],
            **cost(self.after),
            **{f"{key}Before": value for key, value in cost(self.before).items()},
            "changes": [change.as_json() for change in self.changes],
            "notes": [{"target": target, "message": message} for target, message in self.notes],
            "stranded": self.stranded,
        }


def _incomplete(plan: Plan) -> Iterator[Finding]:
    if plan.failed:
        why = f": {'; '.join(list(dict.fromkeys(plan.errors))[:3])}" if plan.errors else ""
        message = (
            f"the preview failed{why}. The change is not fully reviewed. The preview's log has the whole "
            "error, which may hold a secret and is not repeated here. Mend it, and preview again."
        )
        yield Finding("incomplete-plan", "error", "cluster", message)
    elif plan.lacks_sames:
        message = (
            "the plan leaves out unchanged resources, so fit and cost are unknown. Preview with --show-sames."
        )
        yield Finding("incomplete-plan", "error", "cluster", message)


def _stranded(sides: BeforeAfter) -> list[str]:
    before, after = sides.before.fits, sides.after.fits
    had_a_pool = {(sides.cluster_now(pod.cluster), pod.name) for pod, fits in before.items() if fits}
    return list(
        names(pod for pod, fits in after.items() if not fits and (pod.cluster, pod.name) in had_a_pool)
    )


def _waivers_of_unknown_age(sides: BeforeAfter, findings: list[Finding]) -> Iterator[Finding]:
    """Only a gpupools cluster records the policy in the state, so without one an old waiver looks new."""
    if sides.knows_old_settings or not sides.before.graph.resources:
        return
    harms = {
        (finding.rule, target) for finding in findings for target in (finding.target.lower(), finding.kind)
    }
    for index, waiver in enumerate(sides.after.facts.policy.waivers):
        if (waiver.rule, waiver.target.lower()) in harms:
            message = f"not checked: whether the waiver of {waiver.rule} is this change's own, or an old one."
            yield Finding("unused-waiver", "unchecked", waiver.target, message, ("policy", "waivers", index))


def review(plan: Plan) -> Report:
    sides = BeforeAfter(plan)
    settings, after = sides.after.graph.settings, sides.after.facts
    changes = [Change.of(edit) for edit in sides.edits]
    more = [*plan.refusals, *(f for change in changes for f in change.findings())]
    listed = [change for change in changes if change.is_listed]
    notes = list(dict.fromkeys((change.target, note) for change in changes for note in change.notes))
    if incomplete := list(_incomplete(plan)):
        findings = settings.judge(after, [*incomplete, *settings.findings, *more], "resource")
        return Report(plan.stack, False, findings, listed, notes, sides, [])
    more += [replace(finding, is_of_change=True) for finding in weakened_guards(sides, more)]
    standing = sides.before.facts.policy.waivers if sides.knows_old_settings else ()
    findings = settings.judge(after, [*more, *_waivers_of_unknown_age(sides, more)], "review", standing)
    return Report(plan.stack, True, findings, listed, notes, sides, _stranded(sides))
