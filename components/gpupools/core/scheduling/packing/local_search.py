"""Places several templates' pods in order, and moves pods about to make room for more."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from random import Random

from gpupools.core.facts.pod import Pod
from gpupools.core.scheduling.packing.demand import Counts, Demand
from gpupools.core.scheduling.packing.effort import NODES_LISTED_PER_STEP
from gpupools.core.scheduling.packing.layout import Assignment, Layout
from gpupools.core.scheduling.packing.node import PackedNode

# Both were chosen by trial.
_NODES_PICKED = 2  # In each round, of the nodes that suit the missing pod, and again of those with room.
# Pods go back largest first, with each size multiplied by a random factor in this range.
_SIZE_NOISE = (0.5, 1)


def _anchors_first(order: list[Demand]) -> Iterator[Demand]:
    """Yield the templates in order, but move each one with pod affinity to just after its target template.

    Its pods are then placed while there is still room beside the target's pods.
    """
    by_pod, done = {demand.pod: demand for demand in order}, set[Demand]()
    followers: dict[Pod, list[Demand]] = {}
    waits: dict[Demand, bool] = {}
    for demand in order:
        anchors = [pod for term in demand.topology.affinity[:1] for pod in term.pods if pod in by_pod]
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
    """Place the pods in `counts` on a layout, one template at a time in the given order.

    Return the assignments made, and for each template that did not wholly fit, the number of pods left out.
    The templates in `evenly` are spread over nodes, and the others fill one node at a time.
    """
    placed, missing = [], {}
    layout.effort.spend(sum(len(term.pods) for demand in order for term in demand.topology.affinity))
    for demand in _anchors_first(order):
        taken = layout.place(demand, counts[demand], evenly=demand in evenly)
        placed += taken
        if len(taken) < counts[demand]:
            missing[demand] = counts[demand] - len(taken)
    return placed, missing


class LocalSearch:
    """Makes room in a layout by emptying a few nodes at a time and refilling them in another order.

    A refill is kept unless it increases the total size of the pods that are left out. Pods of the `pinned`
    templates are never moved.
    """

    def __init__(self, layout: Layout, pinned: Collection[Pod], size: Callable[[Demand], float]) -> None:
        self.layout, self.pinned, self.size, self.rng = layout, pinned, size, Random(0)
        self.moves = 0
        self._movable: dict[PackedNode, list[Assignment]] = defaultdict(list)
        self._fixed: list[Assignment] = []
        layout.effort.spend(len(layout.assignments))
        self._track(layout.assignments)

    def _track(self, placed: list[Assignment]) -> None:
        for each in placed:
            if each.demand.pod in self.pinned:
                self._fixed.append(each)
            else:
                self._movable[each.node].append(each)

    def _weight(self, missing: Counts) -> float:
        """Return the total size of some pods, rounded so that equal totals compare as equal."""
        return round(sum(self.size(demand) * count for demand, count in missing.items()), 9)

    def _some_nodes(self, demand: Demand) -> list[PackedNode]:
        """Pick nodes to empty, at random: a few whose type suits `demand`, and a few that have free room.

        The nodes with free room are there to take the pods that the first few give up.
        """
        self.layout.effort.spend((len(self._movable) + len(self.layout.open_nodes)) // NODES_LISTED_PER_STEP)
        suitable = [node for node in self._movable if node.type_bit & demand.types]
        roomy = [node for node in self.layout.open_nodes if node in self._movable]
        picked = (
            node
            for nodes in (suitable, roomy)
            for node in self.rng.sample(nodes, min(_NODES_PICKED, len(nodes)))
        )
        return list(dict.fromkeys(picked))

    def make_room(self, missing: Counts, most_moves: int) -> bool:
        """Move pods until the missing ones fit, and return whether they do. If not, undo every move."""
        layout, changes = self.layout, []
        while missing and self.moves < most_moves:
            nodes = self._some_nodes(self.rng.choice(list(missing)))
            if not (removed := [each for node in nodes for each in self._movable[node]]):
                break
            layout.remove(removed)
            counts = Counter(each.demand for each in removed) + Counter(missing)
            order = sorted(counts, key=lambda demand: -self.size(demand) * self.rng.uniform(*_SIZE_NOISE))
            placed, left_out = fill(layout, order, counts)
            self.moves += len(placed) + len(left_out)
            if self._weight(left_out) > self._weight(missing):
                layout.remove(placed)
                layout.assign(removed)
                continue
            for node in nodes:
                del self._movable[node]
            self._track(placed)
            changes.append((removed, placed))
            missing = left_out
        if not missing:
            layout.assignments = [
                *self._fixed,
                *(each for placed in self._movable.values() for each in placed),
            ]
            return True
        for removed, placed in reversed(changes):
            layout.remove(placed)
            layout.assign(removed)
        return False
