"""Runs the rules on a stack's facts, for the constructors, `check`, the policy pack, the review and tests."""

from collections.abc import Collection, Iterable
from typing import Literal

from gpupools.core.facts.stack import Facts
from gpupools.core.rules.findings import Finding, ordered
from gpupools.core.rules.registry import RuleRegistry
from gpupools.core.rules.rule import FactsRule
from gpupools.core.rules.waivers import Waivers, waiver_problems
from gpupools.core.specs.policy import Waiver

# How much the facts cover: single resources, one cluster's part of a stack, a whole stack, or a whole stack
# and the change to it.
View = Literal["resource", "part", "stack", "review"]


def judge(
    facts: Facts,
    registry: RuleRegistry,
    more: Iterable[Finding] = (),
    view: View = "stack",
    standing: Collection[Waiver] = (),
) -> list[Finding]:
    """Run the rules on the facts, and return the sorted findings, with waivers applied.

    `view` says how much of the stack the facts cover. With "resource", only the rules of that scope run.
    `more` are findings already made while reading the config, the plan or the cloud. They join the result,
    and waivers cover them too. `standing` are the waivers that the stack had before the change under review.
    """
    runnable = (rule for rule in registry.rules.values() if isinstance(rule, FactsRule))
    rules = [rule for rule in runnable if view != "resource" or rule.scope == "resource"]
    findings = [*more, *(finding for rule in rules for finding in rule(facts))]
    if view == "resource":
        return ordered(Waivers(findings, facts, registry, standing).applied())
    findings += [*registry.faults, *waiver_problems(facts.policy, registry)]
    waivers = Waivers(findings, facts, registry, standing)
    unused = waivers.idle(is_whole=view in ("stack", "review"), in_review=view == "review")
    return ordered([*waivers.applied(), *unused])
