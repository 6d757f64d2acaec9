"""A workload that gets another GPU, or moves to another pool."""

from collections.abc import Iterable, Iterator

from gpupools.core.base.messages import listing
from gpupools.core.catalog.machines import CURRENCY, Machine
from gpupools.core.facts.pool import Pool
from gpupools.core.kube.well_known import GPU
from gpupools.core.rules.changes import GPU_CHANGE
from gpupools.core.scheduling.fit import pods_per_node
from gpupools.features.cost.estimate import money, monthly, total
from gpupools.review.before_after import Edit, State
from gpupools.review.risks.risk import Harm, note, risk_affecting
from gpupools.review.risks.servers import downtime

Gpus = set[tuple[str, float | None]]  # Model, and GiB.


def _gpus(machines: Iterable[Machine]) -> Gpus:
    return {(str(machine.gpu_model), machine.gpu_memory_gib) for machine in machines if machine.gpu_model}


def _swap(old: Gpus, new: Gpus) -> str:
    """Such as "A10 → T4, 24 → 16 GiB"."""
    models = [" or ".join(sorted({model for model, _ in gpus})) for gpus in (old, new)]
    sizes = [" or ".join(f"{gib:g}" for gib in sorted({g for _, g in gpus if g})) for gpus in (old, new)]
    memory = f", {' → '.join(dict.fromkeys(sizes))} GiB" if all(sizes) else ""
    return " → ".join(dict.fromkeys(models)) + memory


def _choices(state: State) -> dict[Pool, Gpus]:
    fits = [fit for pod in state.pods for fit in state.side.fits.get(pod, ()) if fit.nodes]
    return {fit.pool: _gpus(node.machine for node in fit.nodes) for fit in fits}


def _hourly(state: State) -> float | None:
    """Its pods' share of the cheapest nodes that take them, at its fewest replicas."""
    side, costs = state.side, []
    for pod in state.pods:
        shares = [
            price.hourly / max(pods_per_node(pod.needs, node), 1)
            for fit in side.fits.get(pod, ())
            for node in fit.nodes
            if (price := side.facts.catalog.price(node.machine, fit.pool.region))
        ]
        costs.append(min(shares) * max(side.scaled(pod).least or 0, 1) if shares else None)
    return total(costs)


def _consequences(edit: Edit) -> str:
    old, new = _hourly(edit.old), _hourly(edit.new)
    counts = [dict(state.pods[0].needs.requests).get(GPU) for state in (edit.old, edit.new)]
    per_pod = f"GPUs per pod: {counts[0]} → {counts[1]}. " if all(counts) and counts[0] != counts[1] else ""
    cost = f"At list prices its pods cost {money(old)} → {money(new)} {CURRENCY} per hour"
    if None in (old, new):
        cost += " (a missing price can be given as hourlyPrice under gpupools:instanceTypes)"
    elif not edit.old.pods[0].finishes:
        cost += f", {money(monthly(old))} → {money(monthly(new))} per month"
    return f"{per_pod}{cost}. {downtime(edit)}"


def _workload_harms(edit: Edit) -> Iterator[Harm]:
    old, new, name = _choices(edit.old), _choices(edit.new), edit.subject[1]
    if not old or not new:
        return
    had, gets = set().union(*old.values()), set().union(*new.values())
    kept = {edit.sides.pools_now.get(pool): _gpus(pool.machines) for pool in old}
    kept_names = {pool.name for pool in old} | {pool.name for pool in kept if pool}
    # What a pool that it was on gains is that pool's finding.
    gained = {gpu for pool, gpus in new.items() for gpu in gpus - had if gpu in kept.get(pool, gpus)}
    if not kept_names & {pool.name for pool in new}:
        move = f"from the pool {listing(pool.name for pool in old)} to {listing(pool.name for pool in new)}"
        if had and gained:
            yield Harm(GPU_CHANGE, f"moves {move}: {_swap(had, gets)}. {_consequences(edit)}", (name,))
        else:
            gpus = f", on {_swap(had, gets)}" if had and gets else ""
            yield note(f"Moves {move}{gpus}. {_consequences(edit)}")
    elif had and gained:
        after = "Pin gpuModels or its pool to avoid that." if had <= gets else _consequences(edit)
        yield Harm(GPU_CHANGE, f"changes the GPUs that it may get: {_swap(had, gets)}. {after}", (name,))


def _pool_harms(edit: Edit, old: Pool, new: Pool) -> Iterator[Harm]:
    had, gets, sides = _gpus(old.machines), _gpus(new.machines), edit.sides
    if not had or gets <= had:
        return
    offered = {
        pod.name for pod, fit in sides.after.on_pool[new] if _gpus(node.machine for node in fit.nodes) - had
    }
    # A workload that pins its model is spared, unless that model goes.
    pods = [pod for pod, _ in sides.before.on_pool[old] if pod.name in offered or not had & gets]
    if pods:
        advice = "Check that their models and images suit it."
        yield risk_affecting(
            GPU_CHANGE, f"changes the GPU of its new nodes, {_swap(had, gets)}", pods, advice
        )
    else:
        yield note(f"Its new nodes get another GPU: {_swap(had, gets)}.")


def harms(edit: Edit) -> Iterator[Harm]:
    if edit.old.pool and edit.new.pool:
        yield from _pool_harms(edit, edit.old.pool, edit.new.pool)
    elif edit.old.pods and edit.new.pods and (edit.destroys or not edit.step.has_finished):
        yield from _workload_harms(edit) if edit.operation != "same" or edit.sides.offers_differ else ()
