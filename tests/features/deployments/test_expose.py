"""Nothing is public unless the file says so, and `allowFrom` limits who may connect."""

import pytest

from gpupools import GpuEnvironment
from gpupools.runtime import previous_state
from support import (
    CCE,
    PI2,
    ZONES,
    config,
    deploy,
    deployment,
    findings,
    one,
    pool,
    reservation,
    update,
    verdicts,
    waiver,
)
from support.plans import states_of

ACK = "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-"
OFFICE = ["203.0.113.0/24", "198.51.100.7"]
MODEL = {
    "model": "Qwen/Qwen2.5-7B-Instruct",
    "image": "registry.example.com/vllm-openai:v0.11.0",
    "contextLength": 8192,
    "env": {"VLLM_API_KEY": {"secretKeyRef": {"name": "keys", "key": "vllm"}}},
}
SWITCHES = dict(zip(ZONES, ("vsw-1", "vsw-2"), strict=True))


def serving(expose, cluster=None, pools=None):
    return config(cluster, pools, {"web": deployment(port=22, replicas=1, expose=expose)})


def errors(values):
    return [finding.message for finding in findings(values) if finding.severity == "error"]


def annotations(run):
    return one(run, "Service").props["metadata"]["annotations"]


def remember(monkeypatch, state):
    monkeypatch.setattr(previous_state, "_exported", lambda: state)


@pytest.mark.parametrize(("cluster", "pools"), [({}, None), ({"kind": "acs"}, {"p": reservation()})])
def test_a_bare_load_balancer_is_refused_with_the_keys_that_keep_it(cluster, pools):
    [error] = errors(config(cluster, pools, {"web": deployment(port=80, serviceType="LoadBalancer")}))
    assert "expose: {type: public, balancer: clb}" in error and "expose: internal" in error


def test_those_keys_do_not_replace_a_service_that_exists(monkeypatch):
    def replacing(run):
        return " ".join(run.requests[one(run, "Service").urn].replaceOnChanges)

    public = serving({"type": "public", "balancer": "clb"})
    state = states_of(serving({"type": "internal", "balancer": "clb"}))
    remember(monkeypatch, state)
    assert "address-type" in replacing(deploy(public))
    [service] = [entry["inputs"] for entry in state.values() if entry["type"].endswith(":Service")]
    service["metadata"]["annotations"] = {}
    assert "address-type" not in replacing(deploy(public))
    assert "address-type" in replacing(deploy(serving({"type": "internal", "balancer": "clb"})))


def test_a_public_model_server_is_an_error_whatever_its_key_until_it_is_limited_or_waived():
    def judged(expose, **sections):
        return verdicts(findings(config(workloads={"chat": {**MODEL, "expose": expose}}, **sections)))

    assert judged("public") == {("public-model-server", "error", "chat")}
    assert judged({"type": "public", "allowFrom": ["0.0.0.0/1"]}) == judged("public")
    assert judged({"type": "public", "allowFrom": OFFICE}) == judged("internal") == set()
    policy = {"waivers": [waiver("public-model-server", "chat")]}
    assert judged("public", policy=policy) == {("public-model-server", "waived", "chat")}


@pytest.mark.parametrize(
    ("values", "severity"),
    [
        (serving("public"), "warning"),
        (serving("public", CCE, {"p": pool(PI2)}), "warning"),
        # An NLB ignores an ACL.
        (
            serving({"type": "public", "annotations": {f"{ACK}acl-status": "on", f"{ACK}acl-type": "white"}}),
            "warning",
        ),
        (serving({"type": "public", "annotations": {f"{ACK}security-group-ids": "sg-1"}}), "unchecked"),
    ],
)
def test_any_other_open_port_is_reported_offline(values, severity):
    [finding] = findings(values)
    assert (finding.rule, finding.severity) == ("public-exposure", severity) and "port 22" in finding.message


@pytest.mark.parametrize(("cluster", "pools"), [({}, None), ({"kind": "acs"}, {"p": reservation()})])
def test_an_nlb_gets_a_security_group_that_denies_everyone_else(cluster, pools):
    run = deploy(serving({"type": "public", "allowFrom": OFFICE}, cluster, pools))
    rules = run.of_type("SecurityGroupRule")
    assert {(r.props["cidrIp"], r.props["policy"], r.props["priority"]) for r in rules} == {
        ("203.0.113.0/24", "accept", 1),
        ("198.51.100.7/32", "accept", 1),
        ("0.0.0.0/0", "drop", 100),
    }
    assert annotations(run)[f"{ACK}security-group-ids"] == rules[0].props["securityGroupId"]
    assert {rule.urn for rule in rules} <= set(run.requests[one(run, "Service").urn].dependencies)
    assert run.findings == []


def test_a_clb_gets_a_list_that_is_filled_before_its_service_is_made():
    run = deploy(serving({"type": "public", "balancer": "clb", "allowFrom": OFFICE}))
    entries, written = run.of_type("AclEntryAttachment"), annotations(run)
    assert {entry.props["entry"] for entry in entries} == {"203.0.113.0/24", "198.51.100.7/32"}
    assert [written[f"{ACK}acl-{key}"] for key in ("status", "type", "id")] == [
        "on",
        "white",
        entries[0].props["aclId"],
    ]
    assert {entry.urn for entry in entries} <= set(run.requests[one(run, "Service").urn].dependencies)


@pytest.mark.parametrize(
    ("balancer", "kind", "entry"),
    [("clb", "Acl", "AclEntryAttachment"), ("nlb", "SecurityGroup", "SecurityGroupRule")],
)
def test_a_list_that_is_attached_is_emptied_and_not_deleted(monkeypatch, balancer, kind, entry):
    everyone = serving({"balancer": balancer})
    assert deploy(everyone).of_type(kind) == []
    remember(monkeypatch, states_of(serving({"balancer": balancer, "allowFrom": ["10.1.0.0/16"]})))
    run = update(GpuEnvironment.from_config, everyone, None)
    assert one(run, kind) and run.of_type(entry) == []


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (serving({"allowFrom": OFFICE}, CCE, {"p": pool(PI2)}), "cannot be honoured on CCE"),
        (
            serving({"allowFrom": OFFICE}, {"existingId": "c1", "network": {"vswitchIds": SWITCHES}}),
            "network.vpcId",
        ),
        (serving({"allowFrom": ["0.0.0.0/1", "128.0.0.0/1"]}), "admits every address"),
        (serving({"allowFrom": ["203.0.113.7/24"]}), "Did you mean 203.0.113.0/24?"),
        (serving({"allowFrom": ["0.0.0.0"]}), "is no client's address"),
        (config(workloads={"w": deployment(port=80, allowFrom=OFFICE)}), "It goes under expose"),
        (serving({"allowFrom": ["2001:db8::/32"]}), "is not an IPv4 address"),
        (serving({"allowFrom": [f"10.0.0.{host}" for host in range(101)]}), "Keep at most 100"),
        (serving({"allowFrom": OFFICE, "annotations": {f"{ACK}acl-status": "off"}}), "would undo allowFrom"),
        (serving({"annotations": {f"{ACK}address-type": "internet"}}), "makes the load balancer public"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_limit_that_cannot_hold_is_refused(values, said):
    [error] = errors(values)
    assert said in error
