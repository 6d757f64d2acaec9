"""Would the scheduler put this pod on this node? Yes, no, or not yet known."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpupools.core.base.properties import UNKNOWN
from gpupools.core.facts.pod import Needs, Requirement, Toleration
from gpupools.core.facts.pool import Node, Pool, Taint
from gpupools.core.kube.quantities import show_amount
from gpupools.core.kube.well_known import ACCELERATORS, GPU, GPU_MEMORY, SCRATCH

Labels = Mapping[str, str | None]
_CONFIG_KEYS = {GPU: "gpus", GPU_MEMORY: "gpuMemoryGib", SCRATCH: "scratch"}
# A device plugin or the kubelet's settings may add any other.
_FORESEEABLE = (*ACCELERATORS, "aliyun.com/gpu-core.percentage", "cpu", "memory", SCRATCH)
_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Miss(NamedTuple):
    reason: str
    fix: str
    # How far the pod is from fitting: a share of a resource, or 1 for a label or taint.
    distance: float = 1
    resource: str | None = None


class Fit(NamedTuple):
    misses: tuple[Miss, ...]
    doubts: tuple[str, ...]

    @property
    def fits(self) -> bool:
        return not self.misses and not self.doubts


def _integer(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,18}", text) else None


def matches(requirement: Requirement, labels: Labels) -> bool | None:
    key, operator, values = requirement
    if UNKNOWN in (key, operator):
        return None
    if key not in labels:
        return operator in ("NotIn", "DoesNotExist")
    if operator in ("Exists", "DoesNotExist"):
        return operator == "Exists"
    value = labels[key]
    if value is not None and value in values and operator in ("In", "NotIn"):
        return operator == "In"
    if value is None or UNKNOWN in values:
        return None
    if operator in ("In", "NotIn"):
        return operator == "NotIn"
    have, bound = _integer(value), _integer(values[0]) if len(values) == 1 else None
    if have is None or bound is None:
        return False
    return (operator == "Gt" and have > bound) or (operator == "Lt" and have < bound)


def unmet(needs: Needs, labels: Labels) -> tuple[list[Requirement], list[Requirement]]:
    """The requirements that fail, and those in doubt, under the term that comes closest."""

    def split(requirements: tuple[Requirement, ...]) -> tuple[list[Requirement], list[Requirement]]:
        results = [(requirement, matches(requirement, labels)) for requirement in requirements]
        return [r for r, result in results if result is False], [r for r, result in results if result is None]

    if needs.terms is None:
        return split(needs.selector)
    # Kubernetes lets an empty term match no node.
    terms = [term for term in needs.terms if term] or [(Requirement("an empty affinity term", "Exists"),)]
    return min((split(needs.selector + term) for term in terms), key=lambda pair: tuple(map(len, pair)))


def tolerates(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
    )


def _label_miss(requirement: Requirement, labels: Labels) -> Miss:
    key = requirement.key
    has = f"have {key}={labels[key] or '…'}" if key in labels else "lack that label"
    return Miss(f"the pod needs {requirement}, but the nodes {has}", f"drop or correct {requirement}")


def resource_name(resource: str, *, ours: bool) -> str:
    """As the workload's author wrote it."""
    return _CONFIG_KEYS.get(resource, resource) if ours else resource


def _resource_miss(resource: str, wanted: int, most: float, node: Node, *, ours: bool) -> Miss:
    key, shown = resource_name(resource, ours=ours), show_amount(resource, most)
    reason = (
        f"the pod asks for {key}: {show_amount(resource, wanted)}, but {node.machine.name} can give {shown}"
    )
    if most:
        bigger = "a larger disk" if resource == SCRATCH else "a larger instance type"
        fix = (
            f"set {key} to at most {show_amount(resource, offer(node, resource)[0] or most)}, or use {bigger}"
        )
    elif resource == GPU_MEMORY:
        fix = "set gpuSharing on the pool, or ask for whole GPUs"
    elif GPU_MEMORY in node.allocatable:
        fix = f"ask for {resource_name(GPU_MEMORY, ours=ours)}"
    else:
        fix = f"use a pool that has {resource}"
    return Miss(reason, fix, 1 - most / wanted, resource)


def offer(node: Node, resource: str) -> tuple[int, float]:
    """What one pod can surely have of a resource, and the most that it might."""
    sure = node.per_pod.get(resource, node.allocatable.get(resource, 0))
    is_listed = resource in node.allocatable or resource in _FORESEEABLE
    return sure, node.ceiling.get(resource, sure if is_listed else math.inf)


def admission(needs: Needs, pool: Pool) -> Iterator[Miss | str]:
    """What all of a pool's nodes hold against the pod, whatever their labels and size."""
    for taint in (*pool.taints, _CORDON) if pool.unschedulable else pool.taints:
        if taint.effect == "PreferNoSchedule" or any(tolerates(t, taint) for t in needs.tolerations):
            continue
        if any(UNKNOWN in toleration for toleration in needs.tolerations):
            yield "the pod's tolerations"
        elif taint == _CORDON:
            yield Miss("the nodes join cordoned", "remove unschedulable from the pool")
        else:
            yield Miss(f"the pod does not tolerate the taint {taint}", f"add a toleration for {taint}")
    if "taints" in pool.unknown:
        yield "the pool's taints"
    for key, value in pool.pod_labels.items():
        if (key, UNKNOWN) in needs.labels or (UNKNOWN, UNKNOWN) in needs.labels:
            yield "the pod's labels"
        elif (key, value) not in needs.labels:
            yield Miss(f"the nodes take only pods labelled {key}={value}", f"label the pod {key}: {value}")


def _objections(needs: Needs, pool: Pool, node: Node, *, ours: bool) -> Iterator[Miss | str]:
    """Each Miss is a reason to refuse the pod; each text names something unknown."""
    failing, doubtful = unmet(needs, node.labels)
    yield from (f"the value of {r.key if r.key != UNKNOWN else 'a selector'}" for r in doubtful)
    for requirement in failing:
        if "labels" in pool.unknown and requirement.key not in node.labels:
            yield "the pool's labels"
        else:
            yield _label_miss(requirement, node.labels)
    yield from admission(needs, pool)
    for resource, wanted in needs.requests:
        sure, most = offer(node, resource)
        if wanted > most:
            yield _resource_miss(resource, wanted, most, node, ours=ours)
        elif wanted > sure:
            yield f"how much {resource} {node.machine.name} has"
    yield from (f"the pod's {part}" for part in sorted(needs.unknown))


def judge(needs: Needs, pool: Pool, node: Node, *, ours: bool = True) -> Fit:
    objections = list(_objections(needs, pool, node, ours=ours))
    return Fit(
        tuple(item for item in objections if isinstance(item, Miss)),
        tuple(item for item in objections if isinstance(item, str)),
    )


def pods_per_node(needs: Needs, node: Node) -> int:
    """How many of a pod that fits one node holds."""
    counts = []
    for resource, wanted in needs.requests:
        if not wanted:
            continue
        have = node.allocatable.get(resource, 0)
        part = node.per_pod.get(resource) or have or 1
        counts.append(have // part * (part // wanted))
    return min([*counts, node.allocatable.get("pods", 110)])


def foreseen(needs: Needs, node: Node) -> bool:
    """Whether an autoscaler can tell, before the node exists, that the pod's selectors match it."""
    return not unmet(needs, node.labels_before_boot)[0]
