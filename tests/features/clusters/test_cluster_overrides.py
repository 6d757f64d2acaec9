"""An override of a cluster fails the rules that the key for the same field would fail."""

import pulumi
import pytest

from gpupools import AckCluster
from gpupools.core.base.names import snake
from gpupools.stack.handover import handover_findings
from gpupools.stack.notes import TOKEN
from gpupools.stack.previous_state import StoredCluster
from gpupools.testing import run_program
from support import CCE, PI2, ZONES, config, deploy, deployment, environment, findings, job, pool, reservation

ACK, AUTO, ACS = {}, {"kind": "ack-auto"}, {"kind": "acs"}
ON, OFF = {"autoMode": {"enabled": True}}, {"autoMode": {"enabled": False}}
MANY_TAGS = {f"t{n}": "x" for n in range(21)}
spellings = pytest.mark.parametrize("spell", [str, snake], ids=["camelCase", "snake_case"])


def stack(cluster, workloads=None, **sections):
    pools = {"acs": reservation(), "cce": pool(PI2)}
    return config(cluster, {"p": pools.get(cluster.get("kind"), pool())}, workloads, **sections)


def overriding(cluster, fields, spell=str):
    return {**cluster, "overrides": {spell(field): value for field, value in fields.items()}}


def rules(values):
    return {finding.rule for finding in findings(values)}


def services(cidr):
    return {"network": {"serviceCidr": cidr}}


@spellings
@pytest.mark.parametrize(
    ("cluster", "keys", "fields"),
    [
        *(
            (cluster, services(cidr), {"serviceCidr": cidr})
            for cluster in (ACK, AUTO, ACS)
            for cidr in ("10.1.0.0/20", "172.19.0.0/28", "8.8.0.0/20", "172.19.0.1/20")
        ),
        *((CCE, services(cidr), {"serviceNetworkCidr": cidr}) for cidr in ("172.16.0.0/20", "8.8.0.0/20")),
        (CCE, {"network": {"podCidr": "10.0.0.0/16"}}, {"containerNetworkCidr": "10.0.0.0/16"}),
        (ACK, {"version": "1.22"}, {"version": "1.22"}),
        (ACS, {"version": "latest"}, {"version": "latest"}),
        (AUTO, {"version": "1.28"}, {"version": "1.28"}),
        (CCE, {"version": "1.25"}, {"clusterVersion": "v1.25"}),
        ({"version": "1.28"}, AUTO, ON),
        ({"keyPair": "login"}, AUTO, ON),
        ({"autoscaler": {"kind": "classic"}}, AUTO, ON),
        (ACK, {"tags": {"aliyun-team": "a"}}, {"tags": {"aliyun-team": "a"}}),
        (ACS, {"tags": MANY_TAGS}, {"tags": MANY_TAGS}),
        ({"keda": {"install": True}}, {"version": "1.32"}, {"version": "1.32"}),
    ],
)
def test_an_override_fails_as_its_key_does(cluster, keys, fields, spell):
    by_key = rules(stack({**cluster, **keys})) - rules(stack(cluster))
    assert by_key
    assert rules(stack(overriding(cluster, fields, spell))) - rules(stack(cluster)) == by_key


@spellings
@pytest.mark.parametrize(
    ("cluster", "fields"),
    [
        (ACK, {"serviceCidr": "192.168.0.0/20", "version": "1.35.7-aliyun.1", "tags": {"team": "a"}}),
        (ACK, {"podCidr": "172.20.0.0/16", "proxyMode": "iptables", "deletionProtection": False}),
        (ACK, {"serviceCidr": None, "tags": None, "version": None}),
        ({"version": "1.28"}, {**ON, "version": "1.35"}),
        (services("10.1.0.0/20"), {"serviceCidr": "192.168.0.0/20"}),
        ({"gpuMonitoring": False}, {"addons": [{"name": "arms-prometheus"}]}),
        (ACS, {"serviceCidr": "192.168.0.0/20"}),
        (CCE, {"clusterVersion": "v1.33", "flavorId": "cce.s2.large"}),
        (CCE, {"containerNetworkCidr": "172.16.0.0/16,172.17.0.0/16"}),
        (CCE, {"containerNetworkType": "eni", "containerNetworkCidr": None}),
    ],
)
def test_a_sound_override_has_no_finding(cluster, fields, spell):
    plain = {"kind": "acs"} if cluster is ACS else CCE if cluster is CCE else {}
    assert rules(stack(overriding(cluster, fields, spell))) == rules(stack(plain))


@spellings
@pytest.mark.parametrize(
    ("cluster", "fields", "rule"),
    [
        (ACK, {"podCidr": "172.19.0.0/16"}, "cidr-overlap"),
        (CCE, {"containerNetworkCidr": "172.16.0.0/16,10.247.0.0/16"}, "cidr-overlap"),
    ],
)
def test_every_pod_range_is_compared(cluster, fields, rule, spell):
    assert rule in rules(stack(overriding(cluster, fields, spell)))


@spellings
def test_intelligent_pools_need_the_auto_mode_that_is_sent(spell):
    intelligent = {"p": pool(mode="intelligent")}
    without_auto_mode = rules(config(ACK, intelligent)) - rules(config(AUTO, intelligent))
    assert without_auto_mode
    assert without_auto_mode <= rules(config(overriding(AUTO, OFF, spell), intelligent))
    assert not without_auto_mode & rules(config(overriding(ACK, ON, spell), intelligent))


@spellings
@pytest.mark.parametrize(
    ("cluster", "fields"), [(ACK, {"slbInternetEnabled": True}), (CCE, {"eip": "203.0.113.7"})]
)
def test_an_override_settles_how_the_api_is_reached(cluster, fields, spell):
    unset = {**cluster, "publicApi": None}
    assert "api-access" in rules(stack(unset, {"w": job()}))
    assert "api-access" not in rules(stack(overriding(unset, fields, spell), {"w": job()}))


def test_storage_and_scaling_need_the_version_that_is_sent():
    old = overriding(ACK, {"version": "1.24"})
    [storage] = findings(stack(old, storage={"s": {"oss": {"bucket": "weights"}}}))
    assert "needs Kubernetes 1.26" in storage.message
    scaled = deployment(port=80, scale={"min": 1, "max": 2, "requestsPerReplica": 4})
    assert any("needs Kubernetes 1.34" in finding.message for finding in findings(stack(old, {"w": scaled})))


def test_a_finding_points_at_the_override_as_it_was_written():
    [finding] = findings(stack(overriding(ACK, {"service_cidr": "172.19.0.0/28"})))
    assert finding.path == ("cluster", "overrides", "service_cidr")


def test_the_note_tells_the_review_and_the_pack_what_is_sent():
    run = deploy(stack(overriding(ACK, {"pod_cidr": "172.20.0.0/16", "version": "1.35.7-aliyun.1"})))
    [facts] = [r.props["note"]["facts"] for r in run.resources if "facts" in r.props.get("note", {})]
    assert facts["overlays"]["overrides.pod_cidr"] == "172.20.0.0/16"
    assert facts["least_minor"] == facts["most_minor"] == 35


def test_a_constructor_refuses_what_check_refuses():
    args = overriding({"zones": ZONES}, {"service_cidr": "172.19.0.0/28"})
    run = run_program(lambda: AckCluster("gpu", args))
    assert not run.resources and "/16 to /24" in run.findings[0].message


def test_an_override_that_is_an_output_is_not_refused():
    def program():
        fields = {"serviceCidr": "192.168.0.0/20", "version": "1.35.7-aliyun.1", "tags": {"team": "a"}}
        outputs = {field: pulumi.Output.from_input(value) for field, value in fields.items()}
        AckCluster("gpu", overriding({"zones": ZONES}, outputs))

    assert run_program(program).of_type("ManagedKubernetes")


@spellings
def test_an_override_cannot_make_a_public_api_server_private(spell):
    state = {
        "component": {"type": f"{TOKEN}AckCluster", "inputs": {"note": {"cluster": "gpu"}}},
        "cluster": {
            "type": "alicloud:cs/managedKubernetes:ManagedKubernetes",
            "parent": "component",
            "inputs": {"slbInternetEnabled": True},
        },
    }
    private = environment(stack(overriding(ACK, {"slbInternetEnabled": False}, spell)))
    [finding] = handover_findings(private, StoredCluster(state, "gpu"))
    assert finding.rule == "refused-change"
