"""One node, as pods come and go."""

from gpupools.core.kube.well_known import HOSTNAME
from gpupools.core.scheduling.packing.free_capacity import FreeCapacity, Requests

Card = dict[str, int]


class PackedNode:
    __slots__ = ("bit", "cards", "free", "index", "node", "pods", "pool")

    def __init__(self, index: int, room: FreeCapacity) -> None:
        self.index, self.bit = index, 1 << index
        self.pool, self.node = room.fleet.kinds[index]
        self.free, self.pods = dict(room.free[index]), 0
        # A share of a GPU must lie within one card.
        each = self.node.per_pod
        cards = min((self.free.get(key, 0) // amount for key, amount in each.items() if amount), default=0)
        self.cards: list[Card] = [dict(each) for _ in range(cards)]

    def domain(self, key: str) -> object:
        return self if key == HOSTNAME else self.node.labels.get(key)

    def _cards_for(self, requests: Requests) -> list[Card]:
        return [
            card for card in self.cards if all(card.get(key, amount) >= amount for key, amount in requests)
        ]

    def holds(self, requests: Requests) -> bool:
        free = self.free
        for resource, amount in requests:
            if free.get(resource, 0) < amount:
                return False
        return not self.cards or bool(self._cards_for(requests))

    def card_for(self, requests: Requests, *, evenly: bool) -> Card:
        choose = max if evenly else min
        return choose(self._cards_for(requests), key=lambda card: sum(card.values())) if self.cards else {}

    def take(self, requests: Requests, card: Card) -> None:
        self._add(requests, card, -1)

    def give_back(self, requests: Requests, card: Card) -> None:
        self._add(requests, card, 1)

    def _add(self, requests: Requests, card: Card, sign: int) -> None:
        self.pods -= sign
        for resource, amount in requests:
            self.free[resource] += sign * amount
            if resource in card:
                card[resource] += sign * amount
