"""Describes the RAM roles that a GitHub repository's workflows assume, with no stored key."""

from dataclasses import dataclass

from gpupools.core.base.names import digest, slug
from gpupools.core.base.properties import Properties
from gpupools.core.specs.account import GithubSpec
from gpupools.features.account.rights import deploy_policy, read_policy, state_policy

ISSUER = "https://token.actions.githubusercontent.com"
# A token is never renewed, and a first `up` may wait long for nodes and images.
_DEPLOY_SECONDS, _PREVIEW_SECONDS = 4 * 3600, 3600


@dataclass(frozen=True)
class LoginRole:
    """The role of a repository's pull requests, or of one of its environments."""

    name: str
    environment: str | None  # None for the role that previews.
    subject: str  # What the `sub` claim of GitHub's token must be.
    description: str  # Says plainly what its rights amount to.
    session_seconds: int
    policies: tuple[str, ...]


@dataclass(frozen=True)
class GithubLogin:
    """A repository's roles, and the documents of their policies by name."""

    roles: list[LoginRole]
    policies: dict[str, Properties]


def _name(repository: str, purpose: str) -> str:
    # Not gpupools-…, since a deployer may edit the roles and policies of that name.
    return f"github-{slug(repository, 24)}-{slug(purpose, 24)}-{digest([repository, purpose])}"


def _preview_role(repository: str, policies: tuple[str, ...], *, reads_state: bool) -> LoginRole:
    state = ", and every stack's state" if reads_state else ""
    description = (
        f"Any pull request from a branch of {repository} can read the account's clusters, networks and roles"
        f"{state}. Whoever can decrypt a stack's state gets the kubeconfig of its last deployer."
    )
    subject = f"repo:{repository}:pull_request"
    return LoginRole(_name(repository, "preview"), None, subject, description, _PREVIEW_SECONDS, policies)


def _deploy_role(repository: str, environment: str, policies: tuple[str, ...]) -> LoginRole:
    description = (
        f"Any job of {repository} in the environment {environment} can change or delete every cluster, "
        "and can write RAM roles, which amounts to administering the account. Have GitHub restrict that "
        "environment to the main branch and to reviewers."
    )
    name = _name(repository, f"deploy-{environment}")
    subject = f"repo:{repository}:environment:{environment}"
    return LoginRole(name, environment, subject, description, _DEPLOY_SECONDS, policies)


def github_login(spec: GithubSpec, state_bucket: str | None) -> GithubLogin:
    """Return a role for the previews of pull requests, and one for each environment's deploys."""
    repository = spec.repository
    read, deploy = _name(repository, "read"), _name(repository, "deploy")
    policies = {read: read_policy(state_bucket)}
    roles = [_preview_role(repository, (read,), reads_state=state_bucket is not None)]
    for environment in spec.environments:
        own = {deploy: deploy_policy()}
        if state_bucket:
            own[_name(repository, f"state-{environment}")] = state_policy(state_bucket, environment)
        policies |= own
        roles.append(_deploy_role(repository, environment, (read, *own)))
    return GithubLogin(roles, policies)
