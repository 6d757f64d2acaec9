"""How a Deployment is scaled and exposed."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from gpupools.core.kube.cron import cron
from gpupools.core.specs.addresses import AddressRanges
from gpupools.core.specs.base import Count, Deferred, Id, LabelKey, Many, Spec, Text, field, not_empty, one_of
from gpupools.core.specs.time_zones import TimeZone


def _moment(value: str) -> str:
    """As five cron fields."""
    if len(value.split()) > 1:
        return cron(value)
    clock = re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?=(?::00)?$))(?::([0-5][0-9]))?", value.strip())
    if not clock:
        raise ValueError(
            f'{value[:80]!r} is not a time. Write "08:30", or cron fields such as "30 8 * * 1-5".'
        )
    return f"{int(clock[2] or 0)} {int(clock[1]) % 24} * * *"


Moment = Annotated[Text, AfterValidator(_moment)]


class HoursSpec(Spec):
    start: Moment = field('A time such as `"08:30"`, or cron fields such as `"30 8 * * 1-5"`.', ...)
    end: Moment = field("Likewise. It may be on the next day.", ...)
    time_zone: TimeZone | None = field("Such as `Europe/Berlin`. Default in a `cn-` region: `Asia/Shanghai`.")
    replicas: Count | None = field(
        "The fewest replicas in these hours. Default: `max`, or 1 with `requestsPerReplica`.",
        ge=1,
        le=100_000,
    )


class ScaleSpec(Spec):
    min: Count = field("The fewest replicas. Zero needs `hours` or `query` to wake it.", 1, ge=0, le=100_000)
    max: Count = field("The most replicas. Capacity and cost count these.", ..., ge=1, le=100_000)
    requests_per_replica: Count | None = field(
        "Keep about this many requests in flight on each replica.", ge=1
    )
    hours: Many[HoursSpec] = field("Hours of the day that need replicas: one span, or a list.", ())
    query: Text | None = field("PromQL for the requests in flight, in place of the server's own count.")


class ExposeSpec(Spec):
    shorthands = (str,)
    narrowing = ("allowFrom",)

    type: Annotated[Literal["internal", "public"], one_of("internal", "public")] = field(
        "Reachable from the VPC, or from the internet. A bare word means this key.", "internal"
    )
    allow_from: Annotated[AddressRanges, not_empty("admit everyone who can reach it")] = field(
        "ACK and ACS. The IPv4 ranges that may connect. A public model server needs it.", ()
    )
    certificate_id: Id | None = field("Serve TLS on port 443, with this certificate of the cloud's.")
    balancer: Annotated[Literal["nlb", "clb"], one_of("nlb", "clb")] | None = field(
        "ACK and ACS. Default: `nlb` where the stack knows vSwitches in two zones."
    )
    annotations: dict[LabelKey, Deferred] = field("The Service's annotations, over the derived ones.", {})

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str | bool) else given
