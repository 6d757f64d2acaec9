"""Holds the facts of a namespace that a stack declares."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class Namespace:
    """Describes a namespace, with the GPUs that it is guaranteed and whether it may borrow more."""

    name: str
    cluster: str | None
    gpus: Mapping[str, int] = field(default_factory=dict)  # Guaranteed, by pool. With any, it has a queue.
    borrow: bool = True
    foreign: bool = False  # Another stack declares it, and gets the findings about it.
