"""What to say of pods for which no layout was found."""

from gpupools.core.base.messages import count, listing
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.quantities import show_amount
from gpupools.core.kube.well_known import ACCELERATORS, GPU, GPU_MEMORY, PPU, SCRATCH
from gpupools.core.rules.rule import Found, Unchecked
from gpupools.core.scheduling.capacity import at_most, fewest, grow
from gpupools.core.scheduling.packing.demand import Demand
from gpupools.core.scheduling.packing.per_workload import among_ours
from gpupools.core.scheduling.packing.search import Shortage
from gpupools.core.scheduling.packing.whole_stack import PackingFailure

_UNITS = {
    GPU: "GPUs",
    PPU: "PPUs",
    GPU_MEMORY: "GiB of GPU memory",
    "cpu": "vCPUs",
    "memory": "of memory",
    SCRATCH: "of scratch space",
}


def amount(resource: str, size: float) -> str:
    return f"{show_amount(resource, size)} {_UNITS.get(resource, resource)}"


def _names(demands: list[Demand]) -> str:
    return listing(dict.fromkeys(demand.label for demand in demands))


def _place(misfit: PackingFailure) -> str:
    return listing(sorted(pool.name for pool in misfit.pools))


def _rules(demand: Demand) -> str:
    peers = demand.peers
    return listing(
        dict.fromkeys(
            [
                *(f"affinity on {term.key}" for term in peers.near),
                *(f"anti-affinity on {term.key}" for term in peers.apart),
                *(f"spread over {spread.term.key}" for spread in peers.spread),
            ]
        )
    )


def _supply(shortage: Shortage, misfit: PackingFailure) -> str:
    left = "" if shortage.resource in ACCELERATORS else ", after the nodes' own pods"
    supply = show_amount(shortage.resource, shortage.supply)
    return f"{at_most(misfit.pools)} there are {supply} on {_place(misfit)}{left}"


def _cause(misfit: PackingFailure, demand: Demand) -> str:
    if misfit.shortage:
        wanted = amount(misfit.shortage.resource, misfit.shortage.wanted)
        return f"That takes {wanted}, but {_supply(misfit.shortage, misfit)}."
    where = f"{at_most(misfit.pools)} on {_place(misfit)}"
    if rules := _rules(demand):
        return f"No node {where} has room and meets its required {rules}."
    whole = "card" if demand.requests[0][0] == GPU_MEMORY else "node"
    return f"What is left {where} is in pieces, and a pod needs all of its own on one {whole}."


def _fix(misfit: PackingFailure, demand: Demand, otherwise: str) -> str:
    if misfit.growth:
        return f"{grow(*misfit.growth)}, or {otherwise}."
    if _rules(demand):
        return f"More nodes alone do not help: add a zone, make the rule a preference, or {otherwise}."
    return f"Add nodes, or {otherwise}."


def _found(misfit: PackingFailure, demand: Demand, message: str, key: str, facts: Facts) -> Found:
    pod = demand.pod
    if misfit.gave_up:
        return Unchecked(
            pod, f"the stack is too large to search for a layout. In those tried, {message}", key
        )
    if any(each.unsure for each in (*misfit.wanted, *misfit.rivals)):
        return Unchecked(pod, f"some pools are not wholly known. By what is known, {message}", key)
    # Our own workloads select only the pools that are declared.
    return Found(pod, message, key) if pod.ours else among_ours(Found(pod, message, key), pod, facts)


def _lower(demands: list[Demand]) -> str:
    fields = list(dict.fromkeys(demand.scale.field for demand in demands))
    return f"lower {' or '.join(fields[:2])}"


def of_servers(misfit: PackingFailure, facts: Facts) -> Found:
    short = next(iter(misfit.missing))
    if misfit.shortage and len(misfit.wanted) > 1:
        resource, wanted, _ = misfit.shortage
        rivals = [demand for demand in misfit.wanted if resource in dict(demand.requests)]
        demand = next((d for d in reversed(rivals) if d.kinds == short.kinds), rivals[-1])
        supply = _supply(misfit.shortage, misfit)
        said = f"{_names(rivals)} together want {amount(resource, wanted)}, but {supply}."
    else:
        demand, pods = short, misfit.wanted[short]
        rivals = [rival for rival in misfit.rivals if rival is not short]
        beside = f" beside {_names(rivals)}" if rivals else ""
        also = f" Nor do all of {_names([*misfit.missing][1:])}." if len(misfit.missing) > 1 else ""
        room = pods - misfit.missing[short]
        fit = (
            f"{f'only {room}' if room else 'none'} of its {pods} pods fit"
            if pods > 1
            else "its pod does not fit"
        )
        said = f"{fit}{beside}.{also} {_cause(misfit, short)}"
    fix = _fix(misfit, short, _lower([demand, *rivals]))
    return _found(misfit, demand, f"{said} {fix}", demand.scale.key, facts)


def of_rollout(misfit: PackingFailure, facts: Facts) -> Found:
    [demand] = misfit.wanted
    said = f"a rollout needs a spare pod beside {_names(misfit.rivals)}, and would stall."
    fix = _fix(misfit, demand, "roll out without surge")
    return _found(misfit, demand, f"{said} {_cause(misfit, demand)} {fix}", "surge", facts)


def of_job(misfit: PackingFailure, facts: Facts) -> Found:
    demand, pods = next(iter(misfit.missing)), sum(misfit.wanted.values())
    room = pods - sum(misfit.missing.values())
    beside = f" beside {_names(misfit.rivals)}" if misfit.rivals else ""
    if any(rival.scale.least != rival.scale.most for rival in misfit.rivals):
        beside += " at full scale"
    if not room:
        said = f"cannot start: there is no room for its {'pod' if pods == 1 else 'pods'}{beside}."
    elif fewest(demand.pod):
        said = f"its {pods} pods must run together, but there is room for {room}{beside}, so it never starts."
    else:
        said = f"runs only {count(room, 'pod')} of {pods} at a time{beside}."
    fix = _fix(misfit, demand, _lower([*([demand] if pods > 1 else []), *misfit.rivals] or [demand]))
    return _found(misfit, demand, f"{said} {_cause(misfit, demand)} {fix}", demand.scale.key, facts)
