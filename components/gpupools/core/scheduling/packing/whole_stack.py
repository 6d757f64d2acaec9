"""Servers all run at once. Beside them, each rollout and each Job must have its turn."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.scheduling.capacity import fewest
from gpupools.core.scheduling.node_types import NodeTypeMask, union
from gpupools.core.scheduling.packing.deadlock import stuck_gangs, waits_whole
from gpupools.core.scheduling.packing.demand import Counts, Demand, demands_of, independent_parts
from gpupools.core.scheduling.packing.free_capacity import free_capacity_of
from gpupools.core.scheduling.packing.per_workload import workload_limits
from gpupools.core.scheduling.packing.search import Outcome, Search, Shortage

_MOST_POOLS_TRIED = 3


class PackingFailure(NamedTuple):
    """Pods for which no layout was found."""

    wanted: Counts
    missing: Counts
    pools: list[Pool]
    rivals: list[Demand]  # The servers that run on those pools.
    shortage: Shortage | None
    growth: tuple[Pool, int] | None  # More nodes with which they were seen to fit.
    gave_up: bool


class Packed(NamedTuple):
    """Workloads that may hinder each other, for all of which a layout was found."""

    search: Search
    servers: Counts
    jobs: list[Counts]


@dataclass
class StackPacking:
    servers: list[PackingFailure] = field(default_factory=list)
    rollouts: list[PackingFailure] = field(default_factory=list)
    jobs: list[PackingFailure] = field(default_factory=list)
    deadlocks: list[list[Counts]] = field(default_factory=list)
    packed: list[Packed] = field(default_factory=list)


class _Part:
    """Workloads that may hinder each other."""

    def __init__(self, search: Search, servers: Counts) -> None:
        self.search, self.servers = search, servers
        self.layout, self.missing, self.gave_up = search.run(servers)
        self.running = dict(Counter(seat.demand for seat in self.layout.seats))
        self.wants, self.rivals = cache(lambda kinds: search.wants(self.running, kinds)), cache(self._rivals)

    def _rivals(self, span: NodeTypeMask) -> list[Demand]:
        present = {seat.demand for seat in self.layout.seats if seat.host.bit & span}
        return [demand for demand in self.servers if demand in present]

    def _growth(self, counts: Counts, pools: list[Pool]) -> tuple[Pool, int] | None:
        layout, resource = self.layout, next(iter(counts)).requests[0][0]
        of_pool, most = self.search.fleet.of_pool, self.search.room.most
        for pool in sorted(pools, key=lambda pool: -most(of_pool[pool], resource))[:_MOST_POOLS_TRIED]:
            layout.extra_nodes[pool] = sum(counts.values())
            seats, missing = self.search.add(layout, counts)
            more = layout.nodes[pool] - (pool.max_nodes or 0)
            layout.vacate(seats)
            layout.extra_nodes.clear()
            if not missing:
                return pool, max(more, 1)
        return None

    def server_misfits(self) -> list[PackingFailure]:
        """One for each set of pools."""
        search, by_span = self.search, defaultdict[NodeTypeMask, Counts](dict)
        for demand, count in self.missing.items():
            by_span[search.span(demand.kinds)][demand] = count
        misfits = []
        for span, missing in by_span.items():
            wanted, pools = search.confined(self.servers, span), search.fleet.pools_of(span)
            shortage = search.shortage(search.wants(wanted, span), span)
            growth, gave_up = self._growth(missing, pools), self.gave_up and not shortage
            misfits.append(
                PackingFailure(wanted, missing, pools, self.rivals(span), shortage, growth, gave_up)
            )
        return misfits

    def misfit_of(self, turn: Counts) -> PackingFailure | None:
        """Of pods that come and go, while the servers run."""
        search = self.search
        seats, missing = search.add(self.layout, turn)
        self.layout.vacate(seats)
        if not missing:
            return None
        span, gave_up = search.span(union(demand.kinds for demand in turn)), False
        if not (shortage := search.shortage(self.wants(span) + search.wants(turn, span), span)):
            is_made = search.make_room(self.layout, turn)
            outcome = Outcome(self.layout, {}) if is_made else search.run_again(self.running, turn)
            layout, gave_up = outcome.layout, outcome.gave_up
            if not outcome.missing:
                layout.vacate([seat for seat in layout.seats if seat.demand in turn])
                layout.seats = [seat for seat in layout.seats if seat.demand not in turn]
                self.layout = layout
                return None
        pools = search.fleet.pools_of(span)
        return PackingFailure(
            turn, missing, pools, self.rivals(span), shortage, self._growth(turn, pools), gave_up
        )


def _jobs(demands: list[Demand], facts: Facts) -> list[Counts]:
    """The templates of one gang take their turn together."""
    counts, jobs = workload_limits(facts).counts, defaultdict[object, Counts](dict)
    gangs = {demand.pod.workload for demand in demands if demand.pod.together}
    for demand in (demand for demand in demands if demand.pod.finishes):
        pod = demand.pod
        is_member = fewest(pod) and pod.workload in gangs
        jobs[pod.workload if is_member else pod][demand] = fewest(pod) or counts[pod]
    return list(jobs.values())


def _spare_pod(demand: Demand) -> Demand:
    return replace(demand, peers=demand.peers.of_new_revision())


def _judge(facts: Facts) -> StackPacking:
    alone, room, together = workload_limits(facts), free_capacity_of(facts), StackPacking()
    demands = [demand for pod, demand in demands_of(facts).items() if pod in alone.counts and demand.kinds]
    for members in independent_parts(demands, room.fleet):
        search = Search(room, members)
        part = _Part(search, {d: alone.counts[d.pod] for d in members if not d.pod.finishes})
        together.servers += part.server_misfits()
        spares = [{_spare_pod(d): 1} for d in members if d.pod in alone.spares and not part.missing]
        together.rollouts += filter(None, map(part.misfit_of, spares))
        jobs, gangs, misfits_before = _jobs(members, facts), [], len(together.jobs)
        for job in jobs:
            pod = next(iter(job)).pod
            if misfit := part.misfit_of(job):
                together.jobs.append(misfit)
            elif fewest(pod) and sum(job.values()) > 1 and not waits_whole(pod, facts):
                gangs.append(job)
        if not part.missing and len(together.jobs) == misfits_before:
            together.packed.append(Packed(search, part.servers, jobs))
        if stuck := stuck_gangs(gangs, part.layout, search):
            everyone = {demand: count for gang in stuck for demand, count in gang.items()}
            if search.run_again(part.running, everyone).missing:
                together.deadlocks.append(stuck)
    return together


def pack_stack(facts: Facts) -> StackPacking:
    return facts.once(_judge)
