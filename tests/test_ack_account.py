"""`AckAccount` and `gpupools:account`, under mocks and in `check`."""

import json
from fnmatch import fnmatchcase

import pytest

from gpupools import AckAccount, GpuEnvironment
from gpupools.cli.check import check_file
from gpupools.features.account.login import ISSUER
from gpupools.testing import assert_clean
from support import config, one, update
from support.account import asked_account

GITHUB = {"repository": "acme/gpus", "environments": ["dev", "prod"]}
EVERYTHING = {"stateBucket": "acme-state", "github": GITHUB}


@pytest.fixture
def account(tmp_path):
    with asked_account(tmp_path) as account:
        yield account


def stack(keys, **sections):
    return {"alicloud:region": "cn-hangzhou", "gpupools:account": keys, **sections}


def applied(account, keys):
    return update(GpuEnvironment.from_config, stack(keys), account)


def test_an_account_that_has_its_roles_gets_nothing(account):
    assert applied(account, {}).of_type("AckAccount") and account.made == []


def test_only_the_missing_roles_are_made_and_they_are_never_changed_or_deleted(account):
    account.lacks("AliyunOOSLifecycleHook4CSRole", "AliyunServiceRoleForAutoScaling")
    run = update(lambda: AckAccount("account"), None, account)
    role, attachment, linked = (
        one(run, kind) for kind in ("Role", "RolePolicyAttachment", "ServiceLinkedRole")
    )
    [trust] = json.loads(role.props["assumeRolePolicyDocument"])["Statement"]
    assert trust["Principal"] == {"Service": ["oos.aliyuncs.com"]}
    assert attachment.props == {
        "roleName": "AliyunOOSLifecycleHook4CSRole",
        "policyName": "AliyunOOSLifecycleHook4CSRolePolicy",
        "policyType": "System",
    }
    assert linked.props == {"serviceName": "ess.aliyuncs.com"}
    assert all(run.requests[each.urn].retainOnDelete for each in (role, attachment, linked))
    assert {"assumeRolePolicyDocument", "description"} <= set(run.requests[role.urn].ignoreChanges)


def test_nothing_is_made_if_the_account_does_not_say_which_roles_it_has(account):
    account.denied = "getRoles"
    [finding] = applied(account, EVERYTHING).findings
    assert "ram:ListRoles" in finding.message and account.made == []


def test_the_pytest_helper_sees_an_account_with_nothing_in_it():
    run = assert_clean(lambda: AckAccount("account", EVERYTHING))
    assert run.of_type("ServiceLinkedRole") and run.of_type("Bucket") and run.of_type("OidcProvider")


class TestStateBucket:
    def test_it_is_private_and_versioned_and_outlives_the_stack(self, account):
        run = applied(account, {"stateBucket": "acme-state"})
        assert one(run, "BucketAcl").props["acl"] == "private"
        assert one(run, "BucketVersioning").props["status"] == "Enabled"
        assert one(run, "BucketPublicAccessBlock").props["blockPublicAccess"] is True
        assert all(request.retainOnDelete for urn, request in run.requests.items() if "alicloud:oss" in urn)

    @pytest.mark.parametrize(
        ("acl", "status", "fault"),
        [
            ("private", "Enabled", None),
            ("public-read", "Enabled", "not private"),
            ("private", "", "no versioning"),
        ],
    )
    def test_one_that_exists_is_used_only_if_it_is_fit(self, account, acl, status, fault):
        bucket = {
            "name": "acme-state",
            "location": "oss-cn-beijing",
            "acl": acl,
            "versioning": {"status": status},
        }
        account.answers["getBuckets"] = {"buckets": [bucket]}
        findings = applied(account, {"stateBucket": "acme-state"}).findings
        assert [fault in finding.message for finding in findings] == [True] * bool(fault)
        assert account.made == []


def logins(run):
    """Return the statements that each role has, by the subject that it trusts."""
    documents = {p.props["policyName"]: json.loads(p.props["policyDocument"]) for p in run.of_type("Policy")}
    found = {}
    for role in run.of_type("Role"):
        [trust] = json.loads(role.props["assumeRolePolicyDocument"])["Statement"]
        [claims] = trust["Condition"].values()
        assert list(trust["Condition"]) == ["StringEquals"]
        assert (claims["oidc:iss"], claims["oidc:aud"]) == (ISSUER, "sts.aliyuncs.com")
        attachments = [each.props for each in run.of_type("RolePolicyAttachment")]
        names = [each["policyName"] for each in attachments if each["roleName"] == role.props["roleName"]]
        found[claims["oidc:sub"]] = [
            statement for name in names for statement in documents[name]["Statement"]
        ]
    return found


def may(statements, action, resource="anything"):
    return any(
        any(fnmatchcase(action, each) for each in statement["Action"])
        and any(fnmatchcase(resource, each) for each in statement["Resource"])
        for statement in statements
    )


class TestGithub:
    def test_a_pull_request_only_reads(self, account):
        preview = logins(applied(account, EVERYTHING))["repo:acme/gpus:pull_request"]
        verbs = [action.partition(":")[2] for statement in preview for action in statement["Action"]]
        assert all(
            verb.startswith(("Describe", "Get", "List", "Check")) and "*" not in verb for verb in verbs
        )
        assert may(preview, "oss:GetObject", "acs:oss:*:1:acme-state/.pulumi/stacks/gpus/prod.json")
        assert not may(preview, "oss:GetObject", "acs:oss:*:1:weights/model")

    def test_a_deployer_writes_only_its_own_state_and_no_login_role(self, account):
        run = applied(account, EVERYTHING)
        dev, stacks = (
            logins(run)["repo:acme/gpus:environment:dev"],
            "acs:oss:*:1:acme-state/.pulumi/stacks/gpus",
        )
        assert may(dev, "cs:CreateCluster") and may(dev, "cs:DescribeClusterDetail")
        assert may(dev, "oss:PutObject", f"{stacks}/dev.json") and not may(
            dev, "oss:PutObject", f"{stacks}/prod.json"
        )
        assert may(dev, "ram:CreateRole", "acs:ram:*:1:role/gpupools-models-1234")
        for role in run.of_type("Role"):
            assert not may(dev, "ram:UpdateRole", f"acs:ram:*:1:role/{role.props['roleName']}")
        assert not may(dev, "ram:CreateUser") and not may(dev, "ecs:RunInstances")

    def test_each_role_says_what_it_amounts_to_and_a_deploy_outlasts_an_hour(self, account):
        preview, *deploys = sorted(
            applied(account, EVERYTHING).of_type("Role"), key=lambda r: "deploy" in r.name
        )
        assert "kubeconfig" in preview.props["description"]
        for role in deploys:
            assert "administering the account" in role.props["description"]
            assert role.props["maxSessionDuration"] > 3600

    def test_long_and_similar_names_stay_apart_and_within_rams_limits(self, account):
        names = ["e" * 99 + "1", "e" * 99 + "2", "a.b", "a_b", "preview"]
        github = {"repository": f"{'o' * 39}@12/{'r' * 100}@34", "environments": names}
        run = applied(account, {"stateBucket": "acme-state", "github": github})
        made = {role.props["roleName"] for role in run.of_type("Role")}
        assert len(made) == 6 and max(map(len, made)) <= 64
        assert max(len(policy.props["policyDocument"]) for policy in run.of_type("Policy")) <= 6144
        assert f"repo:{github['repository']}:pull_request" in logins(run)

    def test_the_accounts_own_provider_for_github_is_used_if_it_takes_the_audience(self, account):
        provider = {"arn": "theirs", "issuerUrl": ISSUER, "oidcProviderName": "gh", "clientIds": ["other"]}
        account.answers["getOidcProviders"] = {"providers": [provider]}
        [finding] = applied(account, {"github": GITHUB}).findings
        assert "Add sts.aliyuncs.com" in finding.message
        provider["clientIds"].append("sts.aliyuncs.com")
        provider["fingerprints"] = ["ab" * 20]
        [finding] = applied(account, {"github": {**GITHUB, "fingerprints": "cd" * 20}}).findings
        assert "github.fingerprints" in finding.message
        run = applied(account, {"github": {**GITHUB, "fingerprints": "ab" * 20}})
        assert not run.of_type("OidcProvider")
        assert all('["theirs"]' in role.props["assumeRolePolicyDocument"] for role in run.of_type("Role"))


def checked(folder, text):
    (folder / "Pulumi.account.yaml").write_text(text)
    return [f"{f.line} {f.target}: {f.message}" for f in check_file(folder / "Pulumi.account.yaml")[0]]


class TestConfig:
    @pytest.mark.parametrize("written", ["{}", "true", "", "{github: {repository: a/b, environments: dev}}"])
    def test_the_short_forms(self, tmp_path, written):
        assert (
            checked(tmp_path, f"config:\n  alicloud:region: cn-hangzhou\n  gpupools:account: {written}\n")
            == []
        )

    @pytest.mark.parametrize(
        "github",
        [
            {"repository": "acme/*"},
            {"repository": "https://github.com/acme/gpus"},
            {"repository": "acme/gpus.git"},
            {"repository": "acme/gpus:ref:refs/heads/x"},
            {"repository": "acme@1/gpus"},
            {"environments": ["dev"]},
            {**GITHUB, "environments": ["*"]},
            {**GITHUB, "environments": ["dev", "Dev"]},
            {**GITHUB, "fingerprints": ["abc"]},
        ],
    )
    def test_what_would_trust_the_wrong_tokens_is_refused(self, account, github):
        run = applied(account, {"github": github})
        assert run.rules("error") == {"invalid-config"} and not account.calls

    def test_every_error_has_its_line(self, tmp_path):
        text = "config:\n  gpupools:account:\n    stateBucket: Acme\n    gitlab: {}\n  gpupools:pools: {}\n"
        region, bucket, unknown, pools = checked(tmp_path, text)
        assert "alicloud:region: is required" in region
        assert bucket.startswith("3 account: stateBucket:") and unknown.startswith(
            "4 account: gitlab: unknown"
        )
        assert pools.startswith("5 ") and "a stack of its own" in pools

    def test_the_projects_defaults_do_not_reach_it_and_cannot_hold_it(self, account):
        defaults = {"cluster": config()["gpupools:cluster"], "pools": config()["gpupools:pools"]}
        run = update(GpuEnvironment.from_config, stack({}, **{"gpupools:defaults": defaults}), account)
        assert run.of_type("AckAccount") and not run.findings and not account.made
        [finding] = update(GpuEnvironment.from_config, config(defaults={"account": {}})).findings
        assert "is applied once" in finding.message
