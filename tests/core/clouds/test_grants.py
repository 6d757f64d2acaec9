"""ACK gives some of its roles only on a whole cluster."""

import pytest

from support import config, deploy, findings, one
from support.plans import plan_of, report_of, step

GRANT = "alicloud:cs/kubernetesPermission:KubernetesPermission"


def granting(**grant):
    return config({"grants": {"ann": {"user": "1", **grant}}})


@pytest.mark.parametrize("access", ["admin", "admin-view", "ops"])
def test_a_role_of_the_whole_cluster_cannot_be_limited_to_namespaces(access):
    [error] = findings(granting(access=access, namespaces=["ml"]))
    assert error.rule == "invalid-config" and f"ACK grants {access} only on a whole cluster" in error.message
    [permission] = one(deploy(granting(access=access)), "KubernetesPermission").props["permissions"]
    assert (permission["roleName"], permission["roleType"]) == (access, "cluster")


@pytest.mark.parametrize("role", [{"access": "dev"}, {"access": "restricted"}, {"clusterRole": "admin"}])
def test_the_other_roles_can(role):
    assert findings(granting(**role, namespaces=["ml"])) == []


@pytest.mark.parametrize(
    ("permission", "is_refused"),
    [
        ({"roleName": "ops", "roleType": "namespace", "namespace": "ml"}, True),
        ({"roleName": "admin-view", "roleType": "all-clusters"}, True),
        ({"roleName": "admin", "roleType": "namespace", "namespace": "ml", "isCustom": True}, False),
        ({"roleName": "admin", "roleType": "all-clusters"}, False),
    ],
)
def test_the_review_judges_a_raw_grant_alike(permission, is_refused):
    plan = plan_of(step("create", GRANT, "ann", None, {"uid": "1", "permissions": [permission]}))
    assert ("refused-change" in {finding.rule for finding in report_of(plan).findings}) == is_refused
