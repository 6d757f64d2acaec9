"""The one way to judge. Constructors, `check`, the pack, the review and the pytest helper all end here."""

from collections.abc import Collection, Iterable
from typing import Literal

from gpupools.core.facts.stack import Facts
from gpupools.core.rules.findings import Finding, ordered
from gpupools.core.rules.registry import RuleRegistry
from gpupools.core.rules.rule import FactsRule
from gpupools.core.rules.waivers import Waivers, waiver_problems
from gpupools.core.specs.policy import Waiver

# How much the facts hold: lone resources, one cluster's part of a stack, all of it, or its change too.
View = Literal["resource", "part", "stack", "review"]


def judge(
    facts: Facts,
    book: RuleRegistry,
    more: Iterable[Finding] = (),
    view: View = "stack",
    standing: Collection[Waiver] = (),
) -> list[Finding]:
    """`more` are the findings of whatever read the config, plan or cloud. Waivers cover them too."""
    runnable = (rule for rule in book.rules.values() if isinstance(rule, FactsRule))
    rules = [rule for rule in runnable if view != "resource" or rule.scope == "resource"]
    findings = [*more, *(finding for rule in rules for finding in rule(facts))]
    if view != "resource":
        findings += [*book.faults, *waiver_problems(facts.policy, book)]
    waivers = Waivers(findings, facts, book, standing)
    idle = waivers.idle(is_whole=view in ("stack", "review"), in_review=view == "review")
    return ordered([*waivers.applied(), *(() if view == "resource" else idle)])
