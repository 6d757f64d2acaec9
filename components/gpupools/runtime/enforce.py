"""Findings, as a running Pulumi program reports them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count
from typing import TypeVar

import pulumi

from gpupools.core.facts.stack import Facts
from gpupools.core.rules.changes import UNSAFE_UPDATE
from gpupools.core.rules.findings import REFUSED, Finding, ordered
from gpupools.core.rules.registry import RuleRegistry
from gpupools.core.rules.waivers import Waivers
from gpupools.stack.environment import Environment
from gpupools.stack.notes import REFUSAL
from gpupools.stack.rules import RULES

A = TypeVar("A")
B = TypeVar("B")

_refusals = count(1)


class FindingsError(pulumi.RunError):
    """Raised before a component registers anything. Pulumi prints a RunError without a traceback."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("\n".join([REFUSED, *map(str, findings)]))
        self.findings = findings
        self.carrier: pulumi.Resource | None = None


def _carry(errors: list[Finding], **more: bool) -> pulumi.Resource:
    """Put findings into a preview's plan, which has no other place for data that the review needs."""
    data = {"findings": [error.as_json() for error in errors], **more}
    return pulumi.ComponentResource(REFUSAL, f"refusal-{next(_refusals)}", data)


def refuse(findings: Iterable[Finding]) -> None:
    """Raise the errors among these."""
    errors = [finding for finding in ordered(findings) if finding.severity == "error"]
    if not errors:
        return
    refusal = FindingsError(errors)
    if pulumi.runtime.is_dry_run():
        refusal.carrier = _carry(errors)
    raise refusal


async def run_and_flush_refusal(work: Callable[[A], B], argument: A) -> B:
    """For an `apply`, whose failure ends the program at once: a refusal's findings reach the engine first."""
    try:
        return work(argument)
    except FindingsError as refusal:
        if refusal.carrier:
            await refusal.carrier.urn.future()
        raise


class Enforcer:
    """Holds one cluster's environment to the rules, and says each finding once."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._said: set[Finding] = set()
        self._verdict: pulumi.Output[None] | None = None
        # Compares the environment with the stack's state. A cluster of this stack sets it.
        self.compare_with_state: Callable[[Environment], Iterable[Finding]] = lambda _: ()

    def enforce(self, findings: Iterable[Finding]) -> None:
        findings = ordered(findings)
        for finding in (finding for finding in findings if finding.severity != "error"):
            if (gist := replace(finding, file=None, line=None)) not in self._said:
                self._said.add(gist)
                (pulumi.log.info if finding.severity == "waived" else pulumi.log.warn)(str(finding))
        refuse(findings)

    def refuse_update(self, findings: Iterable[Finding]) -> None:
        """Stop an update that has these errors. A preview only warns, so that its plan is whole."""
        settings = self.environment.settings
        judged = Waivers(list(findings), Facts(policy=settings.policy), RuleRegistry(RULES)).applied()
        errors = [finding for finding in judged if finding.severity == "error" and finding not in self._said]
        if not pulumi.runtime.is_dry_run():
            refuse(errors)
            return
        self._said.update(errors)
        for error in errors:
            pulumi.log.warn(f"`pulumi up` will refuse this: {error}")
        # The review finds the others in the plan itself.
        if unsafe := [error for error in errors if error.rule == UNSAFE_UPDATE.name]:
            _carry(unsafe, inUpdate=True)

    def admit(self, trial: Environment, from_cloud: Iterable[Finding] = ()) -> pulumi.Output[None]:
        """Refuse a lone constructor's errors now. The Output settles once all is judged together."""
        from_cloud = list(from_cloud)
        findings = trial.findings(from_cloud, "part")
        asked = {finding.rule for finding in from_cloud}
        self.enforce(f for f in findings if f.severity == "error" or f.rule in asked)
        self.environment.keep(trial)
        if self._verdict is None:
            self._verdict = pulumi.Output.from_input(self._judge_together())
        return self._verdict

    async def _judge_together(self) -> None:
        """Runs when the program's own code has, so many constructors cost one run and repeat no warning."""
        self._verdict = None
        await run_and_flush_refusal(
            self.enforce, self.environment.findings(self.environment.placed_too_early(), "part")
        )
        await run_and_flush_refusal(self.refuse_update, self.compare_with_state(self.environment))
