"""Holds `Charge`, an hourly cost that does not depend on how many nodes the GPU pools have."""

from typing import NamedTuple

from gpupools.core.catalog.machines import CURRENCY


class Charge(NamedTuple):
    """One thing that is billed by the hour, such as a control plane or a load balancer."""

    what: str
    hourly: float | None  # None where no price is on record.
    currency: str = CURRENCY
