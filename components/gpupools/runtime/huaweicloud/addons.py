"""Registers CCE's add-ons, each with the default values of its CCE template and a few overrides."""

import json

import pulumi

from gpupools.core.base.properties import Properties
from gpupools.core.clouds.cce import settings
from gpupools.core.kube.quantities import seconds_in
from gpupools.runtime.cluster import GpuCluster
from gpupools.runtime.huaweicloud.sdk import huaweicloud


def _addon(
    cluster: GpuCluster,
    template: str,
    version: str,
    custom: Properties,
    flavor: str | None,
    nodes: pulumi.Resource,
) -> pulumi.Resource:
    spec = huaweicloud.cce.get_addon_template_output(
        cluster_id=cluster.cluster_id,
        name=template,
        version=version,
        opts=pulumi.InvokeOptions(parent=cluster),
    ).apply(lambda found: json.loads(found.spec))
    merged = pulumi.Output.all(spec, custom).apply(
        lambda both: {**both[0]["parameters"]["custom"], **both[1]}
    )
    return huaweicloud.cce.Addon(
        f"{cluster.resource_name}-{template}",
        cluster_id=cluster.cluster_id,
        template_name=template,
        version=version,
        values=huaweicloud.cce.AddonValuesArgs(
            basic_json=pulumi.Output.json_dumps(spec["basic"], sort_keys=True),
            custom_json=pulumi.Output.json_dumps(merged, sort_keys=True),
            flavor_json=pulumi.Output.json_dumps(spec["parameters"][flavor], sort_keys=True)
            if flavor
            else None,
        ),
        opts=cluster.child(depends_on=[nodes]),
    )


def gpu_addon(cluster: GpuCluster, nodes: pulumi.Resource) -> pulumi.Resource:
    """Register CCE AI Suite (NVIDIA GPU), which installs the driver."""
    url = cluster.spec.gpu_driver_url or settings.DRIVER_URL
    custom = {"is_driver_from_nvidia": True, "nvidia_driver_download_url": url}
    version = cluster.spec.gpu_addon_version or settings.GPU_ADDON_VERSION
    return _addon(cluster, "gpu-beta", version, custom, flavor=None, nodes=nodes)


def _project_id(cluster: GpuCluster) -> pulumi.Output[str]:
    if cluster.spec.project_id is not None:
        return pulumi.Output.from_input(cluster.spec.project_id)
    region = cluster.context.region
    # Tied to the cluster's id, so that a first preview asks nothing of the account.
    projects = huaweicloud.iam.get_projects_output(
        name=cluster.cluster_id.apply(lambda _: region), opts=pulumi.InvokeOptions(parent=cluster)
    )
    return projects.apply(lambda found: found.projects[0].id)


def autoscaler_addon(cluster: GpuCluster, nodes: pulumi.Resource) -> pulumi.Resource:
    """Register CCE's cluster autoscaler, in `flavor2`, one of the preset sizes in its template."""
    custom = {
        "cluster_id": cluster.cluster_id,
        "tenant_id": _project_id(cluster),
        "scaleUpUnscheduledPodEnabled": True,
        "scaleDownEnabled": True,
        "scaleDownUnneededTime": seconds_in(cluster.spec.autoscaler.scale_down_after) // 60,
    }
    return _addon(
        cluster,
        "autoscaler",
        settings.autoscaler_version(cluster.spec) or "",
        custom,
        flavor="flavor2",
        nodes=nodes,
    )
