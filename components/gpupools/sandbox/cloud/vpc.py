"""Imitates Alibaba Cloud's network resources."""

from collections.abc import Iterator

from gpupools.core.base.properties import Properties
from gpupools.core.clouds.ack.access import REGISTRY_LINK_TYPE
from gpupools.sandbox.cloud.behaviour import ADDRESS, Lookup, ResourceType, Siblings, subnet_refusals


def _link_refusals(props: Properties, lookup: Lookup, siblings: Siblings) -> Iterator[str]:
    """Yield what is wrong with a link from a VPC to a registry. Any instance exists, and has free quota."""
    if lookup(props["vswitchId"])["vpcId"] != props["vpcId"]:
        yield f"{props['vswitchId']} is not in {props['vpcId']}"
    if any(
        all(other[key] == props[key] for key in ("instanceId", "vpcId", "moduleName")) for other in siblings
    ):
        yield f"{props['vpcId']} is linked to {props['instanceId']} already"


TYPES = {
    "alicloud:vpc/network:Network": ResourceType("vpc-"),
    "alicloud:vpc/switch:Switch": ResourceType("vsw-", ("vpcId",), refusals=subnet_refusals("cidrBlock")),
    "alicloud:vpc/natGateway:NatGateway": ResourceType(
        "ngw-",
        ("vpcId", "vswitchId"),
        {"snatTableIds": "{id}"},
        fixed=lambda props: {"vswitchId": props.get("vswitchId")},
    ),
    "alicloud:vpc/snatEntry:SnatEntry": ResourceType("snat-", ("snatTableId", "sourceVswitchId")),
    "alicloud:ecs/eipAddress:EipAddress": ResourceType("eip-", outputs={"ipAddress": ADDRESS}),
    "alicloud:ecs/eipAssociation:EipAssociation": ResourceType("eipa-", ("allocationId", "instanceId")),
    "alicloud:ecs/securityGroup:SecurityGroup": ResourceType("sg-", ("vpcId",)),
    "alicloud:ecs/securityGroupRule:SecurityGroupRule": ResourceType("sgr-", ("securityGroupId",)),
    REGISTRY_LINK_TYPE: ResourceType(
        "link-", ("vpcId", "vswitchId"), {"status": "RUNNING"}, refusals=_link_refusals
    ),
}
