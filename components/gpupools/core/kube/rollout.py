"""Turns the limits of rollouts and disruption budgets, such as `maxUnavailable: 25%`, into pod counts."""

import math
from typing import Any, NamedTuple

from gpupools.core.base.properties import UNKNOWN, at, number

_DEFAULT_LIMIT = "25%"  # Of both maxSurge and maxUnavailable in a Deployment.


def scaled(limit: Any, pods: int, *, round_up: bool) -> int | None:
    """Convert a limit such as 2 or "25%" to a number of pods, where a percentage is taken of `pods`.

    Return None if the limit is unset, unknown or malformed.
    """
    text = str(limit)
    amount = number(text.removesuffix("%"))
    if amount is None:
        return None
    exact = number(amount * pods / 100) if text.endswith("%") else amount
    if exact is None:
        return None
    return math.ceil(exact) if round_up else math.floor(exact)


def budget_count(limit: Any, pods: int) -> int | None:
    """Convert a PodDisruptionBudget's `minAvailable` or `maxUnavailable` to a number of pods.

    A percentage is taken of `pods`, and rounds up for both fields. Return None if the limit is unset, unknown
    or malformed.
    """
    return scaled(limit, pods, round_up=True)


class Rollout(NamedTuple):
    """A Deployment's `maxSurge` and `maxUnavailable`, as numbers of pods. None means unknown."""

    max_surge: int | None
    max_unavailable: int | None

    @property
    def needs_spare(self) -> bool:
        """Whether a new pod must start before any old one may stop."""
        return self.max_unavailable == 0 and self.max_surge != 0


def deployment_rollout(strategy: Any, replicas: int) -> Rollout:
    """Return the limits that a Deployment's `spec.strategy` sets for this many replicas.

    As in Kubernetes, maxSurge rounds up and maxUnavailable rounds down. If both come to zero, one pod may be
    unavailable, so that the rollout can proceed.
    """
    if at(strategy, "type") == UNKNOWN:
        return Rollout(None, None)
    if at(strategy, "type") == "Recreate":
        return Rollout(0, replicas)
    rolling = at(strategy, "rollingUpdate")
    surge = scaled(at(rolling, "maxSurge", default=_DEFAULT_LIMIT), replicas, round_up=True)
    unavailable = scaled(at(rolling, "maxUnavailable", default=_DEFAULT_LIMIT), replicas, round_up=False)
    if surge == unavailable == 0:
        return Rollout(0, 1)
    return Rollout(surge, unavailable)
