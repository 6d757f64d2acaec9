"""Multi-node Jobs that each hold a part of what the other needs."""

from gpupools.core.base.properties import at
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.object_index import index_of, mapping_at
from gpupools.core.scheduling.packing.demand import Counts
from gpupools.core.scheduling.packing.layout import Layout
from gpupools.core.scheduling.packing.search import Search

# Kueue's, and those of the gang schedulers.
_MARKS = {
    "kueue.x-k8s.io/queue-name",
    "pod-group.scheduling.sigs.k8s.io/name",
    "scheduling.x-k8s.io/pod-group",
    "scheduling.k8s.io/group-name",
    "gang.scheduling.koordinator.sh/name",
}


def waits_whole(pod: Pod, facts: Facts) -> bool:
    """Whether something starts all of its pods or none."""
    manifest = index_of(facts).manifest_of(pod)
    marks = {
        key
        for holder in (manifest, at(manifest, "spec", "jobTemplate"), pod.template)
        for part in ("labels", "annotations")
        for key in mapping_at(holder, "metadata", part)
    }
    schedulers = [at(holder, "spec", "schedulerName") for holder in (manifest, pod.template)]
    is_volcano_job = pod.kind == "VolcanoJob"
    return bool(facts.queue_of(pod) or is_volcano_job or "volcano" in schedulers or marks & _MARKS)


def stuck_gangs(gangs: list[Counts], layout: Layout, search: Search) -> list[Counts]:
    """Lets each take all but one of its pods. Any that can then start whole ends, and frees its nodes."""
    if len(gangs) < 2:
        return []
    waiting = []
    for gang in gangs:
        last = max(gang, key=search.size)
        seats, missing = search.add(layout, {**gang, last: gang[last] - 1})
        waiting.append((gang, seats, {**missing, last: missing.get(last, 0) + 1}))
    while True:
        stuck = []
        for gang, seats, rest in waiting:
            more, missing = search.add(layout, rest)
            layout.vacate(more if missing else [*more, *seats])
            if missing:
                stuck.append((gang, seats, rest))
        if len(stuck) == len(waiting):
            break
        waiting = stuck
    layout.vacate([seat for _, seats, _ in stuck for seat in seats])
    holders = [gang for gang, seats, _ in stuck if seats]
    return holders if len(holders) > 1 else []
