"""Defines how a Deployment is scaled and exposed."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator

from gpupools.core.kube.cron import cron
from gpupools.core.specs.addresses import AddressRanges
from gpupools.core.specs.base import Spec, field
from gpupools.core.specs.field_types import Count, Deferred, Id, LabelKey, Many, Text, not_empty, one_of
from gpupools.core.specs.time_zones import TimeZone


def _as_cron(value: str) -> str:
    """Return a time of day such as 08:30, or a cron schedule, as five cron fields."""
    if len(value.split()) > 1:
        return cron(value)
    clock = re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?=(?::00)?$))(?::([0-5][0-9]))?", value.strip())
    if not clock:
        raise ValueError(
            f'{value[:80]!r} is not a time. Write "08:30", or cron fields such as "30 8 * * 1-5".'
        )
    return f"{int(clock[2] or 0)} {int(clock[1]) % 24} * * *"


TimeOrCron = Annotated[Text, AfterValidator(_as_cron)]


class HoursSpec(Spec):
    """A recurring span of time in which a Deployment needs replicas."""

    start: TimeOrCron = field(
        'When the span starts: a time such as `"08:30"`, or cron fields such as `"30 8 * * 1-5"`.', ...
    )
    end: TimeOrCron = field("When it ends, in the same form. It may be on the next day.", ...)
    time_zone: TimeZone | None = field(
        "The time zone, such as `Europe/Berlin`. Default in a `cn-` region: `Asia/Shanghai`."
    )
    replicas: Count | None = field(
        "The fewest replicas in these hours. Default: `max`, or 1 with `requestsPerReplica`.",
        ge=1,
        le=100_000,
    )


class ScaleSpec(Spec):
    """How a Deployment scales with its requests or the time of day."""

    min: Count = field("The fewest replicas. Zero needs `hours` or `query` to wake it.", 1, ge=0, le=100_000)
    max: Count = field(
        "The most replicas. Capacity and cost are checked against this number.", ..., ge=1, le=100_000
    )
    requests_per_replica: Count | None = field(
        "Keep about this many requests in flight on each replica.", ge=1
    )
    hours: Many[HoursSpec] = field("Hours of the day that need replicas: one span, or a list.", ())
    query: Text | None = field(
        "A PromQL query for the requests in flight, in place of the server's own count."
    )


class ExposeSpec(Spec):
    """The load balancer in front of a Deployment."""

    shorthands = (str,)
    narrowing = ("allowFrom",)
    often_misplaced: ClassVar[Mapping[str, str]] = {
        "allowFrom": "{type: public, allowFrom: …}",
        "balancer": "{type: public, balancer: …}",
    }

    type: Annotated[Literal["internal", "public"], one_of("internal", "public")] = field(
        "`internal` is reachable from the VPC, and `public` from the internet. "
        "`expose: public` is short for `expose: {type: public}`.",
        "internal",
    )
    allow_from: Annotated[AddressRanges, not_empty("admit everyone who can reach it")] = field(
        "ACK and ACS. The IPv4 ranges that may connect. A public model server needs it.", ()
    )
    certificate_id: Id | None = field("Serve TLS on port 443, with the cloud's certificate that has this id.")
    balancer: Annotated[Literal["nlb", "clb"], one_of("nlb", "clb")] | None = field(
        "ACK and ACS. The kind of load balancer. Default: `nlb` if the stack knows vSwitches in two zones."
    )
    annotations: dict[LabelKey, Deferred] = field(
        "The Service's annotations, merged over the derived ones.", {}
    )

    @classmethod
    def expand(cls, raw: Any) -> Any:
        """Expand a shorthand such as `public` into `{type: public}`."""
        return {"type": raw} if isinstance(raw, str | bool) else raw
