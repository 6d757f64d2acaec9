"""`scale` on KEDA, and a pool's spare GPUs."""

import pytest

from gpupools import AckCluster, GpuDeployment, GpuNodePool, SharedCluster
from gpupools.features.cost.estimate import stack_cost
from support import (
    CCE,
    EIGHT_GPUS,
    PI2,
    ZONES,
    config,
    deploy,
    deployment,
    environment,
    findings,
    message,
    one,
    pool,
    update,
)

REQUESTS = {"max": 4, "requestsPerReplica": 16}
HOURS = {"start": "08:30", "end": "24:00"}
PROMETHEUS = {"address": "http://prometheus.monitoring:9090", "username": "id", "passwordSecret": "key"}
REGION = {"alicloud:region": "cn-hangzhou"}


def stack(scale, cluster=None, pools=None, **fields):
    workloads = {"web": deployment(port=8000, scale=scale, **fields)}
    return config(cluster, pools, workloads, secrets={"key": "hunter2"})


def waits_for(run, kind, name=None):
    urns = run.requests[one(run, kind, name).urn].dependencies
    return {urn.split("::")[2].rpartition(":")[2] for urn in urns}


def test_nothing_is_installed_unasked():
    run = deploy(stack(None))
    assert run.of_type("Release") == run.of_type("ScaledObject") == run.of_type("PriorityClass") == []


def test_requests_in_flight_are_read_from_the_pods():
    run = deploy(stack(REQUESTS, namespace="serving"))
    spec = one(run, "ScaledObject").props["spec"]
    assert (spec["scaleTargetRef"], spec["minReplicaCount"], spec["maxReplicaCount"]) == (
        {"name": "web"},
        1,
        4,
    )
    assert {t["name"]: t["metadata"]["valueLocation"] for t in spec["triggers"]} == {
        "running": "vllm:num_requests_running",
        "waiting": "vllm:num_requests_waiting",
    }
    assert spec["triggers"][0]["metadata"]["url"] == "http://web.serving.svc:8000/metrics"
    modifiers = spec["advanced"]["scalingModifiers"]
    assert (modifiers["formula"], modifiers["target"]) == ("running + waiting", "16")
    assert list(run.requests[one(run, "Deployment").urn].ignoreChanges) == ["spec.replicas"]


def test_keda_outlives_its_objects_and_the_cpu_nodes_outlive_keda():
    run = deploy(stack(REQUESTS))
    assert {"Release", "Deployment"} <= waits_for(run, "ScaledObject")
    assert {"NodePool", "KubernetesAddon"} <= waits_for(run, "Release")
    values = one(run, "Release").props["values"]
    assert values["image"]["webhooks"]["registry"] == "registry-cn-hangzhou-vpc.ack.aliyuncs.com"


def test_hours_wake_it_from_zero():
    run = deploy(stack({**REQUESTS, "min": 0, "hours": {**HOURS, "replicas": 2}}))
    spec = one(run, "ScaledObject").props["spec"]
    hours = {"start": "30 8 * * *", "end": "0 0 * * *", "timezone": "Asia/Shanghai", "desiredReplicas": "2"}
    assert spec["triggers"][0] == {"type": "cron", "metadata": hours}
    assert "advanced" not in spec and one(run, "Deployment").props["spec"]["replicas"] == 0
    assert one(run, "Service").props["metadata"]["annotations"]["pulumi.com/skipAwait"] == "true"


def test_prometheus_gets_a_monitor_and_its_credentials_stay_with_keda():
    run = deploy(stack(REQUESTS, {"keda": {"prometheus": PROMETHEUS}}, namespace="serving"))
    [trigger] = one(run, "ScaledObject").props["spec"]["triggers"]
    assert (
        trigger["metadata"]["authModes"] == "basic" and 'namespace="serving"' in trigger["metadata"]["query"]
    )
    credentials = one(run, "ClusterTriggerAuthentication").props
    assert trigger["authenticationRef"]["name"] == credentials["metadata"]["name"]
    assert [entry["key"] for entry in credentials["spec"]["secretTargetRef"]] == ["username", "password"]
    assert one(run, "Secret").props["metadata"]["namespace"] == "kube-system"
    assert one(run, "PodMonitor").props["spec"]["podMetricsEndpoints"][0]["port"] == "main"


def test_the_chart_and_its_images_can_be_overridden():
    keda = {"chart": "oci://r.example.com/keda", "imageRegistry": "r.example.com", "values": {"a": "b"}}
    release = one(deploy(stack(REQUESTS, {**CCE, "keda": keda}, {"t4": pool(PI2)})), "Release").props
    assert release["chart"] == keda["chart"] and release["values"].keys() == {"image", "a"}
    assert release["values"]["image"]["keda"] == {"registry": "r.example.com"}


@pytest.mark.parametrize(("keda", "releases"), [({}, 1), ({"install": False}, 0)])
def test_lone_constructors_share_one_keda(keda, releases):
    def program():
        cluster = AckCluster("ml", {"zones": ZONES, "publicApi": True, "keda": keda})
        GpuNodePool("a10", {"cluster": cluster, **pool(maxNodes=8)})
        for name in ("one", "two"):
            GpuDeployment(name, {"cluster": cluster, "image": "serve:1", "port": 80, "scale": REQUESTS})

    run = update(program, REGION)
    assert (len(run.of_type("Release")), len(run.of_type("ScaledObject"))) == (releases, 2)


def test_another_stack_must_provide_keda():
    def program():
        export = {"version": 1, "clusterId": "c1", "cluster": {"zones": ZONES}, "pools": {"a10": pool()}}
        shared = SharedCluster("shared", {"export": export, "kubeconfig": "{}"})
        GpuDeployment("web", {"cluster": shared, "image": "serve:1", "port": 80, "scale": REQUESTS})

    [finding] = update(program, REGION).findings
    assert "on the platform stack's cluster" in finding.message


def test_an_attached_cluster_must_say_whether_it_has_keda():
    values = {**stack(REQUESTS), "gpupools:cluster": {"existingId": "c1"}, "gpupools:pools": {}}
    assert "set keda.install" in message(values, "invalid-config")


@pytest.mark.parametrize(
    ("scale", "cluster", "said"),
    [
        ({**REQUESTS, "min": 0}, None, "nothing could wake it"),
        ({**REQUESTS, "min": 5}, None, "is more than max"),
        ({"max": 2}, None, "nothing to scale by"),
        ({"max": 2, "hours": {**HOURS, "replicas": 3}}, None, "is more than max"),
        ({"max": 2, "hours": {**HOURS, "end": "8:30"}}, None, "the same as start"),
        ({"max": 2, "hours": {**HOURS, "end": "25:00"}}, None, "is not a time"),
        ({"max": 2, "hours": {**HOURS, "end": "0 18 * * 1-5"}}, None, "Name them in both"),
        ({"max": 2, "hours": {**HOURS, "end": "0 18 * * 7"}}, None, "not a valid day of the week"),
        ({"max": 2, "hours": {**HOURS, "timeZone": "Asia/Shangai"}}, None, "Did you mean Asia/Shanghai?"),
        ({**REQUESTS, "query": "sum(x)"}, None, "needs a Prometheus"),
        (REQUESTS, {"version": "1.33"}, "needs Kubernetes 1.34"),
        (REQUESTS, {"keda": {"prometheus": {**PROMETHEUS, "passwordSecret": "x"}}}, "names nothing"),
        (REQUESTS, {"keda": {"prometheus": {**PROMETHEUS, "username": None}}}, "give username"),
    ],
)
def test_mistakes_are_named(scale, cluster, said):
    assert said in message(stack(scale, cluster), "invalid-config")


def test_cce_needs_a_chart():
    assert "keda.chart" in message(stack(REQUESTS, CCE, {"t4": pool(PI2)}), "invalid-config")


def test_the_maximum_counts_in_capacity():
    assert "exceeds-capacity" not in {finding.rule for finding in findings(stack(REQUESTS))}
    assert "exceeds-capacity" in {finding.rule for finding in findings(stack({**REQUESTS, "max": 5}))}


def test_spare_gpus_lie_together_under_placeholders_that_yield():
    run = deploy(config(pools={"Big_1": pool(EIGHT_GPUS, spareGpus=12)}))
    spec, priority = one(run, "Deployment").props["spec"], one(run, "PriorityClass").props
    pod = spec["template"]["spec"]
    assert (spec["replicas"], pod["containers"][0]["resources"]["limits"]) == (3, {"nvidia.com/gpu": "4"})
    assert pod["nodeSelector"] == {"gpupools/pool": "Big_1"} and pod["tolerations"]
    assert pod["priorityClassName"] == priority["metadata"]["name"] and priority["value"] < 0
    assert {"PriorityClass", "NodePool"} <= waits_for(run, "Deployment")


def test_spare_gpus_cost_money_and_take_nobodys_room():
    def steady(spare):
        values = config(pools={"a10": pool(spareGpus=spare)}, workloads={"web": deployment(replicas=2)})
        assert findings(values) == []
        return stack_cost(environment(values).facts).steady

    assert steady(1) == pytest.approx(1.5 * steady(0))
    assert steady(4) == pytest.approx(2 * steady(0))


@pytest.mark.parametrize(
    ("cluster", "entry", "said"),
    [
        (None, pool(spareGpus=5), "more than the pool's 4"),
        (None, pool(spareGpus=1, gpuSharing=True), "offers none"),
        (CCE, pool(PI2, spareGpus=1), "cannot be honoured"),
    ],
)
def test_spare_gpus_that_cannot_be_held_are_refused(cluster, entry, said):
    assert said in message(config(cluster, {"gpu": entry}), "invalid-config")
