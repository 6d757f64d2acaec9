"""Packs a stack's workloads together: all servers at once, and beside them each rollout and Job in turn."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from gpupools.core.facts.pool import Pool
from gpupools.core.facts.stack import Facts
from gpupools.core.kube.well_known import HOSTNAME
from gpupools.core.scheduling.capacity import fewest
from gpupools.core.scheduling.fit import total_at_maximum
from gpupools.core.scheduling.node_types import NodeTypeMask, members, union
from gpupools.core.scheduling.packing.deadlock import starts_whole, stuck_gangs
from gpupools.core.scheduling.packing.demand import Counts, Demand, demands_of, independent_groups
from gpupools.core.scheduling.packing.effort import STEPS_FOR_RULES, Effort, OutOfStepsError
from gpupools.core.scheduling.packing.free_capacity import FreeCapacity, free_capacity_of
from gpupools.core.scheduling.packing.per_workload import workload_limits
from gpupools.core.scheduling.packing.search import Search, SearchResult, Shortage

_MOST_POOLS_GROWN = 3  # For advice on which pool to raise. An arbitrary limit, to keep failures cheap.


class PackingFailure(NamedTuple):
    """A set of pods for which no layout was found, with what a message needs to give the cause and a fix."""

    wanted: Counts
    missing: Counts
    pools: list[Pool]
    competitors: list[Demand]  # The servers that run on those pools.
    shortage: Shortage | None
    growth: tuple[Pool, int] | None  # A pool, and how many more nodes in it would make the pods fit.
    gave_up: bool


class Overdemand(NamedTuple):
    """Servers whose total requests exceed their pools, found after the search ran out of steps."""

    wanted: Counts
    pools: list[Pool]
    shortage: Shortage


class PackedGroup(NamedTuple):
    """A group of workloads that share pools or constraints, and that were all found to fit."""

    demands: list[Demand]
    servers: Counts
    jobs: list[Counts]


@dataclass
class Unjudged:
    """The pod templates that were not judged because the packer ran out of steps.

    Each field is one check, and holds a list of templates for each group that the check did not finish.
    """

    capacity: list[list[Demand]] = field(default_factory=list)  # Servers, rollouts, and Jobs with no servers.
    jobs: list[list[Demand]] = field(default_factory=list)  # Jobs beside servers.
    deadlocks: list[list[Demand]] = field(default_factory=list)


@dataclass
class StackPacking:
    """The result of packing a stack: what fit, what did not, what may deadlock, and what was not judged."""

    servers: list[PackingFailure] = field(default_factory=list)
    rollouts: list[PackingFailure] = field(default_factory=list)
    jobs: list[PackingFailure] = field(default_factory=list)
    deadlocks: list[list[Counts]] = field(default_factory=list)
    overdemands: list[Overdemand] = field(default_factory=list)
    packed: list[PackedGroup] = field(default_factory=list)
    unjudged: Unjudged = field(default_factory=Unjudged)
    steps_left: int = 0  # For trying orders of arrival.


class _RunningServers:
    """A layout of one group's servers, used to test whether Jobs and rollouts' surge pods fit beside them."""

    def __init__(self, search: Search, servers: Counts) -> None:
        self.search, self.node_types, self.servers = search, search.node_types, servers
        self.layout, self.missing, self.gave_up = search.run(servers)
        self.running = dict(Counter(each.demand for each in self.layout.assignments))
        self._wants = cache(lambda types: search.wants(self.running, types))
        self._competitors = cache(self._servers_on)

    def _servers_on(self, types: NodeTypeMask) -> list[Demand]:
        self.search.effort.spend(len(self.layout.assignments))
        present = {each.demand for each in self.layout.assignments if each.node.type_bit & types}
        return [demand for demand in self.servers if demand in present]

    def _growth(self, counts: Counts, pools: list[Pool]) -> tuple[Pool, int] | None:
        """Return (pool, number of nodes beyond its maximum) with which the pods in `counts` would fit.

        Only the few pools with the largest nodes are tried. The result is None if growing none of them helps.
        """
        layout, resource = self.layout, next(iter(counts)).requests[0][0]
        of_pool, most = self.node_types.of_pool, self.search.capacity.most
        for pool in sorted(pools, key=lambda pool: -most(of_pool[pool], resource))[:_MOST_POOLS_GROWN]:
            layout.extra_nodes[pool] = sum(counts.values())
            placed, missing = self.search.add(layout, counts)
            more = layout.node_counts[pool] - (pool.max_nodes or 0)
            layout.remove(placed)
            layout.extra_nodes.clear()
            if not missing:
                return pool, max(more, 1)
        return None

    def failures(self) -> list[PackingFailure]:
        """Return a failure for each set of pools on which the servers themselves do not all fit."""
        search, by_pools = self.search, defaultdict[NodeTypeMask, Counts](dict)
        for demand, count in self.missing.items():
            by_pools[self.node_types.whole_pools(demand.types)][demand] = count
        failures = []
        for types, missing in by_pools.items():
            wanted, pools = search.confined(self.servers, types), self.node_types.pools_of(types)
            shortage = search.shortage(search.wants(wanted, types), types)
            growth, gave_up = self._growth(missing, pools), self.gave_up and not shortage
            failures.append(
                PackingFailure(wanted, missing, pools, self._competitors(types), shortage, growth, gave_up)
            )
        return failures

    def failure_of(self, visitors: Counts) -> PackingFailure | None:
        """Return a failure if `visitors` do not fit beside the servers, or None if they do.

        Visitors are short-lived pods: a Job's, or a rollout's surge pod. They are removed again afterwards,
        but the servers may have been moved to make room.
        """
        search = self.search
        placed, missing = search.add(self.layout, visitors)
        self.layout.remove(placed)
        if not missing:
            return None
        types, gave_up = self.node_types.whole_pools(union(demand.types for demand in visitors)), False
        shortage = search.shortage(self._wants(types) + search.wants(visitors, types), types)
        if not shortage:
            all_fit = search.make_room(self.layout, visitors)
            result = SearchResult(self.layout, {}) if all_fit else search.run_again(self.running, visitors)
            if not result.missing:
                self.layout = layout = result.layout
                layout.remove([each for each in layout.assignments if each.demand in visitors])
                layout.assignments = [each for each in layout.assignments if each.demand not in visitors]
                return None
            gave_up = result.gave_up
        pools = self.node_types.pools_of(types)
        competitors, growth = self._competitors(types), self._growth(visitors, pools)
        return PackingFailure(visitors, missing, pools, competitors, shortage, growth, gave_up)


def _jobs(demands: list[Demand], facts: Facts) -> list[Counts]:
    """Return the pod counts of each Job among `demands`. Templates that must start together form one Job."""
    counts, jobs = workload_limits(facts).counts, defaultdict[object, Counts](dict)
    gangs = {demand.pod.workload for demand in demands if demand.pod.together}
    for demand in (demand for demand in demands if demand.pod.finishes):
        pod = demand.pod
        is_member = fewest(pod) and pod.workload in gangs
        jobs[pod.workload if is_member else pod][demand] = fewest(pod) or counts[pod]
    return list(jobs.values())


def _can_start_in_part(job: Counts, facts: Facts) -> bool:
    """Return whether a Job needs several pods at once, and nothing keeps it from starting with fewer."""
    pod = next(iter(job)).pod
    return bool(fewest(pod)) and sum(job.values()) > 1 and not starts_whole(pod, facts)


def _spare_pod(demand: Demand) -> Counts:
    return {replace(demand, topology=demand.topology.of_new_revision()): 1}


def _fits_by_arithmetic(demand: Demand, pods: int, capacity: FreeCapacity) -> bool:
    """Return whether multiplication alone shows that `pods` pods of a template fit on otherwise empty pools.

    That works only if the template has no topology constraint, or none but one pod on each node. With any
    other constraint the result is False, and a layout must be searched for.
    """
    topology, node_types = demand.topology, capacity.node_types
    one_per_node = [
        term for term in topology.anti_affinity if term.key == HOSTNAME and demand.pod in term.pods
    ]
    if topology.terms != one_per_node:
        return False

    def per_node(pool: Pool) -> int:
        types = members(demand.types & node_types.of_pool[pool])
        return 1 if one_per_node else max(capacity.pods_per_node(index, demand.requests) for index in types)

    return pods <= total_at_maximum({pool: per_node(pool) for pool in node_types.pools_of(demand.types)})


class _GroupPacker:
    """Packs one independent group of workloads, and adds the results to a `StackPacking`.

    It checks in turn that the servers fit, that rollouts and Jobs fit beside them, and that no Jobs deadlock.
    """

    def __init__(self, search: Search, facts: Facts, packing: StackPacking) -> None:
        limits, demands = workload_limits(facts), search.demands
        self.search, self.packing = search, packing
        self.servers = {demand: limits.counts[demand.pod] for demand in demands if not demand.pod.finishes}
        self.jobs = _jobs(demands, facts)
        # The questions that are still open. Each is taken off its list once it is answered.
        self._open_servers = list(self.servers)
        self._open_rollouts = [demand for demand in demands if demand.pod in limits.spares]
        self._open_jobs = list(self.jobs)
        self._open_gangs = [job for job in self.jobs if _can_start_in_part(job, facts)]

    def pack(self) -> None:
        """Run the group's checks until the steps run out, and record any unfinished ones as unjudged."""
        try:
            running = _RunningServers(self.search, self.servers)
            self.packing.servers += running.failures()
            self._open_servers = []
            self._try_rollouts(running)
            self._try_jobs(running)
            self._find_deadlock(running)
        except OutOfStepsError:
            self._record_open_questions()

    def _try_rollouts(self, running: _RunningServers) -> None:
        if running.missing:
            self._open_rollouts = []
        while self._open_rollouts:
            if failure := running.failure_of(_spare_pod(self._open_rollouts[0])):
                self.packing.rollouts.append(failure)
            del self._open_rollouts[0]

    def _try_jobs(self, running: _RunningServers) -> None:
        all_fit = not running.missing
        while self._open_jobs:
            job = self._open_jobs[0]
            if failure := running.failure_of(job):
                self.packing.jobs.append(failure)
                self._open_gangs = [gang for gang in self._open_gangs if gang is not job]
                all_fit = False
            del self._open_jobs[0]
        if all_fit:
            self.packing.packed.append(PackedGroup(self.search.demands, self.servers, self.jobs))

    def _find_deadlock(self, running: _RunningServers) -> None:
        if stuck := stuck_gangs(self._open_gangs, running.layout, self.search):
            all_at_once = {demand: count for gang in stuck for demand, count in gang.items()}
            if self.search.run_again(running.running, all_at_once).missing:
                self.packing.deadlocks.append(stuck)

    def _overdemands(self) -> list[Overdemand]:
        """Return the sets of servers whose total requests exceed their pools. No server is in two sets."""
        search, node_types = self.search, self.search.node_types
        found, reported = [], set[Demand]()
        pool_sets = {node_types.whole_pools(demand.types) for demand in self._open_servers}
        for types in sorted(pool_sets, key=lambda types: (types.bit_count(), types)):
            wanted = search.confined(self.servers, types)
            if reported.isdisjoint(wanted) and (
                shortage := search.shortage(search.wants(wanted, types), types)
            ):
                found.append(Overdemand(wanted, node_types.pools_of(types), shortage))
                reported.update(wanted)
        return found

    def _record_open_questions(self) -> None:
        unjudged, overdemands = self.packing.unjudged, self._overdemands()
        self.packing.overdemands += overdemands
        proven = {demand for each in overdemands for demand in each.wanted}
        servers = [demand for demand in self._open_servers or self._open_rollouts if demand not in proven]
        jobs = [demand for job in self._open_jobs for demand in job]
        if servers:
            unjudged.capacity.append(servers)
        if jobs:
            (unjudged.jobs if self.servers else unjudged.capacity).append(jobs)
        if len(self._open_gangs) > 1:
            unjudged.deadlocks.append([demand for gang in self._open_gangs for demand in gang])


def pack(facts: Facts, effort: Effort) -> StackPacking:
    """Pack each independent group of a stack's workloads, within the steps that `effort` has left."""
    limits, capacity, packing = workload_limits(facts), free_capacity_of(facts), StackPacking()
    demands = [demand for pod, demand in demands_of(facts).items() if pod in limits.counts and demand.types]
    for group in independent_groups(demands, capacity.node_types):
        if len(group) == 1:
            pod = group[0].pod
            if _fits_by_arithmetic(group[0], limits.counts[pod] + (pod in limits.spares), capacity):
                continue
        _GroupPacker(Search(capacity, group, effort), facts, packing).pack()
    packing.steps_left = effort.steps_left
    return packing


def _pack_with_full_effort(facts: Facts) -> StackPacking:
    return pack(facts, Effort(STEPS_FOR_RULES))


def pack_stack(facts: Facts) -> StackPacking:
    """Pack all of a stack's workloads onto its pools, and return the result, which all rules share."""
    return facts.once(_pack_with_full_effort)
