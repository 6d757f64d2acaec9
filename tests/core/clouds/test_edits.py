"""What each cloud says of an edit that its provider plans as an update."""

import pytest

from gpupools.core.base.properties import UNKNOWN
from gpupools.core.clouds.registry import ACK, CCE
from support import CCE as CCE_CLUSTER
from support import PI2, config, environment, pool

ADDON = "alicloud:cs/kubernetesAddon:KubernetesAddon"
ONLY = {"upgradePolicy": {"controlPlaneOnly": True}}
PREPAID = {"prepaid": True, "minNodes": 4}
KEY = {"encryptionProviderKey": "k"}


def says(risks):
    return "\n".join(f"{found.rule.name if found.rule else 'note'}: {found.message}" for found in risks)


def findings_in(risks):
    return [found.rule.name for found in risks if found.rule]


def properties(fields, cluster=None):
    return environment(config(cluster, {"p": pool(**fields)})).pools["p"].properties


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1.34.10-aliyun.1", "1.35.7-aliyun.1", []),
        ("1.34.9-aliyun.1", "1.34.10-aliyun.1", []),
        ("1.34", "1.34.10-aliyun.1", []),
        ("1.34.10-aliyun.1", "1.34", []),
        (None, "1.34.10-aliyun.1", []),
        ("1.34.10-aliyun.1", UNKNOWN, []),
        ("1.34.10-aliyun.1", "1.34.9-aliyun.1", ["refused-change"]),
        ("1.34.10-aliyun.1", "1.33", ["refused-change"]),
        ("1.34.10-aliyun.1", "1.36.2-aliyun.1", ["refused-change"]),
    ],
)
def test_a_version(old, new, expected):
    assert (
        findings_in(ACK.update_risks(ACK.cluster_type, {"version": old}, {"version": new, **ONLY}))
        == expected
    )


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ({"version": "1.34.1-a"}, {"version": "1.35.1-a"}, "disruptive-change: upgrades every node"),
        (
            {"vswitchIds": ["a"]},
            {"vswitchIds": ["a", UNKNOWN]},
            "note: Editing vswitchIds restarts the control",
        ),
        ({"enableRrsa": True}, {}, "refused-change: RRSA"),
        ({"clusterSpec": "ack.pro.small"}, {"clusterSpec": "ack.standard"}, "refused-change: a Pro"),
        ({}, KEY, "ineffective-change: the provider ignores a key"),
        (KEY, {}, "ineffective-change: Secrets stay encrypted"),
        ({}, {**KEY, "disableEncryption": False, **ONLY}, ""),
    ],
)
def test_a_cluster(old, new, said):
    text = says(ACK.update_risks(ACK.cluster_type, old, new))
    assert text.startswith(said) and bool(text) == bool(said)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({}, {"spot": True}, ["refused-change"]),
        ({}, {"gpuSharing": True}, ["refused-change"]),
        ({}, PREPAID, ["refused-change"]),
        ({"spot": True}, {"spot": {"maxPrice": 3}}, []),
        ({}, {"overrides": {"spotStrategy": UNKNOWN}}, []),
        ({}, {"overrides": {"upgradePolicy": {"useReplace": True}}}, ["destructive-change"]),
        (
            {},
            {"overrides": {"upgradePolicy": {"kubernetesVersion": "1.35.7-aliyun.1"}}},
            ["disruptive-change"],
        ),
        ({}, {"taints": ["a:NoExecute"]}, ["destructive-change"]),
        ({}, {"taints": ["a:NoSchedule"]}, []),
        ({"overrides": {"keyName": "a"}}, {}, ["ineffective-change"]),
        ({"overrides": {"keyName": "a"}}, {"overrides": {"keyName": "b"}}, []),
        (PREPAID, {**PREPAID, "minNodes": 2, "maxNodes": 2}, ["ineffective-change"]),
        (PREPAID, {**PREPAID, "minNodes": 6, "maxNodes": 6}, []),
        ({**PREPAID, "gpuSharing": True}, PREPAID, ["ineffective-change"]),
    ],
)
def test_a_pool_whose_name_stays(old, new, expected):
    assert findings_in(ACK.update_risks(ACK.pool_type, properties(old), properties(new))) == expected


def test_another_spelling_of_terways_settings_is_no_edit():
    old, new = ({"name": "terway-eniip", "config": text} for text in ('{"a": 1}', '{"a":1}'))
    assert says(ACK.update_risks(ADDON, old, new)) == ""
    assert "eni-config" in says(ACK.update_risks(ADDON, old, {**new, "config": UNKNOWN}))


def test_removing_monitoring_leaves_it_billing():
    text = says(ACK.deletion_risks(ADDON, {"name": "arms-prometheus"}))
    assert text.startswith("ineffective-change") and "ARMS, which bills" in text


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.34.1-aliyun.1", ["old-version"]),
        ("1.31.9-aliyun.1", ["old-version"]),
        ("1.37.0-aliyun.1", []),
        (None, []),
    ],
)
def test_a_new_cluster(version, expected):
    assert findings_in(ACK.creation_risks(ACK.cluster_type, {"version": version})) == expected


@pytest.mark.parametrize(("types", "stays"), [(PI2[:1], True), (PI2, False)])
def test_narrowing_a_cce_pool_to_one_group_does_nothing(types, stays):
    old = properties({"types": PI2}, CCE_CLUSTER)
    new = properties({"types": types, "zones": ["cn-north-4a"]}, CCE_CLUSTER)
    assert ("ineffective-change" in findings_in(CCE.update_risks(CCE.pool_type, old, new))) == stays
