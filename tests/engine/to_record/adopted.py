"""A raw cluster and pool, which the components take over once the stack file names a cluster."""

import pulumi
import pulumi_alicloud as alicloud

from gpupools import GpuEnvironment

vpc = alicloud.vpc.Network("net", cidr_block="10.0.0.0/16")
switches = [
    alicloud.vpc.Switch(zone, vpc_id=vpc.id, zone_id=f"cn-hangzhou-{zone}", cidr_block=f"10.0.{index}.0/24")
    for index, zone in enumerate("jk")
]
if pulumi.Config("gpupools").get("cluster"):
    cluster_id = GpuEnvironment.from_config(
        opts=pulumi.ResourceOptions(depends_on=switches)
    ).cluster.cluster_id
else:
    ids = [switch.id for switch in switches]
    cluster_id = alicloud.cs.ManagedKubernetes(
        "legacy", name="legacy", vswitch_ids=ids, service_cidr="172.21.0.0/20", deletion_protection=True
    ).id
    alicloud.cs.NodePool(
        "serving",
        cluster_id=cluster_id,
        node_pool_name="old-serving",
        vswitch_ids=ids,
        instance_types=["ecs.gn7i-c8g1.2xlarge", "ecs.gn7i-c16g1.4xlarge"],
        scaling_config={"min_size": 0, "max_size": 3},
        taints=[{"key": "gpu", "effect": "NoSchedule"}],
    )
alicloud.cs.AutoscalingConfig("scaler", cluster_id=cluster_id, scale_down_enabled=True)
