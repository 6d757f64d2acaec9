"""Looking for a layout that holds every pod. It is seeded, so one stack always gets one verdict."""

from collections import Counter
from functools import cache
from random import Random
from typing import NamedTuple

from gpupools.core.scheduling.node_types import NodeTypeMask, union
from gpupools.core.scheduling.packing.demand import Counts, Demand
from gpupools.core.scheduling.packing.free_capacity import FreeCapacity
from gpupools.core.scheduling.packing.layout import Assignment, Layout
from gpupools.core.scheduling.packing.local_search import Shuffler, fill

_MOST_TRIES, _TRIES_BEFORE_MOVING, _MOST_MOVES = 60, (3, 30), 8000
_MANY_PODS = 500  # With fewer, only what truly does not fit uses up the effort.
_ODDS_OF_SPREADING = (1, 0, 0.5, 0, 0.2)
# Retries may place this many pods in all, and a number for each template, so time grows with the stack.
_EFFORT, _EFFORT_PER_TEMPLATE = 20_000, 10


class Outcome(NamedTuple):
    layout: Layout
    missing: Counts
    gave_up: bool = False  # The effort ran out before the search had got far.


class Shortage(NamedTuple):
    """A proof that no layout exists: the pods confined to some pools want more than those have."""

    resource: str
    wanted: int
    supply: int


class Search:
    def __init__(self, room: FreeCapacity, demands: list[Demand]) -> None:
        self.room, self.fleet, self.demands = room, room.fleet, demands
        self.effort = _EFFORT + _EFFORT_PER_TEMPLATE * len(demands)
        self.span, self._supply, self.size = cache(self._span), cache(self._supply_of), cache(self._size)
        # Moving these could break a rule that was met when another pod was placed.
        terms = {term for d in demands for term in (*d.peers.near, *(s.term for s in d.peers.spread))}
        self._pinned = {pod for term in terms for pod in term.pods}
        self._pinned |= {demand.pod for demand in demands if demand.peers.near or demand.peers.spread}

    def _span(self, kinds: NodeTypeMask) -> NodeTypeMask:
        """With the other kinds of their pools."""
        return union(self.fleet.of_pool[pool] for pool in self.fleet.pools_of(kinds))

    def _supply_of(self, kinds: NodeTypeMask, resource: str) -> int:
        pools = self.fleet.pools_of(kinds)
        return sum((p.max_nodes or 0) * self.room.most(self.fleet.of_pool[p], resource) for p in pools)

    def confined(self, counts: Counts, kinds: NodeTypeMask) -> Counts:
        """Those that can use no pool but the pools of these kinds."""
        elsewhere = ~self.span(kinds)
        return {demand: count for demand, count in counts.items() if not demand.kinds & elsewhere}

    def wants(self, counts: Counts, kinds: NodeTypeMask) -> Counter[str]:
        wanted: Counter[str] = Counter()
        for demand, count in self.confined(counts, kinds).items():
            for resource, amount in demand.requests:
                wanted[resource] += count * amount
        return wanted

    def shortage(self, wanted: Counter[str], kinds: NodeTypeMask) -> Shortage | None:
        found = (
            Shortage(resource, amount, self._supply(kinds, resource)) for resource, amount in wanted.items()
        )
        return next((shortage for shortage in found if shortage.wanted > shortage.supply), None)

    def _size(self, demand: Demand) -> float:
        """Its largest share of a node."""
        return max(amount / self.room.most(demand.kinds, resource) for resource, amount in demand.requests)

    def hardest_first(self, counts: Counts) -> list[Demand]:
        def ease(demand: Demand) -> tuple[int, bool, float]:
            return len(self.fleet.pools_of(demand.kinds)), not demand.peers.terms, -self.size(demand)

        return sorted(counts, key=ease)

    def add(self, layout: Layout, counts: Counts) -> tuple[list[Assignment], Counts]:
        """Moves no pod that is there."""
        return fill(layout, self.hardest_first(counts), counts)

    def make_room(self, layout: Layout, missing: Counts) -> bool:
        """By moving the pods that are there."""
        if self.effort <= 0:
            return False
        shuffler = Shuffler(layout, self._pinned, self.size)
        is_made = shuffler.make_room(missing, min(self.effort // 2, _MOST_MOVES, len(layout.seats) ** 2 * 4))
        self.effort -= shuffler.moved
        return is_made

    def run_again(self, running: Counts, more: Counts) -> Outcome:
        """From empty pools."""
        self.effort -= sum(running.values())
        if self.effort < 0:
            return Outcome(Layout(self.room, ()), more, gave_up=sum(running.values()) > _MANY_PODS)
        return self.run({**running, **more})

    def run(self, counts: Counts) -> Outcome:
        """Whatever found no room goes earlier in the next try."""
        order, chance, layout = self.hardest_first(counts), Random(0), Layout(self.room, self.demands)
        layout.seats, missing = fill(layout, order, counts)
        best, placed = Outcome(layout, missing), len(layout.seats)
        short = {demand.kinds for demand in missing}
        hopeless = {kinds for kinds in short if self.shortage(self.wants(counts, kinds), kinds)}
        for attempt in range(_MOST_TRIES):
            if all(demand.kinds in hopeless for demand in best.missing):
                break
            if attempt in _TRIES_BEFORE_MOVING and not hopeless and self.make_room(best.layout, best.missing):
                return Outcome(best.layout, {})
            if self.effort < placed:
                return best._replace(gave_up=attempt < _TRIES_BEFORE_MOVING[0] and placed > _MANY_PODS)
            self.effort -= placed
            order = self._reordered(order, missing, attempt, chance)
            layout = Layout(self.room, self.demands, chance if attempt > 1 else None)
            odds = _ODDS_OF_SPREADING[attempt % len(_ODDS_OF_SPREADING)]
            layout.seats, missing = fill(layout, order, counts, {d for d in order if chance.random() < odds})
            if sum(missing.values()) < sum(best.missing.values()):
                best = Outcome(layout, missing)
        return best

    def _reordered(self, order: list[Demand], missing: Counts, attempt: int, chance: Random) -> list[Demand]:
        if attempt == 0:
            return order
        if attempt % 7 == 6:
            return sorted(order, key=lambda demand: -self.size(demand) * chance.uniform(0.7, 1))
        places = {
            demand: chance.uniform(-1, at - 1) if demand in missing else at for at, demand in enumerate(order)
        }
        return sorted(order, key=places.__getitem__)
