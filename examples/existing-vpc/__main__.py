import pulumi_alicloud as alicloud

from gpupools import AckCluster, GpuNodePool

# This VPC and its vSwitches play the part of your own network. You can also pass their ids as strings.
# gpupools adds no NAT gateway to an existing VPC, so a real one needs its own.
vpc = alicloud.vpc.Network("company", cidr_block="192.168.0.0/16")
switches = {
    zone: alicloud.vpc.Switch(zone, vpc_id=vpc.id, zone_id=zone, cidr_block=cidr).id
    for zone, cidr in {"cn-hangzhou-j": "192.168.0.0/18", "cn-hangzhou-k": "192.168.64.0/18"}.items()
}
cluster = AckCluster(
    "ml",
    {
        "network": {"vpc_id": vpc.id, "vswitch_ids": switches, "cidr": "192.168.0.0/16"},
        "deletion_protection": False,
    },
)
GpuNodePool("a10", {"cluster": cluster, "gpu": {"models": ["A10"]}, "max_nodes": 4})
