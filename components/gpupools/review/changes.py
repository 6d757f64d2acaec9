"""What a plan does to each resource, and the harm in it."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpupools.core.base.properties import Properties
from gpupools.core.rules.findings import Finding, Severity
from gpupools.review.before_after import Edit
from gpupools.review.causes import causes, values
from gpupools.review.risks import (
    addons,
    clients,
    collisions,
    exposure,
    gpus,
    infrastructure,
    jobs,
    nodes,
    preemption,
    protection,
    queues,
    rights,
    servers,
    storage,
)
from gpupools.review.risks.risk import Harm
from gpupools.review.unjudged import unjudged_parts
from gpupools.stack.notes import TOKEN

_JUDGES = (
    collisions,
    infrastructure,
    nodes,
    addons,
    jobs,
    servers,
    preemption,
    gpus,
    storage,
    queues,
    exposure,
    clients,
    rights,
    protection,
)


@dataclass
class Change:
    operation: str
    kind: str  # cluster, network, pool, job, deployment (or another workload), or other.
    section: str
    target: str  # The name that findings and waivers use.
    name: str
    type: str
    causes: list[str]
    values: list[str]
    harms: list[Harm]

    @classmethod
    def of(cls, edit: Edit) -> "Change":
        pods, (section, target) = edit.new.pods or edit.old.pods, edit.subject
        kind = pods[0].kind.lower() if pods else infrastructure.layer(edit) or "other"
        is_subject = bool(pods or edit.new.pool or edit.old.pool) and section != "cluster"
        name = target if is_subject else edit.step.resource.name
        shown = [] if kind == "other" else values(edit.step)
        harms = [harm for judge in _JUDGES for harm in judge.harms(edit)]
        harms += list(unjudged_parts(edit, harms))
        return cls(edit.operation, kind, section, target, name, edit.type, causes(edit.step), shown, harms)

    @property
    def is_listed(self) -> bool:
        """A resource that stays the same may still come to harm, and so may a component."""
        is_component = self.kind == "other" and self.type.startswith((TOKEN, "pulumi:"))
        return self.operation != "same" and not is_component

    @property
    def hits(self) -> list[str]:
        return list(dict.fromkeys(name for harm in self.harms for name in harm.hits))

    @property
    def notes(self) -> list[str]:
        return [harm.message for harm in self.harms if harm.rule is None]

    def as_json(self) -> Properties:
        plain = {key: getattr(self, key) for key in ("kind", "target", "name", "type", "causes", "values")}
        return {"op": self.operation, **plain, "workloads": self.hits, "notes": self.notes}

    def findings(self) -> Iterator[Finding]:
        is_the_cluster = self.section == self.target == "cluster"
        path = ("cluster",) if is_the_cluster else (self.section, self.target)
        for harm in self.harms:
            if harm.rule:
                severity: Severity = "unchecked" if harm.is_unchecked else harm.rule.severity
                message = f"not checked: {harm.message}" if harm.is_unchecked else harm.message
                yield Finding(harm.rule.name, severity, self.target, message, path, is_of_change=True)
