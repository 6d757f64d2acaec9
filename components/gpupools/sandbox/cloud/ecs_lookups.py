"""Answers the provider functions that say what ECS sells."""

import string

from gpupools.core.base.properties import Properties
from gpupools.core.catalog.machines import Catalog
from gpupools.sandbox.cloud.account import Answerer, CloudAccount


def _instance_types(_: CloudAccount, region: str, args: Properties) -> Properties | None:
    """Answer getInstanceTypes for one instance type, or return None if `args` names no type.

    A type is offered in every zone of the region if the catalog has a price for it there, and else in no
    zone.
    """
    if "instanceType" not in args:
        return None
    machine = Catalog().get(args["instanceType"], "alicloud")
    zones = [f"{region}{'-' if region[-1].isalpha() else ''}{letter}" for letter in string.ascii_lowercase]
    price = Catalog().price(machine, region)
    offer = {"id": machine.name, "availabilityZones": zones}
    if price and args.get("sortedBy") == "Price":
        offer["price"] = f"{price.hourly:g}"
    return {"instanceTypes": [offer] if price else []}


LOOKUPS: dict[str, Answerer] = {
    "alicloud:ecs/getInstanceTypes:getInstanceTypes": _instance_types,
}
