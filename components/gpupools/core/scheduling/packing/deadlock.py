"""Finds multi-node Jobs that can deadlock, each holding some nodes while it waits for the others' nodes."""

from gpupools.core.base.properties import at
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.selectors import string_map
from gpupools.core.scheduling.object_index import index_of
from gpupools.core.scheduling.packing.demand import Counts
from gpupools.core.scheduling.packing.layout import Layout
from gpupools.core.scheduling.packing.search import Search

# The labels and annotations by which Kueue and the gang schedulers know a workload as theirs.
_GANG_KEYS = {
    "kueue.x-k8s.io/queue-name",
    "pod-group.scheduling.sigs.k8s.io/name",
    "scheduling.x-k8s.io/pod-group",
    "scheduling.k8s.io/group-name",
    "gang.scheduling.koordinator.sh/name",
}


def starts_whole(pod: Pod, facts: Facts) -> bool:
    """Return whether a queue or a gang scheduler starts all of a workload's pods or none."""
    manifest = index_of(facts).manifest_of(pod)
    keys = {
        key
        for holder in (manifest, at(manifest, "spec", "jobTemplate"), pod.template)
        for part in ("labels", "annotations")
        for key in string_map(at(holder, "metadata", part))
    }
    schedulers = [at(holder, "spec", "schedulerName") for holder in (manifest, pod.template)]
    is_volcano_job = pod.kind == "VolcanoJob"
    return bool(facts.queue_of(pod) or is_volcano_job or "volcano" in schedulers or keys & _GANG_KEYS)


def stuck_gangs(gangs: list[Counts], layout: Layout, search: Search) -> list[Counts]:
    """Return the gangs (Jobs whose pods must all run at once) that can block each other for ever.

    Each gang first places all but one of its pods, or as many as fit. A gang that can then place the rest
    runs to its end and frees its nodes, and the other gangs try again. The gangs that remain and hold nodes
    are stuck, if there are at least two. `layout` is left as it was.
    """
    if len(gangs) < 2:
        return []
    waiting = []
    for gang in gangs:
        last = max(gang, key=search.size)
        placed, missing = search.add(layout, {**gang, last: gang[last] - 1})
        waiting.append((gang, placed, {**missing, last: missing.get(last, 0) + 1}))
    while True:
        stuck = []
        for gang, placed, rest in waiting:
            more, missing = search.add(layout, rest)
            layout.remove(more if missing else [*more, *placed])
            if missing:
                stuck.append((gang, placed, rest))
        if len(stuck) == len(waiting):
            break
        waiting = stuck
    layout.remove([each for _, placed, _ in stuck for each in placed])
    holders = [gang for gang, placed, _ in stuck if placed]
    return holders if len(holders) > 1 else []
