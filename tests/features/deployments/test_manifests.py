"""A Deployment's Secret, waits, overrides, load balancer and spread."""

import json

import pytest

from support import (
    CCE,
    PI2,
    FailedDryRun,
    config,
    deploy,
    deployment,
    findings,
    manifest,
    message,
    one,
    pool,
    reservation,
)

ALIBABA = "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-"


def stack(cluster=None, pools=None, **fields):
    return config(cluster, pools, {"web": deployment(**{"port": 8000, **fields})}, secrets={"key": "hunter2"})


def on_cce(**fields):
    return stack(CCE, {"t4": pool(PI2)}, **fields)


def with_container(**fields):
    return {"spec": {"template": {"spec": {"containers": [{"name": "main", **fields}]}}}}


def settings(service, prefix=ALIBABA):
    annotations = service.props["metadata"]["annotations"].items()
    return {key.removeprefix(prefix): value for key, value in annotations if key.startswith(prefix)}


def test_pods_follow_the_name_that_pulumi_gives_their_secret():
    overrides = with_container(envFrom=[{"secretRef": {"name": "web-env"}}, {"secretRef": {"name": "other"}}])
    run = deploy(stack(env={"KEY": {"secret": "key"}}, overrides=overrides), FailedDryRun())
    assert "name" not in one(run, "Secret").props["metadata"]
    [main] = one(run, "Deployment").props["spec"]["template"]["spec"]["containers"]
    assert main["env"][0]["valueFrom"]["secretKeyRef"] == {"name": "gpu-web-env-0a1b", "key": "KEY"}
    assert [source["secretRef"]["name"] for source in main["envFrom"]] == ["gpu-web-env-0a1b", "other"]


@pytest.mark.parametrize(
    ("fields", "create", "update"),
    [
        ({"replicas": 1}, 50, 50),
        ({"replicas": 2}, 50, 95),
        ({"replicas": 4}, 50, 120),
        ({}, 50, 120),
        ({"replicas": 4, "startupTimeout": "3h"}, 210, 210),
        ({"replicas": 4, "rolloutTimeout": "10m"}, 10, 10),
    ],
)
def test_the_wait_is_capped_and_has_a_key(fields, create, update):
    run = deploy(stack(**fields))
    timeouts = run.requests[one(run, "Deployment").urn].customTimeouts
    assert (timeouts.create, timeouts.update) == (f"{create * 60}s", f"{update * 60}s")


def test_every_object_takes_its_fields_back_from_kubectl():
    run = deploy(stack(replicas=2, disruptionBudget=1))
    for kind in ("Deployment", "Service", "PodDisruptionBudget"):
        assert one(run, kind).props["metadata"]["annotations"]["pulumi.com/patchForce"] == "true"


@pytest.mark.parametrize(
    ("theirs", "merged"),
    [
        ({"type": "Recreate"}, None),
        ({"rollingUpdate": {"maxUnavailable": 0}}, {"maxSurge": 1, "maxUnavailable": 0}),
        ({"rolling_update": {"max_surge": 2}}, {"maxSurge": 2, "maxUnavailable": 1}),
    ],
)
def test_our_strategy_gives_way(theirs, merged):
    strategy = manifest(stack(overrides={"spec": {"strategy": theirs}}), "web")["spec"]["strategy"]
    assert strategy.get("rollingUpdate") == merged


@pytest.mark.parametrize(
    ("theirs", "handler"),
    [
        ({"exec": {"command": ["true"]}}, {"exec": {"command": ["true"]}}),
        ({"httpGet": {"path": "/ready"}}, {"httpGet": {"path": "/ready", "port": "main"}}),
        ({"grpc": {"service": "chat"}}, {"grpc": {"service": "chat", "port": 8000}}),
        (
            {"initialDelaySeconds": 0, "periodSeconds": 10},
            {"tcpSocket": {"port": "main"}, "initialDelaySeconds": 0},
        ),
    ],
)
def test_our_probe_handler_gives_way(theirs, handler):
    pod = manifest(stack(overrides=with_container(readinessProbe=theirs)), "web")["spec"]["template"]["spec"]
    assert pod["containers"][0]["readinessProbe"] == {**handler, "periodSeconds": 10, "timeoutSeconds": 5}
    assert "tcpSocket" in pod["containers"][0]["startupProbe"]


@pytest.mark.parametrize(
    ("ports", "numbers", "target"),
    [
        ([{"name": "http", "containerPort": 8000}], [8000], 8000),
        ([{"containerPort": 9090}], [9090], 8000),
        ([{"name": "metrics", "containerPort": 9090}], [8000, 9090], "main"),
    ],
)
def test_our_port_gives_way(ports, numbers, target):
    run = deploy(stack(overrides=with_container(ports=ports)))
    [main] = one(run, "Deployment").props["spec"]["template"]["spec"]["containers"]
    assert [port["containerPort"] for port in main["ports"]] == numbers
    assert main["readinessProbe"]["tcpSocket"]["port"] == target
    assert one(run, "Service").props["spec"]["ports"][0]["targetPort"] == target


@pytest.mark.parametrize(
    ("expose", "address"), [("internal", "intranet"), ({}, "intranet"), ("public", "internet")]
)
def test_a_load_balancer_is_internal_unless_told_otherwise(expose, address):
    service = one(deploy(stack(expose=expose)), "Service")
    assert service.props["spec"]["type"] == "LoadBalancer"
    assert (settings(service)["address-type"], settings(service)["idle-timeout"]) == (address, "900")


def test_one_zone_gets_a_clb_which_is_replaced_to_change_its_type():
    run = deploy(stack({"zones": ["cn-hangzhou-j"]}, expose="internal"))
    service = one(run, "Service")
    assert "loadBalancerClass" not in service.props["spec"]
    assert settings(service) == {"address-type": "intranet", "established-timeout": "900"}
    request = run.requests[service.urn]
    assert request.deleteBeforeReplace and any("address-type" in path for path in request.replaceOnChanges)
    secured = settings(one(deploy(stack(expose={"balancer": "clb", "certificateId": "1"})), "Service"))
    assert (secured["protocol-port"], secured["request-timeout"]) == ("https:443", "180")


@pytest.mark.parametrize(
    ("cluster", "pools", "role"), [(None, None, "nodes"), ({"kind": "acs"}, {"h": reservation()}, "pods")]
)
def test_tls_is_on_an_nlb_in_the_clusters_zones(cluster, pools, role):
    expose = {"certificateId": "1-cn-hangzhou", "annotations": {f"{ALIBABA}idle-timeout": 600}}
    service = one(deploy(stack(cluster, pools, expose=expose)), "Service")
    assert service.props["spec"]["loadBalancerClass"] == "alibabacloud.com/nlb"
    assert service.props["spec"]["ports"] == [{"name": "tcp-443", "port": 443, "targetPort": "main"}]
    assert settings(service) == {
        "address-type": "intranet",
        "cert-id": "1-cn-hangzhou",
        "idle-timeout": "600",
        "protocol-port": "tcpssl:443",
        "zone-maps": ",".join(f"cn-hangzhou-{zone}:vsw-gpu{role}cnhangzhou{zone}" for zone in "jk"),
    }


@pytest.mark.parametrize(
    ("fields", "created"),
    [
        ({"serviceType": "LoadBalancer"}, "inner"),
        ({"expose": "public"}, "public"),
        ({"expose": {"annotations": {"kubernetes.io/elb.id": "elb-1"}}}, None),
    ],
)
def test_cce_is_told_which_load_balancer_to_use(fields, created):
    elb = settings(one(deploy(on_cce(**fields)), "Service"), "kubernetes.io/elb.")
    assert json.loads(elb.get("autocreate", "{}")).get("type") == created
    assert elb["class"] == "union" and ("id" in elb) == (created is None)


def test_spread_is_required_and_joins_the_authors_affinity():
    theirs = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "kubernetes.io/hostname"}
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    values = stack(replicas=2, spread="nodes", affinity={"podAntiAffinity": {required: [theirs]}})
    affinity = manifest(values, "web")["spec"]["template"]["spec"]["affinity"]
    apart = [term["labelSelector"]["matchLabels"]["app"] for term in affinity["podAntiAffinity"][required]]
    assert apart == ["web", "db"] and "nodeAffinity" in affinity
    values = stack(replicas=2, spread="zones")
    [zones] = manifest(values, "web")["spec"]["template"]["spec"]["topologySpreadConstraints"]
    assert (zones["minDomains"], zones["whenUnsatisfiable"]) == (2, "DoNotSchedule")
    assert {finding.rule for finding in findings(values)} <= {"plain-secret"}


@pytest.mark.parametrize(
    ("cluster", "fields", "said"),
    [
        (None, {"expose": "internal", "port": None}, "is required with expose"),
        (None, {"expose": "internal", "serviceType": "NodePort"}, "cannot go with expose"),
        (None, {"expose": "interal"}, "Did you mean internal?"),
        ({"zones": ["cn-hangzhou-j"]}, {"expose": {"certificateId": "1"}}, "vSwitches in two zones"),
        ({"zones": ["cn-hangzhou-j"]}, {"spread": "zones"}, "have one zone"),
    ],
)
def test_mistakes_are_named(cluster, fields, said):
    assert said in message(stack(cluster, **fields), "invalid-config")
