"""How each pool's GPUs are shared out: guaranteed to namespaces, kept by servers, or spare."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from gpupools.core.facts.namespace import Namespace
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.well_known import GPU, GPU_MEMORY
from gpupools.core.scheduling.matching import placements
from gpupools.core.scheduling.replicas import scales
from gpupools.core.specs.pool import POOL_LABEL

# Kueue's limit for one queue.
_MOST_FLAVORS = 64


class Kept(NamedTuple):
    """GPUs that a server holds outside any queue, on some of these pools."""

    pod: Pod
    gpus: int
    pools: frozenset[str]


def gpus_of(pod: Pod, facts: Facts) -> int:
    """Of all its pods together, at their most."""
    return dict(pod.needs.requests).get(GPU, 0) * (scales(facts)[pod].most or 0)


def why_unmetered(pool: Pool) -> str | None:
    if pool.reserved:
        return "is a reservation on ACS, where there are no queues"
    if pool.cpu_only:
        return "has no GPUs"
    if pool.lacks_own_label:
        return f"lacks the label {POOL_LABEL}, by which a queue finds a pool's nodes"
    if any(GPU_MEMORY in node.allocatable for node in pool.nodes):
        return "shares its GPUs, and queues count only whole ones"
    return None


@dataclass(frozen=True)
class Shares:
    """Of one cluster that has queues."""

    pools: dict[str, Pool]  # Those whose GPUs the queues count.
    namespaces: dict[str, Namespace]  # Those that have a queue.
    kept: list[Kept]

    def without(self, pools: list[Pool]) -> "Shares":
        left = {name: pool for name, pool in self.pools.items() if pool not in pools}
        return Shares(left, self.namespaces, [kept for kept in self.kept if kept.pools <= left.keys()])

    def guaranteed(self, pool: str) -> int:
        return sum(namespace.gpus.get(pool, 0) for namespace in self.namespaces.values())

    def spare(self) -> dict[str, int]:
        """By pool: what is neither guaranteed nor kept, which any queue may borrow."""
        left = {name: (pool.max_gpus or 0) - self.guaranteed(name) for name, pool in self.pools.items()}
        for _, gpus, pools in sorted(self.kept, key=lambda kept: (len(kept.pools), kept.pod.name)):
            # Which pool a server takes is not known. Those that nobody is guaranteed are counted first.
            for name in sorted(pools, key=lambda name: (self.guaranteed(name), name)):
                taken = min(gpus, max(left[name], 0))
                left[name], gpus = left[name] - taken, gpus - taken
        return {name: max(gpus, 0) for name, gpus in left.items()}

    def offered_to(self, namespace: Namespace) -> list[str]:
        """The pools that its queue tries, in order: its own, then those that are paid for already."""
        names = [name for name in self.pools if namespace.borrow or name in namespace.gpus]
        names.sort(key=lambda name: (not namespace.gpus.get(name), self.pools[name].needs_stock, name))
        return names[:_MOST_FLAVORS]

    def lent_by_all(self) -> list[str]:
        """The pools whose spare GPUs some queue may borrow."""
        offers = Counter(name for one in self.namespaces.values() for name in self.offered_to(one))
        return sorted(name for name, _ in offers.most_common(_MOST_FLAVORS))


def _shares_in(facts: Facts, cluster: str | None) -> Shares:
    pools = {pool.name: pool for pool in facts.pools_in(cluster) if not why_unmetered(pool)}
    namespaces = {one.name: one for one in facts.namespaces if one.gpus and one.cluster == cluster}
    kept = []
    for pod, fits in placements(facts):
        names = frozenset(fit.pool.name for fit in fits)
        is_server = not pod.finishes and pod.kind != "DaemonSet" and not pod.overflows
        if pod.cluster == cluster and is_server and gpus_of(pod, facts) and names and names <= pools.keys():
            kept.append(Kept(pod, gpus_of(pod, facts), names))
    # The platform's queues know nothing of this stack's servers.
    return Shares(pools, namespaces, [] if any(one.foreign for one in namespaces.values()) else kept)


def _all_shares(facts: Facts) -> dict[str | None, Shares]:
    clusters = dict.fromkeys(namespace.cluster for namespace in facts.namespaces if namespace.gpus)
    return {cluster: _shares_in(facts, cluster) for cluster in clusters}


def shares(facts: Facts) -> dict[str | None, Shares]:
    """By cluster."""
    return facts.once(_all_shares)
