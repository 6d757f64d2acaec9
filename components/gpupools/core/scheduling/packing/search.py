"""Searches for a layout that holds every pod. The search is seeded, so one stack always gets one verdict."""

from collections import Counter
from functools import cache
from random import Random
from typing import NamedTuple

from gpupools.core.scheduling.fit import total_at_maximum
from gpupools.core.scheduling.node_types import NodeTypeMask
from gpupools.core.scheduling.packing.demand import Counts, Demand
from gpupools.core.scheduling.packing.effort import Effort
from gpupools.core.scheduling.packing.free_capacity import FreeCapacity
from gpupools.core.scheduling.packing.layout import Assignment, Layout
from gpupools.core.scheduling.packing.local_search import LocalSearch, fill

# All of these were chosen by trial. tests/core/scheduling/test_packing_search.py holds the search to the
# exact answer on small stacks, and to layouts that are known to exist on larger ones.
_MOST_RETRIES = 60
_RETRIES_BEFORE_LOCAL_SEARCH = (3, 30)
_RETRIES_WITH_BEST_NODES = 2  # Later retries choose their nodes partly at random.
_SORT_BY_SIZE_EVERY = 7  # One retry in so many starts afresh, with the largest pods first.
_SIZE_NOISE = (0.7, 1)  # That order multiplies each size by a random factor in this range.
_ODDS_OF_SPREADING = (1, 0, 0.5, 0, 0.2)  # For each retry in turn: the odds of placing a template evenly.
_MOST_MOVES = 8000  # Of one local search.
_MOVES_PER_PAIR_OF_PODS = 4  # Ends the local search of a small layout sooner.
# Retries and moves may place this many pods in all. Then the best layout so far is the answer.
_RETRIED_PODS, _RETRIED_PODS_PER_TEMPLATE = 20_000, 10
_MANY_PODS = 500  # Up to this many pods, a failed search is a warning. With more it may be `unchecked`.


class SearchResult(NamedTuple):
    """The best layout that was found, and the pods that it leaves out."""

    layout: Layout
    missing: Counts
    gave_up: bool = False  # There were too few retries for `missing` to mean much.


class Shortage(NamedTuple):
    """A resource of which some pools have less than is requested by the pods that can run nowhere else.

    It proves that no layout exists.
    """

    resource: str
    wanted: int
    supply: int


class Search:
    """The search for layouts of one group of workloads. It raises `OutOfStepsError` if `effort` runs out."""

    def __init__(self, capacity: FreeCapacity, demands: list[Demand], effort: Effort) -> None:
        self.capacity, self.node_types = capacity, capacity.node_types
        self.demands, self.effort = demands, effort
        effort.allow_for(len(demands))
        self.size, self._supply = cache(self._size), cache(self._supply_of)
        self._retried_pods_left = _RETRIED_PODS + _RETRIED_PODS_PER_TEMPLATE * len(demands)
        # Moving these could break an affinity or a spread that was met when another pod was placed.
        self._pinned = {d.pod for d in demands if d.topology.affinity or d.topology.spread}
        for term in {term for demand in demands for term in demand.topology.affinity_and_spread}:
            self._pinned |= term.pods

    def _size(self, demand: Demand) -> float:
        """Return a pod's size as a fraction of its roomiest node, by the resource it takes most of."""
        return max(
            amount / self.capacity.most(demand.types, resource) for resource, amount in demand.requests
        )

    def _supply_of(self, types: NodeTypeMask, resource: str) -> int:
        pools, of_pool = self.node_types.pools_of(types), self.node_types.of_pool
        return total_at_maximum({pool: self.capacity.most(of_pool[pool], resource) for pool in pools})

    def confined(self, counts: Counts, types: NodeTypeMask) -> Counts:
        """Return the entries of `counts` whose pods can run only in the pools that `types` belong to."""
        elsewhere = ~self.node_types.whole_pools(types)
        return {demand: count for demand, count in counts.items() if not demand.types & elsewhere}

    def wants(self, counts: Counts, types: NodeTypeMask) -> Counter[str]:
        """Return the summed requests, by resource, of the pods that can run only in the pools of `types`."""
        wanted: Counter[str] = Counter()
        for demand, count in self.confined(counts, types).items():
            for resource, amount in demand.requests:
                wanted[resource] += count * amount
        return wanted

    def shortage(self, wanted: Counter[str], types: NodeTypeMask) -> Shortage | None:
        """Return a `Shortage` for the first `wanted` resource that the pools of `types` are short of.

        The pools count at their maximum size. The result is None if they have enough of everything.
        """
        for resource, amount in wanted.items():
            if amount > (supply := self._supply(types, resource)):
                return Shortage(resource, amount, supply)
        return None

    def hardest_first(self, counts: Counts) -> list[Demand]:
        """Return the templates in `counts`, sorted so that the hardest to place come first.

        Templates with fewer usable pools come first. Ties go to those with affinity, anti-affinity or spread
        constraints, and then to the largest pods.
        """

        def ease(demand: Demand) -> tuple[int, bool, float]:
            return len(self.node_types.pools_of(demand.types)), not demand.topology.terms, -self.size(demand)

        return sorted(counts, key=ease)

    def add(self, layout: Layout, counts: Counts) -> tuple[list[Assignment], Counts]:
        """Add pods to a layout without moving any. Return the new assignments, and the counts left out."""
        return fill(layout, self.hardest_first(counts), counts)

    def make_room(self, layout: Layout, missing: Counts) -> bool:
        """Try to add pods to a layout by moving those that are there, and return whether all now fit."""
        if self._retried_pods_left <= 0:
            return False
        pairs = len(layout.assignments) ** 2
        most_moves = min(self._retried_pods_left // 2, _MOST_MOVES, pairs * _MOVES_PER_PAIR_OF_PODS)
        local_search = LocalSearch(layout, self._pinned, self.size)
        all_fit = local_search.make_room(missing, most_moves)
        self._retried_pods_left -= local_search.moves
        return all_fit

    def run_again(self, running: Counts, more: Counts) -> SearchResult:
        """Search from empty pools for a layout that holds both the `running` pods and the `more` pods.

        This draws on the budget for retries. If that is spent, nothing is tried and all of `more` is missing.
        """
        pods = sum(running.values())
        self._retried_pods_left -= pods
        if self._retried_pods_left < 0:
            return SearchResult(Layout(self.capacity, (), self.effort), more, gave_up=pods > _MANY_PODS)
        return self.run({**running, **more})

    def run(self, counts: Counts) -> SearchResult:
        """Search for a layout of the pods in `counts`, starting from empty pools, and return the best found.

        The first try places the hardest templates first. Each retry starts from empty pools again, and moves
        the templates that found no room towards the front. The search stops when all pods fit, when totals
        prove that the pods left out cannot fit, or when the retries are used up.
        """
        order, rng = self.hardest_first(counts), Random(0)
        layout = Layout(self.capacity, self.demands, self.effort)
        layout.assignments, missing = fill(layout, order, counts)
        best, placed = SearchResult(layout, missing), len(layout.assignments)
        short = {demand.types for demand in missing}
        self.effort.spend(len(short) * len(counts))
        hopeless = {types for types in short if self.shortage(self.wants(counts, types), types)}
        for retry in range(_MOST_RETRIES):
            if all(demand.types in hopeless for demand in best.missing):
                break
            moves_pods = retry in _RETRIES_BEFORE_LOCAL_SEARCH and not hopeless
            if moves_pods and self.make_room(best.layout, best.missing):
                return SearchResult(best.layout, {})
            if self._retried_pods_left < placed:
                return best._replace(gave_up=retry < _RETRIES_BEFORE_LOCAL_SEARCH[0] and placed > _MANY_PODS)
            self._retried_pods_left -= placed
            order = self._reordered(order, missing, retry, rng)
            result = self._retry(order, counts, retry, rng)
            missing = result.missing
            if sum(missing.values()) < sum(best.missing.values()):
                best = result
        return best

    def _retry(self, order: list[Demand], counts: Counts, retry: int, rng: Random) -> SearchResult:
        is_random = retry >= _RETRIES_WITH_BEST_NODES
        layout = Layout(self.capacity, self.demands, self.effort, rng if is_random else None)
        odds = _ODDS_OF_SPREADING[retry % len(_ODDS_OF_SPREADING)]
        evenly = {demand for demand in order if rng.random() < odds}
        layout.assignments, missing = fill(layout, order, counts, evenly)
        return SearchResult(layout, missing)

    def _reordered(self, order: list[Demand], missing: Counts, retry: int, rng: Random) -> list[Demand]:
        if retry == 0:
            return order
        if (retry + 1) % _SORT_BY_SIZE_EVERY == 0:
            return sorted(order, key=lambda demand: -self.size(demand) * rng.uniform(*_SIZE_NOISE))
        positions = {
            demand: rng.uniform(-1, position - 1) if demand in missing else position
            for position, demand in enumerate(order)
        }
        return sorted(order, key=positions.__getitem__)
