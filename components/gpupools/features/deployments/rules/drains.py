"""Disruption budgets that never let a node go."""

import math
from collections import defaultdict
from typing import Any

from gpupools.core.base.messages import listing
from gpupools.core.base.properties import at, known, number
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.objects import KubernetesObject
from gpupools.core.rules.rule import Found, Reports, Unchecked, rule
from gpupools.core.scheduling.object_index import index_of, requirements, same_cluster
from gpupools.core.scheduling.replicas import scales

_HARM = "so its nodes can be neither released nor upgraded"


def _pods_in(amount: Any, pods: int) -> int | None:
    """Kubernetes rounds a percentage up."""
    value = number(str(amount).removesuffix("%"))
    if value is None or not math.isfinite(value):
        return None
    return math.ceil(value * pods / 100 if str(amount).endswith("%") else value)


def _blocks(budget: KubernetesObject, pods: int) -> str | None:
    """The advice, where it allows no eviction."""
    spec = at(budget.manifest, "spec")
    if _pods_in(at(spec, "maxUnavailable"), pods) == 0:
        return f"Set {'disruptionBudget' if budget.ours else 'its spec.maxUnavailable'} to 1 or more"
    if (_pods_in(at(spec, "minAvailable"), pods) or 0) >= pods:
        return "Lower its spec.minAvailable, or run more replicas"
    return None


@rule(
    "blocked-drain",
    severity="warning",
    scope="stack",
    why="A disruption budget allows no eviction, so a node is never released or upgraded",
    fix="Allow one pod to be unavailable",
)
def blocked_drain(facts: Facts) -> Reports:
    index, budgets_of = index_of(facts), defaultdict[Pod, list[str]](list)
    for budget in index.objects("policy", "PodDisruptionBudget") if facts.pods else ():
        if not known(at(budget.manifest, "spec")):
            yield Unchecked(budget, "this disruption budget is unknown until the update.")
            continue
        selected = index.select(requirements(at(budget.manifest, "spec", "selector")))
        pods = [
            p
            for p in selected
            if p.namespace == budget.namespace and same_cluster(p, budget) and not p.finishes
        ]
        for pod in pods:
            budgets_of[pod].append(budget.name)
        fewest = sum(max(scales(facts)[pod].least or 0, bool(scales(facts)[pod].most)) for pod in pods)
        if fewest and (fix := _blocks(budget, fewest)):
            cause = f"the disruption budget {budget.name} lets none of its pods be evicted"
            yield Found(pods[-1], f"{cause}, {_HARM}. {fix}.", "disruptionBudget")
    for pod, names in budgets_of.items():
        if len(names) > 1:
            cause = f"Kubernetes evicts no pod that has several disruption budgets ({listing(names)})"
            yield Found(pod, f"{cause}, {_HARM}. Keep one.", "disruptionBudget")
