"""Imitates Alibaba Cloud's network resources."""

from gpupools.sandbox.cloud.behaviour import ADDRESS, ResourceType, subnet_refusals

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
}
