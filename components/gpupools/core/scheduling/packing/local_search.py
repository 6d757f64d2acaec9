"""Placing several templates' pods, and moving pods about to make room for more."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from random import Random

from gpupools.core.facts.pod import Pod
from gpupools.core.scheduling.packing.demand import Counts, Demand
from gpupools.core.scheduling.packing.layout import Assignment, Layout
from gpupools.core.scheduling.packing.node import PackedNode


def _anchors_first(order: list[Demand]) -> Iterator[Demand]:
    """A pod that must be near another comes straight after it, while there is still room there."""
    by_pod, done = {demand.pod: demand for demand in order}, set[Demand]()
    followers: dict[Pod, list[Demand]] = {}
    waits: dict[Demand, bool] = {}
    for demand in order:
        anchors = [pod for term in demand.peers.near[:1] for pod in term.pods if pod in by_pod]
        waits[demand] = bool(anchors) and demand.pod not in anchors
        for pod in anchors:
            followers.setdefault(pod, []).append(demand)
    for first in sorted(order, key=waits.__getitem__):
        stack = [first]
        while stack:
            if (demand := stack.pop()) not in done:
                done.add(demand)
                yield demand
                stack += reversed(followers.get(demand.pod, []))


def fill(
    layout: Layout, order: list[Demand], counts: Counts, evenly: Collection[Demand] = ()
) -> tuple[list[Assignment], Counts]:
    """The seats that were taken, and the pods that found none."""
    seats, missing = [], {}
    for demand in _anchors_first(order):
        taken = layout.place(demand, counts[demand], evenly=demand in evenly)
        seats += taken
        if len(taken) < counts[demand]:
            missing[demand] = counts[demand] - len(taken)
    return seats, missing


class Shuffler:
    """Empties a few nodes and fills them anew, and keeps the change unless it leaves more out."""

    def __init__(self, layout: Layout, pinned: Collection[Pod], size: Callable[[Demand], float]) -> None:
        self.layout, self.pinned, self.size, self.chance = layout, pinned, size, Random(0)
        self.moved = 0
        self._movable: dict[PackedNode, list[Assignment]] = defaultdict(list)
        self._fixed: list[Assignment] = []
        self._note(layout.seats)

    def _note(self, seats: list[Assignment]) -> None:
        for seat in seats:
            (self._fixed if seat.demand.pod in self.pinned else self._movable[seat.host]).append(seat)

    def _weight(self, missing: Counts) -> float:
        return round(sum(self.size(demand) * count for demand, count in missing.items()), 9)

    def _some_hosts(self, demand: Demand) -> list[PackedNode]:
        """Two that could take the pod, and two that have room for what those hold."""
        suitable = [host for host in self._movable if host.bit & demand.kinds]
        roomy = [host for host in self.layout.open if host in self._movable]
        picked = (
            host for hosts in (suitable, roomy) for host in self.chance.sample(hosts, min(2, len(hosts)))
        )
        return list(dict.fromkeys(picked))

    def make_room(self, missing: Counts, most_moves: int) -> bool:
        """Where it fails, the layout is as it was."""
        layout, changes = self.layout, []
        while missing and self.moved < most_moves:
            hosts = self._some_hosts(self.chance.choice(list(missing)))
            if not (out := [seat for host in hosts for seat in self._movable[host]]):
                break
            layout.vacate(out)
            counts = Counter(seat.demand for seat in out) + Counter(missing)
            order = sorted(counts, key=lambda demand: -self.size(demand) * self.chance.uniform(0.5, 1))
            seats, left_out = fill(layout, order, counts)
            self.moved += len(seats) + len(left_out)
            if self._weight(left_out) > self._weight(missing):
                layout.vacate(seats)
                layout.seat(out)
                continue
            for host in hosts:
                del self._movable[host]
            self._note(seats)
            changes.append((out, seats))
            missing = left_out
        if not missing:
            layout.seats = [*self._fixed, *(seat for seats in self._movable.values() for seat in seats)]
            return True
        for out, seats in reversed(changes):
            layout.vacate(seats)
            layout.seat(out)
        return False
