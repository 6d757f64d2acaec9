import json
import subprocess
import sys

import pytest

from gpupools import GpuEnvironment
from gpupools.core.catalog.provider_schemas import fields_under, schema_of
from gpupools.core.clouds.cce.pool_properties import REPLACING_FIELDS
from support import CCE, PI2, config, deploy, findings, job, one, pool, update, verdicts


def gpu_pool(fields=None, cluster=None):
    return one(
        deploy(config({**CCE, **(cluster or {})}, {"t4": pool(**{"types": PI2, **(fields or {})})})),
        "NodePool",
        "gpu-t4",
    ).props


def test_a_cluster_has_both_add_ons_after_its_cpu_pool():
    run = deploy(config({**CCE, "autoscaler": {"scaleDownAfter": "5m"}}, {}))
    addons = {addon.props["templateName"]: addon for addon in run.of_type("Addon")}
    assert json.loads(addons["autoscaler"].props["values"]["customJson"]) == {
        "logLevel": 4,
        "cluster_id": "gpucce",
        "tenant_id": "project-1",
        "scaleDownEnabled": True,
        "scaleUpUnscheduledPodEnabled": True,
        "scaleDownUnneededTime": 5,
    }
    assert json.loads(addons["gpu-beta"].props["values"]["customJson"])[
        "nvidia_driver_download_url"
    ].endswith(".run")
    assert all(one(run, "NodePool").urn in run.requests[addon.urn].dependencies for addon in addons.values())
    assert one(run, "Cluster").props["eip"] == "192.0.2.2"
    assert "kubeConfigRaw" in run.requests[one(run, "Cluster").urn].additionalSecretOutputs


@pytest.mark.parametrize(
    ("cluster", "version"),
    [
        ({"version": "1.31"}, "1.31.62"),
        ({"overrides": {"clusterVersion": "v1.31"}}, "1.31.62"),
        ({"version": "1.31", "overrides": {"cluster_version": "v1.32"}}, "1.32.38"),
        ({"overrides": {"clusterVersion": "v1.31"}, "autoscaler": {"version": "1.31.70"}}, "1.31.70"),
    ],
)
def test_the_autoscaler_follows_the_version_that_the_cluster_is_sent(cluster, version):
    run = deploy(config({**CCE, **cluster}, {}))
    assert one(run, "Addon", "gpu-autoscaler").props["version"] == version


def test_a_pool_scales_from_zero_over_every_flavour_and_zone():
    props = gpu_pool({"spot": {"maxPrice": 2}})
    groups = [(group["spec"]["flavor"], group["spec"]["az"]) for group in props["extensionScaleGroups"]]
    assert {(props["flavorId"], props["availabilityZone"]), *groups} == {
        (f, z) for f in PI2 for z in CCE["zones"]
    }
    assert len(groups) == 3 and all(g["spec"]["autoscaling"]["enable"] for g in props["extensionScaleGroups"])
    assert (props["scallEnable"], props["initialNodeCount"], props["keyPair"]) == (True, 0, "nodes")
    assert props["extendParams"] == {"marketType": "spot", "spotPrice": "2"}


def test_order_sets_priority_and_never_the_first_flavour_or_zone():
    def fixed(props):
        return props["flavorId"], props["availabilityZone"], props["name"]

    plain, reordered = gpu_pool(), gpu_pool({"types": PI2[::-1]}, {"zones": CCE["zones"][::-1]})
    assert fixed(plain) == fixed(reordered)
    assert (plain["priority"], reordered["priority"]) == (10, 9)
    assert fixed(gpu_pool({"types": ["g6.xlarge.4", *PI2], "primaryType": PI2[0]})) == fixed(plain)


def test_the_name_follows_every_field_that_replaces_a_pool():
    schema = schema_of("huaweicloud:Cce/nodePool:NodePool")
    replacing = {name for name in fields_under(schema, "") if schema[name].get("force_new")}
    assert replacing - set(REPLACING_FIELDS) == {"clusterId", "region", "password"}


def test_the_guides_affinity_on_the_pools_cloud_name_is_judged():
    def selecting(name):
        return findings(
            config(CCE, {"t4": pool(PI2)}, {"w": job(nodeSelector={"cce.cloud.com/cce-nodepool": name})})
        )

    assert selecting(gpu_pool()["name"]) == []
    assert gpu_pool()["name"] in selecting("gpu-130-nodepool-67633")[0].message


def test_attaching_and_asking_about_flavours():
    attached = {**CCE, "existingId": "c1"}
    run = deploy(config(attached, {"t4": pool(PI2)}, {"w": job()}))
    assert [r.name for r in run.resources if r.type.startswith("huaweicloud:")] == ["gpu-t4"]
    asked = update(
        GpuEnvironment.from_config, config({**attached, "checkAvailability": True}, {"t4": pool(PI2)})
    )
    assert (
        verdicts(asked.findings) == {("unavailable-type", "error", "t4")}
        and PI2[1] in asked.findings[0].message
    )


def test_without_the_extra_a_message_names_it():
    code = "import sys, gpupools; sys.modules['pulumi_huaweicloud'] = None; gpupools.CceCluster"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "RunError: CCE needs the extra `cce`" in result.stderr
