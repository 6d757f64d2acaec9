"""Tests the pack's gRPC service, by sending it raw resources as the engine does."""

import pytest

from gpupools.core.base.properties import UNKNOWN
from gpupools.core.catalog.machines import Catalog
from support import A10, waiver
from support.pack import analyze

POOL, JOB, DEPLOYMENT = (
    "alicloud:cs/nodePool:NodePool",
    "kubernetes:batch/v1:Job",
    "kubernetes:apps/v1:Deployment",
)
IMAGE = "registry.example.com/app:1"
CLUSTER = "alicloud:cs/managedKubernetes:ManagedKubernetes"
EXCLUDED = ["gn5", "gn5i", "gn6v", "gn6e", "gn8v-tee", "ebmgn9ge", "ebmgn9gc"]
NAMESAKES = "gn6i gn5t ebmgn6v ebmgn6e gn8v gn8v-tdx ebmgn8v gn9g gn9gc ebmgn9g ebmgn9ge-1.5t".split()


def raw_pool(**fields):
    return POOL, {
        "instanceTypes": A10,
        "vswitchIds": [UNKNOWN, UNKNOWN],
        "scalingConfig": {"minSize": 0, "maxSize": 2},
        "taints": [{"key": "gpu", "value": "yes"}],
        **fields,
    }


def raw_workload(kind=JOB, limits=None, pod=None, labels=None, **spec):
    container = {"name": "c", "image": IMAGE, "resources": {"limits": limits or {"nvidia.com/gpu": 1}}}
    pod = {"containers": [container], "tolerations": [{"key": "gpu", "operator": "Exists"}], **(pod or {})}
    if kind == JOB:
        pod["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": {"app": "w"}}
    return kind, {
        "spec": {"template": {"metadata": {"labels": {"app": "w", **(labels or {})}}, "spec": pod}, **spec}
    }


def intelligent_pool_of(family):
    name = next(m.name for m in Catalog().machines("alicloud") if m.family == family and not m.refusal)
    return raw_pool(instanceTypes=[name], autoMode={"enabled": True})


def mandatory(reports):
    return [(where, words) for where, level, words in reports if level == "mandatory"]


@pytest.mark.parametrize("family", EXCLUDED)
def test_a_resource_policy_stops_each_excluded_family(family):
    assert mandatory(analyze(p=intelligent_pool_of(family))) == [("resource", "error [excluded-family] p")]


@pytest.mark.parametrize("family", NAMESAKES)
def test_near_namesakes_pass(family):
    assert mandatory(analyze(p=intelligent_pool_of(family))) == []


def test_a_sound_raw_program_has_no_finding_and_cpu_resources_are_not_judged():
    cpu_pool = raw_pool(instanceTypes=["ecs.g7.xlarge"], taints=[], vswitchIds=["vsw-1"])
    assert (
        analyze(p=raw_pool(), w=raw_workload(), cpu=cpu_pool, web=raw_workload(DEPLOYMENT, {"memory": 1}))
        == []
    )


def test_a_raw_pod_that_no_raw_pool_takes():
    workload = raw_workload(pod={"tolerations": [{"key": "gpu", "value": "no"}]})
    assert analyze(w=workload, p=raw_pool()) == [("stack", "mandatory", "error [unschedulable] w")]


def test_an_unknown_value_leaves_the_known_ones_mandatory():
    props = raw_pool(
        instanceTypes=[UNKNOWN, "ecs.gn6v-c8g1.2xlarge"], autoMode={"enabled": True}, labels=UNKNOWN
    )
    reports = analyze(p=props)
    assert mandatory(reports) == [("resource", "error [excluded-family] p")]
    assert ("stack", "advisory", "unchecked [excluded-family] p") in reports


def test_an_unknown_maximum_is_not_checked_and_never_passed():
    reports = analyze(p=raw_pool(scalingConfig={"maxSize": UNKNOWN}), w=raw_workload(DEPLOYMENT, replicas=9))
    assert reports == [("stack", "advisory", "unchecked [exceeds-capacity] w")]


def test_an_unknown_request_does_not_hide_a_known_misfit():
    workload = raw_workload(limits={"nvidia.com/gpu": 2, "memory": UNKNOWN})
    assert mandatory(analyze(p=raw_pool(), w=workload)) == [("stack", "error [unschedulable] w")]


def test_with_no_pool_in_the_program_a_pod_is_unchecked():
    assert analyze(w=raw_workload()) == [("stack", "advisory", "unchecked [unschedulable] w")]


def test_the_guides_job_on_spot_and_a_default_rollout_on_a_full_pool():
    reports = analyze(
        p=raw_pool(spotStrategy="SpotAsPriceGo"),
        train=raw_workload(backoffLimit=0, ttlSecondsAfterFinished=3600),
        serve=raw_workload(DEPLOYMENT, replicas=2),
    )
    assert reports == [
        ("resource", "advisory", "warning [job-ttl] train"),
        ("stack", "advisory", "warning [exceeds-capacity] serve"),
        ("stack", "advisory", "warning [spot-job-no-retry] train"),
        ("stack", "advisory", "warning [starved-job] train"),
    ]


def test_the_acs_guides_job_lacks_its_class_and_asks_for_one_byte():
    selector = {"nodeSelector": {"alibabacloud.com/gpu-model-series": "gpu-example"}}
    assert analyze(w=raw_workload(limits={"cpu": 1, "memory": 1, "nvidia.com/gpu": 1}, pod=selector)) == [
        ("resource", "advisory", "warning [tiny-memory] w"),
        ("stack", "mandatory", "error [unschedulable] w"),
    ]


def test_a_raw_cluster_is_judged_through_its_links():
    reports = analyze(
        {"c": {"vswitchIds": ["s"]}, "s": {"vpcId": ["v"]}, "p": {"clusterId": ["c"]}},
        v=("alicloud:vpc/network:Network", {"cidrBlock": "172.16.0.0/12"}),
        s=("alicloud:vpc/switch:Switch", {"cidrBlock": "172.16.0.0/20"}),
        c=(CLUSTER, {}),
        p=raw_pool(autoMode={"enabled": True}),
    )
    assert reports == [
        ("stack", "advisory", "warning [no-gpu-monitoring] cluster"),
        ("stack", "mandatory", "error [auto-mode-setting] p"),
        ("stack", "mandatory", "error [cidr-overlap] cluster"),
    ]


def test_a_raw_cce_pool():
    props = {
        "flavorId": "pi2.2xlarge.4",
        "availabilityZone": "cn-north-4a",
        "scallEnable": True,
        "maxNodeCount": 1,
    }
    reports = analyze(
        p=("huaweicloud:Cce/nodePool:NodePool", props), w=raw_workload(limits={"nvidia.com/gpu": 2})
    )
    assert sorted(words.split()[1] for _, _, words in reports) == [
        "[single-instance-type]",
        "[single-zone]",
        "[unschedulable]",
        "[untainted-pool]",
    ]


def test_waivers_in_the_stacks_config_cover_raw_resources(monkeypatch):
    config = {"gpupools:policy": {"waivers": [waiver("excluded-family", "a")]}}
    monkeypatch.setattr("gpupools.runtime.pulumi_compat.get_config_env", lambda: config)
    reports = analyze(a=intelligent_pool_of("gn6v"), b=intelligent_pool_of("gn6v"))
    assert mandatory(reports) == [("resource", "error [excluded-family] b")]
    assert ("stack", "advisory", "waived [excluded-family] a") in reports


def test_a_malformed_manifest_is_stopped_on_its_own_and_custom_kinds_are_judged_with_the_stack():
    template = raw_workload(limits={"nvidia.com/gpu": 2})[1]["spec"]["template"]
    spec = {"tfReplicaSpecs": {"Worker": {"replicas": UNKNOWN, "template": template}}}
    reports = analyze(
        p=raw_pool(),
        bad=raw_workload(backoffLimit=-1),
        train=("kubernetes:kubeflow.org/v1:TFJob", {"spec": spec}),
        release=("kubernetes:helm.sh/v3:Release", {"chart": "vllm"}),
    )
    assert reports == [
        ("resource", "mandatory", "error [invalid-manifest] bad"),
        ("stack", "advisory", "unchecked [not-judged] release"),
        ("stack", "mandatory", "error [unschedulable] train"),
    ]
