"""Chooses the pools on which all of a multi-node Job's pods can run, on one GPU model and in one zone."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gpupools.core.catalog.machines import Machine
from gpupools.core.facts.pool import Pool
from gpupools.core.kube.well_known import INSTANCE_TYPE, ZONE
from gpupools.core.specs.pool import POOL_LABEL

_ANY_NUMBER = 10**6


class MultiNodeChoice(NamedTuple):
    """Holds the pools that a multi-node Job may use, and the node labels that keep its pods together."""

    pools: list[Pool]
    labels: tuple[str, ...]  # All pods run where each of these node labels has one value.


def _size(pool: Pool) -> int:
    return _ANY_NUMBER if pool.max_nodes is None else pool.max_nodes


def _in_large_groups(
    pools: list[Pool], groups_of: Callable[[Pool], Iterable[object]], nodes: int
) -> list[Pool]:
    """Return the pools that belong to a group whose maximum sizes add up to at least `nodes` nodes.

    `groups_of` gives a pool's groups, such as its zones. A Job's first pod decides the group for all of its
    pods, so it must not start in a group that is too small for the rest.
    """
    sizes: Counter[object] = Counter()
    for pool in pools:
        sizes.update(dict.fromkeys(groups_of(pool), _size(pool)))
    return [pool for pool in pools if any(sizes[group] >= nodes for group in groups_of(pool))]


def together(nodes: int, pools: list[Pool], allowed: Callable[[Machine], bool]) -> MultiNodeChoice:
    """Choose the pools for a Job of `nodes` nodes, and the node labels on which its pods must agree.

    It tries one GPU model in one zone, then one model in any zones, then any models. So it asks nothing that
    the pools cannot give: a Job that fits only across zones or models still runs. `allowed` says which
    instance types the Job may use.
    """

    def models_of(pool: Pool) -> set[str | None]:
        return {machine.gpu_model for machine in pool.machines if allowed(machine)}

    def zones_and_models_of(pool: Pool) -> list[object]:
        return [(zone, model) for zone in pool.zones or [None] for model in models_of(pool) or {None}]

    labels = []
    if in_one_zone := _in_large_groups(pools, zones_and_models_of, nodes):
        pools, labels = in_one_zone, [ZONE]
    elif of_one_model := _in_large_groups(pools, models_of, nodes):
        pools = of_one_model
    else:
        fits_one_zone = _in_large_groups(pools, lambda pool: pool.zones, nodes)
        return MultiNodeChoice(pools, (ZONE,) if fits_one_zone else ())
    if len({model for pool in pools for model in models_of(pool)}) < 2:
        return MultiNodeChoice(pools, tuple(labels))
    # The model's own label appears only after boot, so labels that an autoscaler foresees stand for it.
    large = [pool for pool in pools if _size(pool) >= nodes]
    if not large:
        model = min(str(model) for model in models_of(pools[0]))
        large = [pool for pool in pools if model in map(str, models_of(pool))]
    elif len(large) > 1:
        labels.append(INSTANCE_TYPE if any(pool.lacks_own_label for pool in large) else POOL_LABEL)
    if INSTANCE_TYPE not in labels and any(len(models_of(pool)) > 1 for pool in large):
        labels.append(INSTANCE_TYPE)
    return MultiNodeChoice(large, tuple(labels))
