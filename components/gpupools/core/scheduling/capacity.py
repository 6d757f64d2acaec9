"""The most pods of one workload that the pools could hold, were it alone. No layout can hold more."""

from collections import Counter

from gpupools.core.base.messages import count, listing
from gpupools.core.facts.pod import Pod
from gpupools.core.facts.pool import Pool
from gpupools.core.kube.well_known import ACCELERATORS
from gpupools.core.rules.rule import Found, Unchecked
from gpupools.core.scheduling.matching import Placed, PoolFit
from gpupools.core.scheduling.replicas import Scale


def _per_node(pod: Pod, fit: PoolFit) -> int:
    return min(len(fit.nodes), 1) if pod.one_per_node else fit.per_node


def room_for(pod: Pod, fits: list[PoolFit], enough: int) -> int:
    """Within one value of the label that its pods must share. Counting stops at `enough`."""
    rooms: Counter[str | None] = Counter()
    key, room = pod.shared_label or "", 0
    for fit in fits:
        for value in {node.labels.get(key) for node in fit.nodes if not key or key in node.labels}:
            rooms[value] += (fit.pool.max_nodes or 0) * _per_node(pod, fit)
        # A node whose value is unknown might share any other's.
        room = rooms[None] + max((n for value, n in rooms.items() if value is not None), default=0)
        if room >= enough:
            break
    return room


def unsure_to_share(pod: Pod, fits: list[PoolFit], wanted: int) -> Unchecked | None:
    """Report pods that fit only if pools that do not state their shared label happen to agree on it."""
    key = pod.shared_label
    if key is None or room_for(pod, fits, wanted) < wanted:
        return None
    unknown = [fit for fit in fits if any(node.labels.get(key, "") is None for node in fit.nodes)]
    stated = [fit for fit in fits if fit not in unknown]
    if any(room_for(pod, group, wanted) >= wanted for group in (stated, *([fit] for fit in unknown))):
        return None
    fix = "Give each reservation its hpnZone" if unknown[0].pool.reserved else "Let one pool hold them all"
    message = (
        f"its {wanted} pods must share one {key}, and that of {listing(fit.pool.name for fit in unknown)} "
        f"is unknown. They fit only if several pools have the same. {fix}."
    )
    return Unchecked(pod, message, "nodes" if pod.together else "")


def maximum_of(pool: Pool) -> str:
    """The field that sets a pool's size, as its author wrote it."""
    if pool.ours:
        return "maxNodes"
    if pool.cloud == "huaweicloud":
        return "maxNodeCount" if pool.scales else "initialNodeCount"
    return "scalingConfig.maxSize" if pool.scales else "desiredSize"


def at_most(pools: list[Pool]) -> str:
    return "at maxNodes" if all(pool.ours for pool in pools) else "at the pools' largest"


def grow(pool: Pool, more_nodes: int) -> str:
    return f"Raise {maximum_of(pool)} of {pool.name} to {(pool.max_nodes or 0) + more_nodes}"


def _unsure(fits: list[PoolFit]) -> list[str]:
    return [fit.pool.name for fit in fits if fit.doubts or fit.pool.max_nodes is None]


def _shortfall(pod: Pod, fits: list[PoolFit], room: int, wanted: int) -> tuple[str, str]:
    """The cause, and the fix."""
    best = max(fits, key=lambda fit: (fit.per_node, fit.pool.max_nodes or 0))
    within = f" that share one {pod.shared_label}" if pod.shared_label else ""
    pools = [fit.pool for fit in fits]
    cause = (
        f"{at_most(pools)} there is room for {count(room, 'pod')}{within} on {listing(p.name for p in pools)}"
    )
    return cause, grow(best.pool, -(-(wanted - room) // (_per_node(pod, best) or 1)))


def too_many(pod: Pod, fits: list[PoolFit], scale: Scale, wanted: int, *, spare: bool) -> Found | None:
    """For pods that can each work without the others."""
    room = room_for(pod, fits, wanted + spare)
    if wanted + spare <= room:
        return None
    if unsure := _unsure(fits):
        return Unchecked(pod, f"the size of {listing(unsure)} is unknown.", scale.key)
    cause, fix = _shortfall(pod, fits, room, wanted + spare)
    if wanted <= room:
        message = f"a rollout needs a spare pod and would stall: {cause}. {fix}, or roll out without surge."
    else:
        pods = f"{'up to ' if wanted != scale.least else ''}{wanted} {f'{pod.role} ' if pod.role else ''}pods"
        message = f"wants {pods}, but {cause}. {fix}, or lower {scale.field}."
    return Found(pod, message, scale.key)


def fewest(pod: Pod) -> int:
    """The pods of this template without which its workload does nothing."""
    return (pod.replicas or 0) if pod.together else min(pod.least, pod.replicas or 0)


def _exceeds_accelerators(gang: Placed, sizes: dict[Pool, int]) -> bool:
    return any(
        sum(fewest(pod) * dict(pod.needs.requests).get(resource, 0) for pod, _ in gang)
        > sum(
            nodes * max((node.allocatable.get(resource, 0) for node in pool.nodes), default=0)
            for pool, nodes in sizes.items()
        )
        for resource in ACCELERATORS
    )


def _never_whole_together(gang: Placed) -> str | None:
    """Templates that each fit may still not fit side by side."""
    places: dict[Pool, int] = {}
    for fit in (fit for _, fits in gang for fit in fits):
        places[fit.pool] = max(places.get(fit.pool, 0), fit.per_node)
    sizes = {pool: pool.max_nodes or 0 for pool in places}
    wanted = sum(fewest(pod) for pod, _ in gang)
    if wanted <= sum(sizes[pool] * each for pool, each in places.items()) and not _exceeds_accelerators(
        gang, sizes
    ):
        return None
    parts = listing(f"{fewest(pod)} {pod.role}" for pod, _ in gang)
    largest, fields = (
        max(sizes, key=sizes.__getitem__),
        listing(dict.fromkeys(p.count_field for p, _ in gang)),
    )
    return (
        f"its {wanted} pods ({parts}) must run together, but {at_most(list(sizes))} they do not all fit on "
        f"{listing(pool.name for pool in sizes)}. "
        f"Raise {maximum_of(largest)} of {largest.name}, or lower {fields}."
    )


def never_whole(gang: Placed) -> Found | None:
    """For the templates of one workload whose pods must run at once."""
    message = None
    for pod, fits in gang:
        if (room := room_for(pod, fits, wanted := fewest(pod))) < wanted and not message:
            cause, fix = _shortfall(pod, fits, room, wanted)
            fewer = (
                "use fewer nodes" if pod.ours else f"lower {pod.count_field}" if pod.together else "use fewer"
            )
            pods = f"{wanted} {f'{pod.role} ' if pod.role else ''}pods"
            message = (
                f"{'its ' if pod.together else ''}{pods} must run together, but {cause}. {fix}, or {fewer}."
            )
    if not (message := message or (_never_whole_together(gang) if len(gang) > 1 else None)):
        return None
    if unsure := _unsure([fit for _, fits in gang for fit in fits]):
        return Unchecked(gang[0][0], f"the size of {listing(dict.fromkeys(unsure))} is unknown.", "nodes")
    return Found(gang[0][0], message, "nodes")
