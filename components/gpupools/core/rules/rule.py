"""A rule: its name, severity, scope and function, and its text for the docs."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Literal

from gpupools.core.facts.cluster import Cluster
from gpupools.core.facts.namespace import Namespace
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.facts.unread import Unread
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.rules.findings import Finding
from gpupools.core.specs.parsing import KeyPath

# What a rule must see: one resource, the whole stack, the old state too, the cloud, or the stack's config.
Scope = Literal["resource", "stack", "review", "cloud", "config"]
# A path stands for a place in the config, such as ("policy", "maxHourlyCost").
Subject = Cluster | Pool | Pod | Namespace | KubernetesObject | Unread | KeyPath
_SUBJECTS = (Cluster, Pool, Pod, Namespace, KubernetesObject, Unread, tuple)


class MisusedRuleError(ValueError):
    """A rule is not written as rules must be. The text repeats nothing of the user's."""


@dataclass(frozen=True)
class Found:
    subject: Subject
    message: str
    key: str = ""  # The subject's config key that a reader should look at.


@dataclass(frozen=True)
class Unchecked(Found):
    """What could not be judged. The message says why."""


@dataclass(frozen=True)
class Likely(Found):
    """What is not certain, and so only a warning even where the rule reports errors."""


Reports = Iterable[Found | tuple[Subject, str]]


def _place_of(subject: Subject) -> tuple[str, KeyPath]:
    if isinstance(subject, Cluster):
        return "cluster", ("cluster",)
    if isinstance(subject, tuple):
        return "cluster", subject
    section = {Pool: "pools", Namespace: "namespaces"}.get(type(subject), "workloads")
    return subject.name, (section, subject.name)


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Literal["error", "warning"]
    scope: Scope
    function: Callable[[Facts], Reports]
    why: str = ""
    fix: str = ""

    def finding(self, report: Found) -> Finding:
        target, path = _place_of(report.subject)
        path = (*path, *filter(None, report.key.split(".")))
        if isinstance(report, Unchecked):
            return Finding(self.name, "unchecked", target, f"not checked: {report.message}", path)
        severity = "warning" if isinstance(report, Likely) else self.severity
        return Finding(self.name, severity, target, report.message, path)

    def __call__(self, facts: Facts) -> Iterator[Finding]:
        for report in self.function(facts) or ():
            if isinstance(report, tuple) and len(report) == 2:
                report = Found(*report)
            if not (
                isinstance(report, Found)
                and isinstance(report.subject, _SUBJECTS)
                and isinstance(report.message, str)
            ):
                raise MisusedRuleError(
                    "a rule must yield a pool, pod or cluster with a text, as in: yield pool, why"
                )
            yield self.finding(report)


def rule(
    name: str,
    *,
    severity: Literal["error", "warning"] = "warning",
    scope: Scope = "stack",
    why: str = "",
    fix: str = "",
) -> Callable[[Callable[[Facts], Reports]], Rule]:
    """Make a rule of a function that takes the facts, and yields (subject, message) for each finding.

    With `scope="resource"` it must hold for one pool or pod alone, and the policy pack stops that
    resource even under `up --skip-preview`.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][-a-z0-9]{0,62}", name):
        raise MisusedRuleError('a rule needs a name of a-z, 0-9 and "-", as in @rule("no-spot")')
    if severity not in ("error", "warning"):
        raise MisusedRuleError('severity must be "error" or "warning"')
    return lambda function: Rule(name, severity, scope, function, why, fix)


def reported(name: str, *, severity: Literal["error", "warning"], scope: Scope, why: str, fix: str) -> Rule:
    """A rule whose findings are made by whatever reads the config, the plan or the cloud."""
    return rule(name, severity=severity, scope=scope, why=why, fix=fix)(lambda _: ())


def rules_in(module: ModuleType) -> list[Rule]:
    return [value for value in vars(module).values() if isinstance(value, Rule)]
