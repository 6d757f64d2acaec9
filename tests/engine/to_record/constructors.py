"""A program of lone constructors, whose state record.py keeps for each release."""

import pulumi

from gpupools import AckCluster, GpuDeployment, GpuJob, GpuNodePool, JobSpec, PoolSpec

IMAGE = "registry.example.com/app:1"

team = pulumi.ComponentResource("acme:index:Team", "team")
inside = pulumi.ResourceOptions(parent=team)
cluster = AckCluster("ml", {"zones": ["cn-hangzhou-j", "cn-hangzhou-k"], "public_api": True}, inside)
a10 = GpuNodePool("a10", {"cluster": cluster, "gpu": {"models": ["A10"]}, "max_nodes": 8}, inside)
t4 = GpuNodePool(
    "ml-t4", PoolSpec(cluster=cluster, name="t4", gpu={"models": ["T4"]}, max_nodes=2, spot=True)
)
token = {"TOKEN": pulumi.Output.secret("placeholder")}
GpuJob("train", {"pool": a10, "image": IMAGE, "nodes": 2, "env": token, "run_id": "1"}, inside)
GpuJob("sweep", JobSpec(pool=[t4], image=IMAGE, args=[cluster.cluster_id], parallelism=2))
GpuDeployment("serve", {"cluster": cluster, "image": IMAGE, "port": 80, "replicas": 2, "env": token})
