"""Chooses a CCE pool's flavours and priorities, and keeps those of a pool that exists.

Any update of a pool may empty it, so a later catalog or library must not choose again. The choices are
recorded in the pool's note, and stand until the user edits what they follow from.

CCE compares priorities across pools before it looks at waste. So every pool counts down from the same top
priority, and none wins by listing more flavours.
"""

from itertools import count
from typing import NamedTuple

from gpupools.core.base.properties import Properties, at, compact, items_at, to_int
from gpupools.core.catalog.machines import Machine, size_order
from gpupools.core.clouds.nodes import types_of, zones_of
from gpupools.core.clouds.overrides import spellings
from gpupools.core.clouds.platform import ClusterContext
from gpupools.core.clouds.stored_pool import StoredPool
from gpupools.core.specs.pool import GpuChoice, PoolSpec

MOST_GROUPS = 10
_TOP_PRIORITY = MOST_GROUPS  # Enough to give each flavour a priority of its own, above the default of 0.


class Choices(NamedTuple):
    """What gpupools chose for a pool, before its overrides. The fields' names are in users' state."""

    flavours: list[str]  # Huawei's instance types, the most preferred first.
    primary: str | None  # The pool's own flavour, which cannot change in place.
    top: int  # The priority of the first flavour.
    gpu: Properties  # The `gpu` key that picked the flavours. It is empty if the user listed them.

    def priority_of(self, flavour: str | None) -> int | None:
        """Return a flavour's priority, or None if the pool lacks it. Flavours that reach 0 share it."""
        return max(self.top - self.flavours.index(flavour), 0) if flavour in self.flavours else None


def _gpu_key(gpu: GpuChoice | None) -> Properties:
    """Return a `gpu` key in a form that ignores how it was written."""
    if gpu is None:
        return {}
    models = sorted(model.lower() for model in gpu.models)
    return compact({"models": models, "minMemoryGib": gpu.min_memory_gib, "count": gpu.count})


def _matches(gpu: GpuChoice, machines: list[Machine]) -> bool:
    """Return whether a `gpu` key could have picked these flavours."""
    return all(any(machine.is_any([model]) for machine in machines) for model in gpu.models) and all(
        (not gpu.models or machine.is_any(gpu.models))
        and (machine.gpu_memory_gib or 0) >= (gpu.min_memory_gib or 0)
        and gpu.count in (None, machine.gpu_count)
        for machine in machines
    )


def _group_priorities(inputs: Properties) -> dict[str, int]:
    """Return the priority of each flavour in a pool's extension scale groups."""
    groups = [at(group, "spec") for group in items_at(inputs, "extensionScaleGroups")]
    return {
        at(group, "flavor"): to_int(at(group, "autoscaling", "extensionPriority")) or 0
        for group in groups
        if at(group, "flavor")
    }


def flavours_in(inputs: Properties) -> frozenset[str]:
    """Return the flavours in a pool's inputs: its own, and those of its extension scale groups."""
    return frozenset({str(inputs.get("flavorId")), *_group_priorities(inputs)})


def _read_from_inputs(inputs: Properties, spec: PoolSpec, context: ClusterContext) -> Choices:
    """Work out the choices of a pool that has no record of them, from what its provider was sent.

    Such a pool's priorities count down from the number of its flavours, to 1. A field that the spec
    overrides says nothing of what was chosen.
    """
    overridden, primary = spellings(spec.overrides), str(inputs.get("flavorId"))
    own = to_int(inputs.get("priority")) or 1
    if "extensionScaleGroups" in overridden:
        ranks = {primary: own}
    else:
        ranks = _group_priorities(inputs)
        if "flavorId" in overridden:
            primary = next((flavour for flavour, rank in ranks.items() if rank == own), primary)
        ranks.setdefault(primary, next(rank for rank in count(1) if rank not in ranks.values()))
    flavours = sorted(ranks, key=lambda flavour: -ranks[flavour])
    if spec.instance_types:
        # An overridden flavorId may hide the primary flavour, which is then chosen as for a new pool.
        kept = primary if "flavorId" not in overridden else None
        return Choices(flavours, kept, len(spec.instance_types), {})
    machines = [context.catalog.get(flavour, "huaweicloud") for flavour in flavours]
    is_unedited = spec.gpu and _matches(spec.gpu, machines)
    return Choices(flavours, primary, max(ranks.values()), _gpu_key(spec.gpu) if is_unedited else {})


def _stored_choices(stored: StoredPool, spec: PoolSpec, context: ClusterContext) -> Choices:
    if not (noted := stored.choices):
        return _read_from_inputs(stored.inputs, spec, context)
    return Choices(items_at(noted, "flavours"), noted.get("primary"), _top_of(stored), noted.get("gpu", {}))


def _top_of(stored: StoredPool) -> int:
    """Return the priority that a stored pool counts down from, whatever its overrides made of that."""
    noted = to_int(stored.choices.get("top"))
    return noted or len(flavours_in(stored.inputs))


def _flavours(spec: PoolSpec, before: Choices | None, context: ClusterContext) -> list[str]:
    """Return the flavours that the spec lists, else those that its `gpu` key picked before or picks now."""
    most = max(MOST_GROUPS // max(len(zones_of(spec, context)), 1), 1)
    if before and before.gpu and before.gpu == _gpu_key(spec.gpu) and not spec.instance_types:
        kept = before.flavours[:most]
        families = {context.catalog.get(flavour, "huaweicloud").family for flavour in kept}
        if spec.primary_type in (None, *kept) and families.isdisjoint(context.policy.excluded_families):
            return kept
    return types_of(spec, context, "huaweicloud", auto_mode=False, most=most)


def _primary(flavours: list[str], before: Choices | None, context: ClusterContext) -> str | None:
    """Return the smallest flavour. A stored pool's primary gives way only to a flavour that is new to it.

    The primary cannot change in place, so the order in which flavours are written plays no part.
    """
    if before and before.primary in flavours:
        flavours = [name for name in flavours if name == before.primary or name not in before.flavours]
    return min(flavours, key=lambda name: size_order(context.catalog.get(name, "huaweicloud")), default=None)


def choose(name: str, spec: PoolSpec, context: ClusterContext) -> Choices:
    """Return the choices for the pool `name`, which are its stored ones as far as its spec allows."""
    pools = context.stored_pools()
    before = _stored_choices(pools[name], spec, context) if name in pools else None
    flavours = _flavours(spec, before, context)
    # A new pool starts from the lowest top of the pools that exist, so as not to outrank one of them.
    top = before.top if before else min(map(_top_of, pools.values()), default=_TOP_PRIORITY)
    # Listed flavours need room for their order. Picked ones are in order of size, by which CCE breaks ties.
    top = max(top, len(spec.instance_types) - 1)
    primary = spec.primary_type or _primary(flavours, before, context)
    return Choices(flavours, primary, top, _gpu_key(spec.gpu))
