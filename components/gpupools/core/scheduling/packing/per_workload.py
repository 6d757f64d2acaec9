"""Each workload on its own. What fails here is not blamed on its neighbours."""

from collections import defaultdict
from dataclasses import dataclass, field

from gpupools.core.base.properties import at
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.spare import is_spare
from gpupools.core.facts.stack import Facts
from gpupools.core.rules.rule import Found, Unchecked
from gpupools.core.scheduling.capacity import fewest, never_whole, room_for, too_many, unsure_to_share
from gpupools.core.scheduling.matching import Placed, has_other_pools, placements
from gpupools.core.scheduling.object_index import index_of
from gpupools.core.scheduling.replicas import Scale, scales


@dataclass
class WorkloadLimits:
    never_whole: list[Found] = field(default_factory=list)
    too_many: list[Found] = field(default_factory=list)
    counts: dict[Pod, int] = field(default_factory=dict)  # The pods that go on to be packed with others.
    spares: set[Pod] = field(default_factory=set)  # Those whose rollout needs room for one more.


def placeable(facts: Facts) -> Placed:
    """Without the pods that a reader has already found no place for."""
    return [(pod, fits) for pod, fits in placements(facts) if not pod.never_placed]


def needs_spare(pod: Pod, scale: Scale, facts: Facts) -> bool:
    """With its most pods. A share of many pods may be unavailable, where the same share of few is none."""
    if scale.most == pod.replicas or pod.kind != "Deployment":
        return pod.needs_spare
    rolling = at(index_of(facts).manifest_of(pod), "spec", "strategy", "rollingUpdate")
    allowed = at(rolling, "maxUnavailable", default="25%")
    return allowed in (0, "0", "0%") or (pod.needs_spare and allowed == "25%" and (scale.most or 0) < 4)


def among_ours(found: Found, pod: Pod, facts: Facts) -> Found:
    if isinstance(found, Unchecked) or not has_other_pools(pod, facts):
        return found
    where = "it may run on virtual nodes" if pod.overflows else "the cluster may have other pools"
    return Unchecked(found.subject, f"{where}. Among ours, {found.message}", found.key)


def _judge(facts: Facts) -> WorkloadLimits:
    alone, scale = WorkloadLimits(), scales(facts)
    judged = [
        (pod, fits)
        for pod, fits in placeable(facts)
        if pod.kind != "DaemonSet" and not is_spare(pod) and any(fit.nodes for fit in fits)
    ]
    gangs: dict[object, Placed] = defaultdict(list)
    for pod, fits in judged:
        if fewest(pod):
            # Roles that do not start together each have groups of their own.
            is_apart = not pod.together and pod.kind != "LeaderWorkerSet"
            gangs[pod if is_apart else pod.workload].append((pod, fits))
    broken = {gang[0][0]: found for gang in gangs.values() if (found := never_whole(gang))}
    alone.never_whole = [among_ours(found, pod, facts) for pod, found in broken.items()]
    stopped = {pod.workload for pod in broken}
    for pod, fits in (entry for entry in judged if entry[0].workload not in stopped):
        wanted = pod.replicas if pod.finishes else scale[pod].most
        if wanted is None:
            found = Unchecked(pod, "the number of pods is unknown until the update.", scale[pod].key)
            (alone.never_whole if pod.together else alone.too_many).append(found)
            continue
        if doubt := unsure_to_share(pod, fits, fewest(pod)):
            alone.never_whole.append(doubt)
            continue
        if doubt := unsure_to_share(pod, fits, wanted):
            alone.too_many.append(doubt)
        spare = needs_spare(pod, scale[pod], facts)
        if excess := too_many(pod, fits, scale[pod], wanted, spare=spare):
            alone.too_many.append(among_ours(excess, pod, facts) if pod.overflows else excess)
            wanted = max(fewest(pod), 1) if pod.finishes else min(wanted, room_for(pod, fits, wanted))
        elif spare and wanted:
            alone.spares.add(pod)
        if wanted:
            alone.counts[pod] = wanted
    return alone


def workload_limits(facts: Facts) -> WorkloadLimits:
    return facts.once(_judge)
