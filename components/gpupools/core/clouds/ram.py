"""Builds the policy documents of RAM, which is Alibaba Cloud's service for identities and rights."""

from gpupools.core.base.properties import Properties

# The audience of the OIDC tokens that RAM exchanges for a role's credentials.
AUDIENCE = "sts.aliyuncs.com"


def policy_of(*statements: Properties) -> Properties:
    """Return the policy document that holds these statements."""
    return {"Version": "1", "Statement": list(statements)}


def service_trust_policy(service: str) -> Properties:
    """Return the trust policy that lets a cloud service, such as cs.aliyuncs.com, assume a role."""
    return policy_of({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": [service]}})


def oidc_trust_policy(provider_arn: str, issuer: str, subject: str) -> Properties:
    """Return the trust policy that admits only the OIDC tokens of one issuer for one subject."""
    claims = {"oidc:iss": issuer, "oidc:aud": AUDIENCE, "oidc:sub": subject}
    statement = {
        "Effect": "Allow",
        "Action": "sts:AssumeRole",
        "Principal": {"Federated": [provider_arn]},
        "Condition": {"StringEquals": claims},
    }
    return policy_of(statement)
