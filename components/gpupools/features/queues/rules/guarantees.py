"""Guarantees that the pools cannot keep, and Jobs that their queue would never start."""

from collections.abc import Iterator

from gpupools.core.base.messages import listing
from gpupools.core.facts.namespace import Namespace
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.well_known import GPU, ZONE
from gpupools.core.rules.rule import Found, Reports, Unchecked, rule
from gpupools.core.scheduling.matching import PoolFit, placements
from gpupools.features.queues.gpu_shares import Shares, gpus_of, shares, why_unmetered


def _overcommitted(cluster: Shares) -> Iterator[Found]:
    """Each pool alone, then each set of pools that some server may use any of."""
    groups = {*(frozenset([name]) for name in cluster.pools), *(kept.pools for kept in cluster.kept)}
    short: set[str] = set()
    for group in sorted(groups, key=lambda group: (len(group), sorted(group))):
        pools = [cluster.pools[name] for name in sorted(group, key=lambda n: (-cluster.guaranteed(n), n))]
        owners = {name: sum(one.gpus.get(p, 0) for p in group) for name, one in cluster.namespaces.items()}
        if not (promised := sum(owners.values())) or group & short or pools[0].foreign:
            continue
        if any(pool.max_gpus is None for pool in pools):
            if len(pools) == 1:
                yield Unchecked(pools[0], "how many GPUs it can hold is not known.", "maxNodes")
            continue
        servers = [kept for kept in cluster.kept if kept.pools <= group]
        held, most = sum(kept.gpus for kept in servers), sum(pool.max_gpus or 0 for pool in pools)
        if promised + held > most:
            short |= group
            others = f"with {listing(pool.name for pool in pools[1:])}, " if len(pools) > 1 else ""
            promises = listing(f"{name} {gpus}" for name, gpus in owners.items() if gpus)
            keeping = f", and {held} are kept by {listing(kept.pod.name for kept in servers)}" if held else ""
            message = (
                f"{others}holds at most {most} GPUs, but {promised} are guaranteed ({promises}){keeping}. "
                f"Raise maxNodes, or lower the guarantees by {min(promised + held - most, promised)}."
            )
            yield Found(pools[0], message, "maxNodes")


@rule(
    "guarantee-exceeds-capacity",
    severity="error",
    why="Namespaces are guaranteed more GPUs than the pool holds beside its Deployments, or GPUs that no "
    "queue counts",
    fix="Raise `maxNodes`, or lower the guarantees",
)
def guarantee_exceeds_capacity(facts: Facts) -> Reports:
    for key, cluster in shares(facts).items():
        yield from _overcommitted(cluster)
        for pool in facts.pools_in(key):
            for namespace in cluster.namespaces.values():
                if pool.name in namespace.gpus and not namespace.foreign and (why := why_unmetered(pool)):
                    message = f"{pool.name} {why}. Guarantee whole GPUs of a node pool."
                    yield Found(namespace, message, f"gpus.{pool.name}")


def _refusal(
    needed: int, fits: list[PoolFit], queue: Namespace, cluster: Shares, spare: dict[str, int]
) -> str | None:
    names, offered = [fit.pool.name for fit in fits], cluster.offered_to(queue)
    if all(fit.pool.reserved for fit in fits):
        return f"runs on ACS, and the queue of {queue.name} admits only to node pools. Use another namespace."
    if any(fit.pool.max_gpus is None for fit in fits):
        return None
    limits = {
        name: cluster.guaranteed(name) + spare[name] if queue.borrow else queue.gpus[name]
        for name in offered
        if name in names
    }
    if needed <= max(limits.values(), default=0):
        return None
    best = max(limits, key=limits.__getitem__, default=names[0])
    fix = f"Raise the maxNodes of {best}" if queue.borrow else f"Raise its guarantee on {best}, let it borrow"
    return (
        f"needs {needed} GPUs at once in one pool, and the queue of {queue.name} can have at most "
        f"{limits.get(best, 0)}, in {best}, so it would wait for ever. {fix}, or make the Job smaller."
    )


@rule(
    "never-admitted",
    severity="error",
    why="A queued Job needs more GPUs at once than its namespace could own and borrow in any one pool",
    fix="Raise the guarantee or the pool's `maxNodes`, or make the Job smaller",
)
def never_admitted(facts: Facts) -> Reports:
    spare = {key: cluster.spare() for key, cluster in shares(facts).items()}
    for pod, fits in placements(facts) if spare else ():
        queue = facts.queue_of(pod)
        if not (queue and fits and (needed := gpus_of(pod, facts))):
            continue
        if message := _refusal(needed, fits, queue, shares(facts)[pod.cluster], spare[pod.cluster]):
            yield pod, message


@rule(
    "skips-queue",
    why="A workload that no queue sees can take GPUs that the queues count on",
    fix="Give the Job a `namespace` that has `gpus`, or keep the workload to other pools",
)
def skips_queue(facts: Facts) -> Reports:
    for pod, fits in placements(facts) if shares(facts) else ():
        cluster = shares(facts).get(pod.cluster)
        if not (cluster and dict(pod.needs.requests).get(GPU)) or facts.queue_of(pod):
            continue
        queues, can_queue = cluster.namespaces, pod.kind in ("Job", "CronJob")
        # The stack that has the queues leaves its own servers' GPUs out of them.
        if not pod.finishes and not any(queue.foreign for queue in queues.values()):
            continue
        counted = cluster.lent_by_all() if can_queue else list(filter(cluster.guaranteed, cluster.pools))
        if not (pools := listing(fit.pool.name for fit in fits if fit.pool.name in counted)):
            continue
        if can_queue:
            message = (
                f"is in the namespace {pod.namespace}, which has no queue, so it takes GPUs of {pools} that "
                f"the queues count on. Set its namespace to one that has a queue: {listing(queues)}."
            )
            yield Found(pod, message, "namespace")
        else:
            message = (
                f"no queue counts this {pod.kind}, so it can take GPUs of {pools} that are guaranteed to "
                "namespaces. Keep it to a pool without guarantees."
            )
            yield Found(pod, message, "pool")


@rule(
    "job-spans-zones",
    why="No one zone can hold a multi-node Job, so its workers talk across zones",
    fix="Raise one zone's pool to the Job's `nodes`",
)
def job_spans_zones(facts: Facts) -> Reports:
    for pod, fits in placements(facts):
        if not (pod.ours and pod.together and pod.one_per_node) or pod.shared_label == ZONE:
            continue
        zones = {zone for fit in fits for zone in fit.pool.zones if zone and not fit.pool.reserved}
        sizes = [sum(fit.pool.max_nodes or 0 for fit in fits if zone in fit.pool.zones) for zone in zones]
        if sizes and max(sizes) < (pod.replicas or 0) <= sum(fit.pool.max_nodes or 0 for fit in fits):
            message = (
                f"needs {pod.replicas} nodes, and no zone has more than {max(sizes)}, so it runs across "
                "zones, where its workers exchange gradients more slowly. Raise one pool's maxNodes."
            )
            yield Found(pod, message, "nodes")
