"""Workloads that pack, but only if their pods come in a lucky order. The scheduler does not search."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import NamedTuple

from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.packing.demand import Demand, demands_of
from gpupools.core.scheduling.packing.layout import Layout
from gpupools.core.scheduling.packing.local_search import fill
from gpupools.core.scheduling.packing.per_workload import workload_limits
from gpupools.core.scheduling.packing.whole_stack import Packed, pack_stack

_MOST_ORDERS, _EFFORT, _FEW_PODS = 12, 1500, 12


class OrderDependentFit(NamedTuple):
    demand: Demand  # One that was left with no room.
    rivals: list[Demand]
    pools: list[Pool]


class GreedyLayout(Layout):
    looks_ahead = False


def _arrivals(part: Packed) -> Iterator[tuple[Layout, list[Demand]]]:
    """The servers, laid out in several orders, with those that found no room. The first are the worst."""
    search, chance = part.search, Random(0)
    order = search.hardest_first(part.servers)[::-1]
    for attempt in range(min(_MOST_ORDERS, 2 + _EFFORT // (1 + sum(part.servers.values()) + len(part.jobs)))):
        layout = GreedyLayout(search.room, search.demands, chance if attempt > 1 else None)
        # The scheduler prefers an empty node, but one may not have been bought yet.
        layout.seats, missing = fill(layout, order, part.servers, set() if attempt % 3 == 1 else set(order))
        yield layout, list(missing)
        order = chance.sample(order, len(order)) if attempt else order


def _left_out(part: Packed) -> tuple[Layout, list[Demand]] | None:
    for layout, missing in _arrivals(part):
        for job in () if missing else part.jobs:
            seats, short = part.search.add(layout, job)
            layout.vacate(seats)
            if short:
                return layout, list(job)
        if missing:
            return layout, missing
    return None


def _may_pack_with_a_node_to_spare(demands: list[Demand], facts: Facts) -> bool:
    pools = [replace(pool, max_nodes=max((pool.max_nodes or 0) - 1, 0)) for pool in facts.pools]
    smaller = replace(facts, pools=pools, pods=[demand.pod for demand in demands])
    counts, now, together = (
        workload_limits(facts).counts,
        workload_limits(smaller).counts,
        pack_stack(smaller),
    )
    is_whole = all(now.get(pod) == counts[pod] and demands_of(smaller)[pod].kinds for pod in smaller.pods)
    # Among many pods the search may miss an exact layout, so only a proof counts.
    is_few = sum(now.values()) <= _FEW_PODS
    return is_whole and not any(is_few or misfit.shortage for misfit in (*together.servers, *together.jobs))


def order_dependent_fits(facts: Facts) -> Iterator[OrderDependentFit]:
    for part in pack_stack(facts).packed:
        demands, fleet = part.search.demands, part.search.fleet
        is_uniform = len({(d.kinds, d.requests) for d in demands}) == 1 and not any(
            d.peers.terms for d in demands
        )
        if is_uniform or any(demand.unsure for demand in demands):
            continue
        if not (found := _left_out(part)):
            continue
        layout, short = found
        if not _may_pack_with_a_node_to_spare(list(dict.fromkeys([*part.servers, *short])), facts):
            span = part.search.span(short[0].kinds)
            present = {seat.demand for seat in layout.seats if seat.host.bit & span} - {short[0]}
            yield OrderDependentFit(
                short[0], [demand for demand in part.servers if demand in present], fleet.pools_of(span)
            )
