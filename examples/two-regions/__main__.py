import pulumi
import pulumi_alicloud as alicloud

from gpupools import AckCluster, GpuDeployment, GpuNodePool

ZONES = {"cn-hangzhou": ["cn-hangzhou-j", "cn-hangzhou-k"], "cn-beijing": ["cn-beijing-i", "cn-beijing-l"]}

for region, zones in ZONES.items():
    cluster = AckCluster(
        region,
        {"zones": zones, "public_api": True, "deletion_protection": False},
        pulumi.ResourceOptions(providers=[alicloud.Provider(region, region=region)]),
    )
    # Pulumi resource names must be unique in the program. `name` lets both clusters call their pool a10.
    pool = GpuNodePool(
        f"{region}-a10", {"cluster": cluster, "name": "a10", "gpu": {"models": ["A10"]}, "max_nodes": 2}
    )
    GpuDeployment(
        f"{region}-serve", {"pool": pool, "name": "serve", "sample": "gpu-auto-scaler", "replicas": 1}
    )
