"""Registers the OIDC provider, roles and policies through which GitHub Actions log in."""

import json
from collections.abc import Iterator
from typing import Any

import pulumi
import pulumi_alicloud as alicloud

from gpupools.core.base.properties import Properties
from gpupools.core.clouds.ram import AUDIENCE, oidc_trust_policy
from gpupools.core.specs.account import GithubSpec
from gpupools.core.specs.parsing import Problem, problem
from gpupools.features.account.login import ISSUER, LoginRole, github_login
from gpupools.runtime.alicloud.ram import custom_policy
from gpupools.runtime.component import Component

OIDC_PROVIDER = "alicloud:ims/oidcProvider:OidcProvider"


def existing_provider_problems(provider: Any, spec: GithubSpec) -> Iterator[Problem]:
    """Yield a problem for each setting that the account's own OIDC provider for GitHub lacks."""
    cause = f"gpupools does not change the account's provider for GitHub, {provider.oidc_provider_name}"
    if AUDIENCE not in provider.client_ids:
        yield problem("github", f"{cause}. Add {AUDIENCE} to its client ids in the RAM console.")
    if "fingerprints" in spec.given() and set(spec.fingerprints) - set(map(str.upper, provider.fingerprints)):
        yield problem("github.fingerprints", f"{cause}. Add them to it in the RAM console.")


def register_oidc_provider(owner: Component, spec: GithubSpec) -> pulumi.Output[str]:
    """Register GitHub as an identity provider, and return its ARN.

    It outlives the stack, since other repositories' roles may come to trust it. Alone, it admits nobody.
    """
    return alicloud.ims.OidcProvider(
        f"{owner.resource_name}-github",
        oidc_provider_name="gpupools-github",
        issuer_url=ISSUER,
        client_ids=[AUDIENCE],
        fingerprints=sorted(spec.fingerprints),
        issuance_limit_time=1,
        opts=owner.child(retain_on_delete=True),
    ).arn


def _role(
    owner: Component,
    login: LoginRole,
    provider_arn: pulumi.Output[str],
    policies: dict[str, alicloud.ram.Policy],
) -> Properties:
    name = f"{owner.resource_name}-{login.name}"
    role = alicloud.ram.Role(
        name,
        role_name=login.name,
        description=login.description,
        assume_role_policy_document=provider_arn.apply(
            lambda arn: json.dumps(oidc_trust_policy(arn, ISSUER, login.subject))
        ),
        max_session_duration=login.session_seconds,
        opts=owner.child(),
    )
    pulumi.log.info(login.description, role)
    for policy in login.policies:
        alicloud.ram.RolePolicyAttachment(
            f"{name}-{policy}",
            role_name=login.name,
            policy_name=policy,
            policy_type="Custom",
            opts=owner.child(depends_on=[role, policies[policy]]),
        )
    return {"arn": role.arn, "id": role.role_id}


def register_github_roles(
    owner: Component, spec: GithubSpec, state_bucket: str | None, provider_arn: pulumi.Output[str]
) -> Properties:
    """Register a repository's roles, and return what its workflows need in order to log in."""
    login = github_login(spec, state_bucket)
    policies = {
        name: custom_policy(
            owner, f"{owner.resource_name}-{name}", name, json.dumps(document, separators=(",", ":"))
        )
        for name, document in login.policies.items()
    }
    roles = {role.environment: _role(owner, role, provider_arn, policies) for role in login.roles}
    return {"oidcProviderArn": provider_arn, "previewRole": roles.pop(None), "deployRoles": roles}
