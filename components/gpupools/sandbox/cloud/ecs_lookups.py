"""Answers the provider functions that say what ECS, NAT and NAS sell, and which instances run."""

import string

from gpupools.core.base.properties import Properties
from gpupools.core.catalog.machines import NO_ESSD, Catalog
from gpupools.sandbox.cloud.account import Answerer, CloudAccount
from gpupools.sandbox.cloud.quotas import POOL, nodes_of


def zones_of(region: str) -> list[str]:
    """Return a zone for every letter, since the sandbox cannot know which of them a region has."""
    return [f"{region}{'-' if region[-1].isalpha() else ''}{letter}" for letter in string.ascii_lowercase]


def _instance_types(cloud: CloudAccount, region: str, args: Properties) -> Properties | None:
    """Answer getInstanceTypes for one instance type, or return None if `args` names no type.

    Every zone offers the type, unless a drill has sold it out or it cannot take the system disk.
    """
    if "instanceType" not in args:
        return None
    machine, sold_out = Catalog().get(args["instanceType"], "alicloud"), cloud.state.data.get("soldOut", [])
    takes_disk = machine.family not in NO_ESSD or args.get("systemDiskCategory") != "cloud_essd"
    zones = [zone for zone in zones_of(region) if zone not in sold_out]
    offer = {"id": machine.name, "availabilityZones": zones}
    if (price := Catalog().price(machine, region)) and args.get("sortedBy") == "Price":
        offer["price"] = f"{price.hourly:g}"
    return {"instanceTypes": [offer] if takes_disk and machine.name not in sold_out else []}


def _instances(cloud: CloudAccount, region: str, args: Properties) -> Properties | None:
    """Answer getInstances with the nodes of the account's pools. The only filter that it knows is `tags`."""
    if args.keys() - {"tags", "enableDetails"}:
        return None
    with cloud.lock:
        pools = {key: r for key, r in cloud.records.items() if (r["type"], r["region"]) == (POOL, region)}
    instances = [
        {
            "instanceType": instance_type,
            "instanceChargeType": pool["props"].get("instanceChargeType", "PostPaid"),
            "spotStrategy": pool["props"].get("spotStrategy", "NoSpot"),
            "tags": {"ack.aliyun.com": pool["props"]["clusterId"], "ack.alibabacloud.com/nodepool-id": key},
        }
        for key, pool in pools.items()
        for instance_type in nodes_of(pool)
    ]
    return {"instances": [each for each in instances if args.get("tags", {}).items() <= each["tags"].items()]}


def _nat_zones(_: CloudAccount, region: str, __: Properties) -> Properties:
    return {"zones": [{"zoneId": zone} for zone in zones_of(region)]}


def _nas_zones(_: CloudAccount, region: str, __: Properties) -> Properties:
    kinds = [{"storageType": tier, "protocolType": "nfs"} for tier in ("Capacity", "Performance", "Premium")]
    return {"zones": [{"zoneId": zone, "instanceTypes": kinds} for zone in zones_of(region)]}


LOOKUPS: dict[str, Answerer] = {
    "alicloud:ecs/getInstanceTypes:getInstanceTypes": _instance_types,
    "alicloud:ecs/getInstances:getInstances": _instances,
    "alicloud:vpc/getEnhancedNatAvailableZones:getEnhancedNatAvailableZones": _nat_zones,
    "alicloud:nas/getZones:getZones": _nas_zones,
}
