"""Answers the provider functions about Alibaba Cloud's networks."""

from gpupools.core.base.properties import Properties
from gpupools.core.clouds.ack.access import REGISTRY_LINK_TYPE
from gpupools.sandbox.cloud.account import Answerer, CloudAccount
from gpupools.sandbox.cloud.ecs_lookups import zones_of


def _switches(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    if args.keys() != {"ids"}:
        return None
    found = [key for key in args["ids"] if key in cloud.records]
    return {"vswitches": [{"id": key, "cidrBlock": cloud.props(key).get("cidrBlock")} for key in found]}


def _nlb_zones(_: CloudAccount, region: str, args: Properties) -> Properties:
    """Answer that every zone of the region offers NLBs."""
    zones = zones_of(region)
    return {"ids": zones, "zones": [{"id": zone, "zoneId": zone, "localName": zone} for zone in zones]}


def _registry_links(cloud: CloudAccount, _: str, args: Properties) -> Properties | None:
    """List the VPCs that are linked to one module of a registry."""
    if args.keys() != {"instanceId", "moduleName"}:
        return None
    with cloud.lock:
        keys = [key for key, record in cloud.records.items() if record["type"] == REGISTRY_LINK_TYPE]
        links = [link for link in map(cloud.outputs, keys) if args.items() <= link.items()]
    fields = ("id", "instanceId", "moduleName", "vpcId", "vswitchId", "status")
    listed = [{field: link[field] for field in fields} for link in links]
    return {**args, "ids": [link["id"] for link in links], "vpcEndpointLinkedVpcs": listed}


LOOKUPS: dict[str, Answerer] = {
    "alicloud:cr/getVpcEndpointLinkedVpcs:getVpcEndpointLinkedVpcs": _registry_links,
    "alicloud:nlb/getZones:getZones": _nlb_zones,
    "alicloud:vpc/getSwitches:getSwitches": _switches,
}
