"""The pods that each kind of resource holds, and what is said of those that cannot be read."""

import pulumi
import pulumi_kubernetes as k8s
import pytest

from gpupools import GpuEnvironment
from gpupools.core.base.properties import UNKNOWN
from gpupools.core.kube.pod_templates.kinds import READERS
from gpupools.testing import run_program
from support import A10, ROOT, config, deployment, findings, verdicts
from support.raw_workloads import (
    CPU,
    GPU,
    KINDS,
    OURS,
    PYTORCH,
    T,
    bare,
    facts,
    judged,
    resource,
    roles,
    template,
)


def described(pod):
    flags = [flag for flag in ("together", "finishes") if getattr(pod, flag)]
    bounds = [f"{bound}={getattr(pod, bound)}" for bound in ("least", "most") if getattr(pod, bound)]
    return " ".join([pod.role, str(pod.replicas), *flags, *bounds]).strip()


@pytest.mark.parametrize(("kind", "spec", "expected"), KINDS)
def test_the_pods_of_each_kind(kind, spec, expected):
    found = facts(resource(kind, {"metadata": {"namespace": "ml"}, "spec": spec}))
    assert [described(pod) for pod in found.pods] == expected
    assert {(pod.name, pod.namespace, pod.needs.requests) for pod in found.pods} <= {("w", "ml", ((GPU, 1),))}
    assert found.unread == []


def test_every_kind_is_tested_and_documented():
    tested = {(kind.partition("/")[0].replace("core", ""), kind.partition(":")[2]) for kind, _, _ in KINDS}
    assert tested == set(READERS)
    assert [kind for _, kind in READERS if kind not in (ROOT / "docs" / "manifests.md").read_text()] == []


def test_a_count_is_named_by_the_resources_own_field():
    [pod] = facts(resource(PYTORCH, {"spec": roles("pytorchReplicaSpecs", Worker=3)})).pods
    assert (pod.kind, pod.count_field) == ("PyTorchJob", "spec.pytorchReplicaSpecs.Worker.replicas")


def test_a_list_is_read_item_by_item_and_a_patch_is_no_workload():
    items = [{"spec": {"template": CPU}}, {"kind": "Deployment", "spec": {"template": T}}]
    found = facts(
        resource("apps/v1:DeploymentList", {"items": items}),
        resource("apps/v1:DeploymentPatch", {"spec": {"template": T}}, "patch"),
    )
    assert [(pod.name, pod.kind) for pod in found.pods] == [("w[1]", "Deployment")]
    assert [unread.name for unread in found.unread] == ["patch"]


UNREAD = [
    (bare(template({"nvidia.com/mig-1g.10gb": 1})), "nvidia.com/mig-1g.10gb"),
    (bare(template({"amd.com/gpu": 1})), "amd.com/gpu"),
    (bare(template({"huawei.com/ascend-1980": 1})), "huawei.com/ascend-1980"),
    (bare(template({"cpu": 1}, resourceClaims=[{"name": "g", "resourceClaimName": "g"}])), "DRA"),
    (bare(template({GPU: 8}, {"alibabacloud.com/eci": "true"})), "virtual nodes"),
    (bare(template({GPU: 8}, {"alibabacloud.com/acs": "true"})), "virtual nodes"),
    (bare(template({GPU: 8}, {"alibabacloud.com/compute-class": "gpu"})), "virtual nodes"),
    (bare(template({GPU: 8}, nodeSelector={"type": "virtual-kubelet"})), "virtual nodes"),
    (bare(template({GPU: 8}, annotations={"alibabacloud.com/burst-resource": "eci_only"})), "virtual nodes"),
    (resource("helm.sh/v3:Release", {"name": "keda"}), "Helm release"),
    (resource("helm.sh/v3:Release", {"name": "vllm"}, under=OURS), "Helm release"),
    (resource("helm.sh/v4:Chart", {}), "none of the objects"),
    (resource("yaml/v2:ConfigFile", {}), "none of the objects"),
    (resource("kustomize/v2:Directory", {}), "none of the objects"),
    (resource("apps.kruise.io/v1alpha1:CloneSet", {"spec": {"template": T}}), "limits.nvidia.com/gpu"),
    (resource("example.com/v1:Spark", {"spec": {"executor": {"numGpus": 1}}}), "spec.executor.numGpus"),
    (resource("kubeai.org/v1:Model", {"spec": {"resourceProfile": "nvidia-gpu-l4:1"}}), "resourceProfile"),
    (resource("example.com/v1:Thing", {"spec": UNKNOWN}), "unknown until the update"),
    (resource("trainer.kubeflow.org/v1alpha1:TrainJob", {"spec": {}}), "other objects"),
    (resource("core/v1:ConfigMap", {"data": {"a": "name: nvidia.com/gpu"}}), "data.a"),
    (resource(PYTORCH, {"spec": roles("replicaSpecs", Worker=1)}), "spec.replicaSpecs.Worker"),
    (resource("alicloud:ecs/instance:Instance", {"instanceType": A10[0]}), "outside any pool"),
    (
        resource("alicloud:eci/containerGroup:ContainerGroup", {"containers": [{"gpu": 1}]}),
        "containers[0].gpu",
    ),
]


@pytest.mark.parametrize(("obj", "expected"), UNREAD)
def test_what_cannot_be_judged_is_unchecked_by_name(obj, expected):
    [found] = judged(obj)
    assert (found.rule, found.severity, found.target) == ("not-judged", "unchecked", "w")
    assert expected in found.message


@pytest.mark.parametrize(
    "obj",
    [
        resource("helm.sh/v3:Release", {"name": "kueue"}, under=OURS),
        resource("kueue.x-k8s.io/v1beta2:ClusterQueue", {"spec": {"covered": [GPU]}}, under=OURS),
        resource(
            "example.com/v1:Issuer", {"metadata": {"labels": {GPU: "a"}}, "spec": {"a": "gpupools/pool"}}
        ),
        resource("example.com/v1:Spark", {"spec": {"gpu": 0, "output": "example.com/input"}}),
        resource("core/v1:ConfigMap", {"data": {"gpus": "2"}}),
        resource("core/v1:Secret", {"stringData": {"a": GPU}}),
        resource("apps/v1:Deployment", {}),
        bare(template({"cpu": 1}, tolerations=[{"key": GPU, "operator": "Exists"}])),
        resource("alicloud:ecs/instance:Instance", {"instanceType": "ecs.g7.large", "tags": {"gpu": "no"}}),
        resource("alicloud:cs/autoscalingConfig:AutoscalingConfig", {"gpuUtilizationThreshold": "0.5"}),
        resource("random:index/randomPet:RandomPet", {"keepers": {"gpu": "a"}}),
    ],
)
def test_what_has_no_accelerator_or_is_ours_passes(obj):
    assert judged(obj) == []


def test_a_charts_children_are_judged_in_its_place():
    chart = resource("helm.sh/v4:Chart", {"values": {GPU: 8}}, "chart")
    child = resource("core/v1:Pod", template({GPU: 8}), "chart:w", f"{chart.type}$", chart.urn)
    assert verdicts(judged(chart, child)) == {("unschedulable", "error", "chart:w")}


def policy(unit="eci", **selector):
    spec = {"selector": selector, "units": [{"resource": "ecs"}, {"resource": unit}]}
    return resource("scheduling.alibabacloud.com/v1alpha1:ResourcePolicy", {"spec": spec}, "other")


def named(kind, name, labels=None, **props):
    return resource(f"core/v1:{kind}", {"metadata": {"name": name, "labels": labels or {}}, **props}, "other")


@pytest.mark.parametrize(
    ("pod", "other", "severity"),
    [
        ({"tolerations": [{"key": "virtual-kubelet.io/provider", "operator": "Exists"}]}, None, "unchecked"),
        ({"annotations": {"alibabacloud.com/burst-resource": "eci"}}, None, "unchecked"),
        ({"labels": {"alibabacloud.com/eci": "false"}}, None, "error"),
        ({}, named("NamespacePatch", "default", {"alibabacloud.com/eci": "true"}), "unchecked"),
        ({}, named("Namespace", "ml", {"alibabacloud.com/eci": "true"}), "error"),
        ({}, named("ConfigMapPatch", "eci-profile", data={"selectors": "[…]"}), "unchecked"),
        ({}, named("ConfigMap", "eci-profile", data={"vpcId": "a"}), "error"),
        ({}, policy(app="w"), "unchecked"),
        ({}, policy("acs"), "unchecked"),
        ({}, policy("ecs"), "error"),
        ({}, policy(app="another"), "error"),
    ],
)
def test_a_pod_too_large_for_the_pools_may_have_virtual_nodes(pod, other, severity):
    found = judged(bare(template({GPU: 8}, **pod)), *filter(None, [other]))
    assert [(f.severity, f.target) for f in found] == [(severity, "w")]


def test_a_device_that_an_add_on_may_offer_is_no_error():
    assert "error" not in [f.severity for f in judged(bare(template({GPU: 1, "aliyun/erdma": 1})))]


def test_our_own_workload_may_be_sent_to_virtual_nodes():
    labels = {"spec": {"template": {"metadata": {"labels": {"alibabacloud.com/compute-class": "gpu"}}}}}
    values = config(workloads={"w": deployment(gpus=8, placement="manual", overrides=labels)})
    assert verdicts(findings(values)) == {("not-judged", "unchecked", "w")}


def test_the_pytest_helper_reads_custom_resources_and_names_charts():
    def program():
        opts = pulumi.ResourceOptions(provider=GpuEnvironment.from_config().cluster.provider)
        pod = template(tolerations=[{"operator": "Exists"}])
        specs = {"Master": {"template": pod}, "Worker": {"replicas": 4, "template": pod}}
        spec = {"pytorchReplicaSpecs": specs}
        k8s.apiextensions.CustomResource("train", "kubeflow.org/v1", "PyTorchJob", spec, opts=opts)
        k8s.helm.v4.Chart("chart", chart="./chart", opts=opts)

    assert verdicts(run_program(program, config()).findings) == {
        ("unschedulable", "error", "train"),
        ("not-judged", "unchecked", "chart"),
    }
