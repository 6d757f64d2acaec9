"""Answers the provider functions about Alibaba Cloud's networks."""

import string

from gpupools.core.base.properties import Properties
from gpupools.sandbox.cloud.account import Answerer, CloudAccount


def _switches(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    if args.keys() != {"ids"}:
        return None
    found = [key for key in args["ids"] if key in cloud.records]
    return {"vswitches": [{"id": key, "cidrBlock": cloud.props(key).get("cidrBlock")} for key in found]}


def _nlb_zones(_: CloudAccount, region: str, args: Properties) -> Properties:
    """Answer that every zone of the region offers NLBs."""
    zones = [f"{region}{'-' if region[-1].isalpha() else ''}{letter}" for letter in string.ascii_lowercase]
    return {"ids": zones, "zones": [{"id": zone, "zoneId": zone, "localName": zone} for zone in zones]}


LOOKUPS: dict[str, Answerer] = {
    "alicloud:nlb/getZones:getZones": _nlb_zones,
    "alicloud:vpc/getSwitches:getSwitches": _switches,
}
